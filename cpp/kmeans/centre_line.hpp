// The centres in order along one column. In very few columns, rows that are close along it need be
// compared only with a stretch of them.
#pragma once

#include "base/screen.hpp"

namespace covey {

class CentreLine {
 public:
  struct Stretch {
    std::span<const Label> centres;
    float before, after;  // the places of the next centres on either side

    // At most the distance from a row at this place to any centre that is left out.
    COVEY_INLINE float gap(float place) const {
      const float gap = lesser(place - before, after - place);
      return gap * kRoundDown - 8 * kRoundoff * std::abs(place) - kUnderflow;
    }
  };

  CentreLine(const Screen& screen, Index clusters, Index column)
      : screen_(screen), column_(column), order_(all_of(clusters)), places_(clusters) {}

  Index column() const { return column_; }
  void set(const ScreenPoints& points);

  // The rows, roughly in order along the column.
  Buffer<RowId> ordered(const RowId* ids, Index count) const;
  // The centres from `reach` before one place to as far after another.
  Stretch between(float low, float high, float reach) const;

 private:
  const Screen& screen_;
  Index column_;
  std::vector<Label> order_;
  std::vector<float> places_;  // in the screen's units
};

}  // namespace covey
