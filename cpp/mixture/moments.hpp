// The sums that the M-step needs, taken about points near the means, which keeps them accurate.
#pragma once

#include "mixture/posterior.hpp"

namespace covey {

// Where each sum lies in one array. Rows of sums are padded to whole vectors.
struct MomentLayout {
  explicit MomentLayout(const Mixture& mixture);

  Index weight(Index j) const { return j; }
  Index support(Index j) const { return components + j; }
  Index log_likelihood() const { return 2 * components; }
  Index first(Index j) const { return head + j * width; }
  // A diagonal, or a width x width matrix of which only the lower triangle counts.
  Index second(Index j) const { return first(components) + j * second_step; }

  PassSums unpack(const double* sums) const;

  Stack stack;
  Index components, width, head, second_step, length;
};

// Whether the sums read the tile of rows, or else the matrix.
bool sums_across_rows(const Mixture& mixture);

// Adds tiles of rows into `sums`. One per task.
class MomentSums {
 public:
  // A share under negligible[j] may be left out of component j.
  MomentSums(const Matrix& matrix, const Mixture& mixture, const double* about,
             const double* negligible, double* sums);

  void add(const Tile<double>& rows, const RowId* ids, int count, const Posterior& posterior);
  void finish();

 private:
  static constexpr Index kBatch = 192;

  struct Entry {
    Index row;  // within the batch
    double weight;
  };

  template <class Width>
  void add_across_rows(const Tile<double>& rows, const double* weights, const Posterior& posterior,
                       Width width);
  void flush_batch();
  void flush_diagonal(Index j);
  void flush_matrix(Index j);

  const Matrix& matrix_;
  const Mixture& mixture_;
  const MomentLayout layout_;
  const double *about_, *negligible_;
  double* sums_;
  Doubles log_likelihood_ = {};

  // With few columns, lanes run across rows and every sum is a vector until the end.
  bool narrow_;
  Index lane_sums_each_;
  Buffer<double> lane_sums_;

  // With many, each component lists the rows that it has a share of, and lanes run across columns.
  Index batch_size_ = 0;
  Buffer<double> batch_, offsets_, weighted_;
  Buffer<Entry> entries_;
  Buffer<Index> entry_counts_;
};

}  // namespace covey
