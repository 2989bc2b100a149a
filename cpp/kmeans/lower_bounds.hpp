// A lower bound from each row to each centre (Elkan's), for few centres and long rows.
//
// A bound is stored plus the centre's travel so far, so that nothing is touched until it is needed.
#pragma once

#include "base/screen.hpp"

namespace covey {

class LowerBounds {
 public:
  LowerBounds() = default;
  LowerBounds(Index rows, Index clusters)
      : clusters_(clusters),
        step_(round_up(clusters, 4)),
        travel_(step_, 0),
        stored_(rows * step_, 0) {}

  explicit operator bool() const { return bool(stored_); }

  void add_travel(Label centre, float drift) {
    travel_[centre] = (travel_[centre] + drift) * kRoundUp;
  }

  // `squares` has lower bounds, `step` apart, that still lack `offset`.
  COVEY_INLINE void record(RowId row, const float* squares, Index step, float offset) const {
    float* __restrict const to = &stored_[row * step_];
    for (Index j = 0; j < clusters_; ++j) to[j] = greater(squares[j * step] + offset, 0.0f);
    for (Index j = 0; j < clusters_; ++j) to[j] = (std::sqrt(to[j]) + travel_[j]) * kRoundDown;
  }

  // At most the row's distance to any centre but its own.
  COVEY_INLINE float least(RowId row, Label own) const {
    const float* const from = &stored_[row * step_];
    float least = kInfinity<float>;
    for (Index j = 0; j < clusters_; ++j)
      least = lesser(j == own ? kInfinity<float> : from[j] - travel_[j], least);
    return least * kRoundDown;
  }

 private:
  Index clusters_ = 0, step_ = 0;
  Buffer<float> travel_, stored_;
};

}  // namespace covey
