// The E-step for one tile of rows: each component's share of each row, found in log space.
#pragma once

#include "base/tile.hpp"

namespace covey {

constexpr int kMixtureRows = kTileRows<double>;

struct Mixture {
  enum class Form { kFull, kTied, kDiagonal };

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
  explicit Posterior(const Mixture& mixture);

  // Shares under exp(log_negligible) may be left out: see `reached`.
  void update(const Tile<double>& rows, double log_negligible);

  // False if all of a component's shares are negligible, and were not computed.
  bool reached(Index j) const { return reached_[j]; }
  double* shares(Index j) const { return &values_[j * kMixtureRows]; }
  const double* log_densities() const { return log_densities_; }

 private:
  using Sums = Doubles[kTileVectors];

  void record(Index j, const Sums& squares);
  void subtract_mean(const Tile<double>& rows, Index j);
  template <class Finish>
  void whiten(const double* whitener, Finish finish) const;
  template <Index Width>
  void measure_narrow(const Tile<double>& rows);
  void measure_full(const Tile<double>& rows);
  void measure_tied(const Tile<double>& rows);
  void measure_diagonal(const Tile<double>& rows);
  void normalise(double log_negligible);

  const Mixture& mixture_;
  Tile<double> offsets_, whitened_;
  Buffer<double> whitened_means_, values_;
  Buffer<bool> reached_;
  alignas(64) double log_densities_[kMixtureRows];
};

}  // namespace covey
