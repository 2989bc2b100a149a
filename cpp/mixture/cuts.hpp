// Where to cut clusters in two.
#pragma once

#include "base/matrix.hpp"

namespace covey {

// Each row's offset from its cluster's mean, along the direction in which that cluster spreads
// most. That is found roughly, by a few products of its scatter with its row of `axes`.
void project_on_longest_axes(const Matrix& matrix, const Label* labels, Index clusters,
                             double* axes, double* out);

struct Threshold {
  double
      gain;  // in log-likelihood per row, of two Gaussians over one; -infinity if there is no cut
  Index view;
  double position;
};

// Each view has the rows' positions along a line, with mean 0 and variance 1, which `order` sorts.
Threshold best_threshold(const double* views, const std::int64_t* order, Index count, Index rows,
                         const double* shares);

}  // namespace covey
