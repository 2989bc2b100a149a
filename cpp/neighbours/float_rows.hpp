// Rows as float32 vectors, made from the stored values each time they are read.
#pragma once

#include "base/pool.hpp"
#include "base/screen.hpp"

namespace covey {

// A screen's rows, at unit length if `by_direction`. A row with no direction is then at right
// angles to all others.
class FloatRows {
 public:
  FloatRows(const Screen& screen, bool by_direction)
      : screen_(screen), scales_(by_direction ? count() : 0), norms_(count()) {
    parallel_blocks(count(), columns() + 20, [&](Index begin, Index end) {
      Buffer<float> values(columns());
      for (Index row = begin; row < end; ++row) {
        screen.read(row, values.data());
        const float norm = dot(values.data(), values.data(), columns());
        norms_[row] = by_direction ? 1 : norm;
        if (by_direction) scales_[row] = norm > 0 ? 1 / std::sqrt(norm) : 0;
      }
    });
  }

  Index count() const { return screen_.matrix().rows; }
  Index columns() const { return screen_.matrix().columns; }
  float squared_norm(Index row) const { return norms_[row]; }

  void read(Index row, float* __restrict out) const {
    screen_.read(row, out);
    if (!scales_) return;
    const float scale = scales_[row];
    for (Index c = 0, width = columns(); c < width; ++c) out[c] *= scale;
  }

  COVEY_INLINE void prefetch(Index row) const { screen_.matrix().prefetch(row, 0, columns()); }

 private:
  const Screen& screen_;
  Buffer<float> scales_, norms_;
};

}  // namespace covey
