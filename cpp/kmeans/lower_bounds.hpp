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
        stored_(rows * step_) {}

  explicit operator bool() const { return bool(stored_); }

  void add_travel(Label centre, float drift) {
    travel_[centre] = (travel_[centre] + drift) * kRoundUp;
  }

  // `squares` has lower bounds, `step` apart, that still lack `offset`.
  COVEY_INLINE void record(RowId row, const float* squares, Index step, float offset) const {
    float* __restrict const to = &stored_[row * step_];
    for (Index j = 0; j < step_; j += 4) {
      auto square = [&](int i) { return squares[lesser(j + i, clusters_ - 1) * step]; };
      Four<float> four = Four<float>{square(0), square(1), square(2), square(3)} + offset;
      four = greater(four, Four<float>{});
      for (int i = 0; i < 4; ++i) four[i] = std::sqrt(four[i]);
      four = (four + load_four(&travel_[j])) * kRoundDown;
      std::memcpy(to + j, &four, sizeof four);
    }
  }

  // At most the row's distance to any centre but its own.
  COVEY_INLINE float least(RowId row, Label own) const {
    const float* const from = &stored_[row * step_];
    const Four<float> infinity = Four<float>{} + kInfinity<float>;
    Four<float> least = infinity;
    Four<Label> centres = {0, 1, 2, 3};
    for (Index j = 0; j < step_; j += 4, centres += 4) {
      const Four<float> bounds = load_four(from + j) - load_four(&travel_[j]);
      least = lesser(((centres != own) & (centres < Label(clusters_))) ? bounds : infinity, least);
    }
    return lesser(lesser(least[0], least[1]), lesser(least[2], least[3])) * kRoundDown;
  }

 private:
  Index clusters_ = 0, step_ = 0;
  Buffer<float> travel_, stored_;
};

}  // namespace covey
