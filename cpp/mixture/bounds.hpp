// What passes over the same rows leave for the next, so that it can skip the components that are
// still far from a row.
#pragma once

#include "mixture/posterior.hpp"

namespace covey {

// A row's likeliest component in the last pass. Any value is safe: it only orders the work.
using Hint = std::uint16_t;

// Any mixture may follow any other, but one pass must end before the next begins.
class PassMemory {
 public:
  PassMemory(Index rows, double spare_bytes);

  Index rows() const { return hints_.size(); }
  Hint* hints() const { return hints_.data(); }

  // Whether this pass is to use bounds. If so, `finish` must follow it, or they are forgotten.
  bool start(const Mixture& mixture);
  void finish(const Mixture& mixture);

 private:
  friend class BoundedBatch;

  double spare_bytes_;
  Index passes_ = 0;
  Buffer<Hint> hints_;
  // Rows x components: lower bounds on the distance in standard deviations, in fixed point.
  Buffer<std::uint16_t> bounds_;
  Buffer<double> means_, whiteners_;  // those that the bounds hold for
  // For the new mixture, a distance is at least scale * (bound - shift).
  Buffer<double> scales_, shifts_;
};

// Measures a batch of rows against only the components that their bounds do not rule out.
class BoundedBatch {
 public:
  static constexpr Index kRows = 384;

  BoundedBatch(const Matrix& matrix, const Mixture& mixture, PassMemory& memory,
               double log_negligible);

  // The first kRows of `ids`. The next ones are fetched meanwhile.
  void measure(std::span<const RowId> ids, Posterior& posterior);
  // Components x kRows: the squared distances, infinite where the share is negligible.
  const double* squares() const { return squares_.data(); }

 private:
  void measure_listed(std::span<const RowId> ids, Posterior& posterior);

  const Matrix& matrix_;
  const Mixture& mixture_;
  PassMemory& memory_;
  const double log_negligible_;
  Tile<double> tile_;
  Buffer<double> squares_;
  Buffer<RowId> lists_;  // components x kRows: places in the batch
  Buffer<Index> counts_;
  Index fetched_ = 0;
};

}  // namespace covey
