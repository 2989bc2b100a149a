// Products of a graph with many vectors at once, which cost little more than with one.
#pragma once

#include "graph/communities.hpp"

namespace covey {

constexpr Index kVectorsAtOnce = 8;

// The operator is the graph's weights plus the outer product of `even` with itself. Replaces the
// `block` by its Chebyshev polynomial, of a `degree` that damps eigenvalues in [-1, cut], times the
// block; `images` gets the operator times that. Both are nodes x width, a multiple of
// kVectorsAtOnce.
void filter_vectors(const Graph& graph, const double* even, double cut, int degree, Index width,
                    double* block, double* images);

}  // namespace covey
