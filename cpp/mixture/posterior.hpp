// The E-step for one tile of rows: each component's share of each row, found in log space.
#pragma once

#include <span>

#include "base/tile.hpp"
#include "mixture/parameters.hpp"

namespace covey {

constexpr int kMixtureRows = kTileRows<double>;

struct Mixture {
  enum class Form { kFull, kTied, kDiagonal };

  static Form form_of(const Stack& stack, Index components) {
    return stack.is_diagonal          ? Form::kDiagonal
           : stack.count < components ? Form::kTied
                                      : Form::kFull;
  }

  Form form;
  Index components, columns;
  const double* means;
  // What turns row - mean into standard deviations: a lower triangular matrix per component
  // (full), one for all (tied), or a factor per component and column (diagonal).
  const double* whiteners;
  const double* log_peaks;  // the log of weight times density at the mean
};

// One per task.
class Posterior {
 public:
  // Shares under exp(log_negligible) may be left out: see `reached`.
  Posterior(const Mixture& mixture, double log_negligible);

  // A component is dropped as soon as a part of its distance shows that it is negligible for the
  // whole tile. That comes sooner if the rows are alike, and `likely` names their best components,
  // in rising order.
  void update(const Tile<double>& rows, std::span<const Index> likely = {});
  // The same from squared distances, of which each component's begin `step` after the last's.
  void update(const double* squares, Index step);
  // Writes those of one component, whose covariance is full.
  void squared_distances(const Tile<double>& rows, Index j, double* out);
  // Gives each of `count` rows wholly to its label, and measures nothing.
  void assign(const Label* labels, int count);

  // The components with a share that is not negligible. The others' shares were not computed.
  std::span<const Index> reached() const { return {reached_.data(), std::size_t(reached_count_)}; }
  double* shares(Index j) const { return &values_[j * kMixtureRows]; }
  const double* log_densities() const { return log_densities_; }
  // Each row's likeliest component, and minus its share.
  TwoLeast<double> likeliest() const;

 private:
  using Sums = Doubles[kTileVectors];

  Doubles log_joint(Index j, Doubles squares) const;
  bool is_negligible(Index j, const Sums& squares) const;
  void record(Index j, const Sums& squares);
  void subtract_mean(const Tile<double>& rows, Index j);
  template <class Finish, class Enough>
  void whiten(const double* whitener, Finish finish, Enough enough) const;
  template <Index Width>
  void measure_narrow(const Tile<double>& rows);
  void measure_tied(const Tile<double>& rows);
  template <class Enough>
  void sum_squares(const Tile<double>& rows, Index j, Sums& squares, Enough enough);
  void measure_full(const Tile<double>& rows, Index j);
  void measure_diagonal(const Tile<double>& rows, Index j);
  void measure(const Tile<double>& rows, std::span<const Index> likely);
  template <int Components>
  void exponentiate(const Index* components, Sums& totals);
  void normalise();

  const Mixture& mixture_;
  const double log_negligible_;
  Tile<double> offsets_, whitened_;
  Buffer<double> whitened_means_, values_;
  Buffer<Index> reached_;
  Index reached_count_ = 0;
  Sums top_;  // the greatest log of weight times density so far
  alignas(64) double log_densities_[kMixtureRows];
};

}  // namespace covey
