// Merges single rows into Gaussian groups, greedily, along the edges of a neighbour graph.
#pragma once

#include "base/matrix.hpp"

namespace covey {

// A group of m rows in d columns costs (m/2) logdet((scatter + d s I) / (m + d)) - m ln m, where s
// is the mean of its rows' `grains`. Writes each merge's two rows and added cost, and returns how
// many merges there were: fewer than rows - 1 if the graph is in pieces.
Index agglomerate(const Matrix& matrix, const double* grains, const RowId* edges, Index edge_count,
                  RowId* merges, double* costs);

}  // namespace covey
