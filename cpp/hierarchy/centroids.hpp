// Clusters as Ward's method sees them: a mean and a weight each.
//
// A mean is kept with what rounding took from it, so that costs are as accurate far from the origin
// as near it. Searches go by the rounded means, and leave room for the rest.
#pragma once

#include "base/matrix.hpp"

namespace covey {

struct Centroids {
  // The rounded mean of a cluster that costs less than `cost` to merge with is within a squared
  // distance of base + slope / its weight.
  struct Reach {
    double base, slope;
  };

  Index count, columns;
  double *means, *residues, *weights;

  double* mean(Index a) const { return means + a * columns; }
  double* residue(Index a) const { return residues + a * columns; }

  // The rise in the sum of squares. It has the same bits either way round.
  COVEY_INLINE double cost(Index a, Index b) const {
    const double *x = mean(a), *y = mean(b), *dx = residue(a), *dy = residue(b);
    Doubles sums{};
    Index c = 0;
    for (; c + kLanes<double> <= columns; c += kLanes<double>) {
      const Doubles gap = (load(x + c) - load(y + c)) + (load(dx + c) - load(dy + c));
      sums += gap * gap;
    }
    double square = c ? sum_lanes(sums) : 0;
    for (; c < columns; ++c) {
      const double gap = (x[c] - y[c]) + (dx[c] - dy[c]);
      square += gap * gap;
    }
    return square / (1 / weights[a] + 1 / weights[b]);
  }

  void merge(Index kept, Index gone) const {
    // The heavier moves least, so a step from it rounds least.
    const Index from = weights[kept] >= weights[gone] ? kept : gone, to = kept + gone - from;
    const double total = weights[kept] + weights[gone], share = weights[to] / total;
    for (Index c = 0; c < columns; ++c) {
      const double start = mean(from)[c], rest = residue(from)[c];
      const double step = rest + share * ((mean(to)[c] - start) + (residue(to)[c] - rest));
      mean(kept)[c] = start + step;
      residue(kept)[c] = step - (mean(kept)[c] - start);
    }
    weights[kept] = total, weights[gone] = 0;
  }

  // What a reach allows for the residues of `a` and of a mean near it.
  double blur(Index a) const {
    double square = 0;
    for (Index c = 0; c < columns; ++c) square += (mean(a)[c] * 0x1p-45) * (mean(a)[c] * 0x1p-45);
    return square;
  }

  // Residues add under 2^-50 of a mean's length, and (d + r)^2 <= d^2 (1 + t) + r^2 (1 + 1 / t).
  Reach reach(Index a, double cost, double blur) const {
    const double slope = cost * (1 + 0x1p-9);
    return {slope / weights[a] + blur, slope};
  }
};

}  // namespace covey
