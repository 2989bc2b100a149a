// Rows arranged for neighbour searches.
//
// Every distance here is "reduced": a sum of squared differences, or of absolute ones if Manhattan.
#pragma once

#include <optional>

#include "base/screen.hpp"
#include "neighbours/tree.hpp"

namespace covey {

constexpr int kExactLanes = kLanes<double> >= 4 ? 24 : 12;

struct Space {
  // For few columns: the tree holds the rows themselves, and measures them exactly.
  Space(const Matrix& matrix, bool manhattan)
      : matrix(matrix), tree(matrix, kExactLanes), manhattan(manhattan) {}

  // For many: the tree holds `guide`, the rows' coordinates about the screen's origin on a few
  // orthonormal axes. It and the screen rule out most pairs, and the rest are measured exactly.
  Space(const Screen& screen, const Matrix& guide)
      : matrix(screen.matrix()),
        tree(guide, kScreenRows),
        screen(&screen),
        points(std::in_place, screen, tree.order()),
        places(all_of(matrix.rows)) {}

  Matrix matrix;
  Tree tree;
  bool manhattan = false;
  const Screen* screen = nullptr;
  std::optional<ScreenPoints> points;
  std::vector<Label> places;
};

}  // namespace covey
