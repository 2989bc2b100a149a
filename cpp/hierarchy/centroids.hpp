// Clusters as Ward's method sees them: a mean and a weight each.
//
// A mean is kept with what rounding took from it, so that costs are as accurate far from the origin
// as near it. Searches go by the rounded means, and leave room for the rest.
#pragma once

#include "base/matrix.hpp"

namespace covey {

// The sum over the columns of term(at) squared, where at(row) reads a vector of values, or one.
template <class Width, class Term>
COVEY_INLINE double sum_squares(Width width, Term term) {
  constexpr int lanes = kLanes<double>;
  if (width < lanes) {
    double sum = 0;
    for (Index c = 0; c < width; ++c) {
      const double value = term([c](const double* row) COVEY_INLINE_LAMBDA { return row[c]; });
      sum += value * value;
    }
    return sum;
  }
  auto squares = [&](Index c) COVEY_INLINE_LAMBDA {
    const Doubles values =
        term([c](const double* row) COVEY_INLINE_LAMBDA { return load(row + c); });
    return values * values;
  };
  // The first vector overlaps the second, and counts only the columns before that.
  static constexpr double kColumns[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const Index second = (width - 1) % lanes + 1;
  Doubles sums = load(kColumns) < double(second) ? squares(0) : Doubles{};
  for (Index c = second; c < width; c += lanes) sums += squares(c);
  return sum_lanes(sums);
}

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
    const double square = sum_squares(columns, [&](auto at) COVEY_INLINE_LAMBDA {
      return (at(mean(a)) - at(mean(b))) + (at(residue(a)) - at(residue(b)));
    });
    return square / (1 / weights[a] + 1 / weights[b]);
  }

  COVEY_INLINE double rounded_square(Index a, Index b) const {
    return sum_squares(columns,
                       [&](auto at) COVEY_INLINE_LAMBDA { return at(mean(a)) - at(mean(b)); });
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
    return sum_squares(columns, [&](auto at) { return at(mean(a)) * 0x1p-45; });
  }

  // Residues add under 2^-50 of a mean's length, and (d + r)^2 <= d^2 (1 + t) + r^2 (1 + 1 / t).
  Reach reach(Index a, double cost, double blur) const {
    const double slope = cost * (1 + 0x1p-9);
    return {slope / weights[a] + blur, slope};
  }
};

}  // namespace covey
