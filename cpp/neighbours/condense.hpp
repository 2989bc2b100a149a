// Turns a spanning tree into the hierarchy of clusters that have at least a given size.
#pragma once

#include <vector>

#include "base/simd.hpp"

namespace covey {

// Children come before their parents, so the root is last.
struct Condensed {
  std::vector<Label> parents;  // -1 for the root
  std::vector<double> births;  // the length below which a cluster is apart from its siblings
};

// Edges of equal length are cut together. Writes the last cluster that each
// point belongs to, and the length below which it leaves that.
Condensed condense(Index points, const RowId* ends, const double* lengths, Index least_size,
                   Label* homes, double* exits);

}  // namespace covey
