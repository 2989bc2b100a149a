// The arithmetic between two passes, on the components alone. In NumPy it would cost a small fit
// ten times as much as its passes, and would leave all cores but one idle in a wide one.
#pragma once

#include "base/buffer.hpp"

namespace covey {

// The shape of a mixture's covariances, or of their like: whiteners, or sums of squares.
struct Stack {
  Index count, columns;  // the count is 1 if all components share one
  bool is_diagonal;

  Index each() const { return is_diagonal ? columns : columns * columns; }
  Index diagonal(Index j, Index c) const {
    return j * each() + c * (is_diagonal ? 1 : columns + 1);
  }
};

template <class T>
struct Parameters {
  T *weights, *means, *covariances;
};

// The inverses of the covariances' Cholesky factors. False if one is not positive definite; with
// `nudge`, its whitener is then that of the matrix with a diagonal raised as little as will do.
bool find_whiteners(const Stack& stack, const double* covariances, double* whiteners, bool nudge);

// The log of each component's weight times its density at its mean.
void find_log_peaks(const Stack& stack, Index components, const double* weights,
                    const double* whiteners, double* log_peaks);

// What a pass summed, about the means that it was given.
template <class Values>
struct SumsOf {
  double log_likelihood;
  Values weights, supports, firsts, seconds;
};
using PassSums = SumsOf<Buffer<double>>;

struct Limits {
  const double* floor;  // added to each column's variance
  double fewest_rows;   // a component on fewer keeps its covariance
  bool is_spherical;
};

// The M-step. Returns the longest move of a mean along a column, squared, over the new variance.
double maximise(const Stack& stack, Index components, const SumsOf<const double*>& sums,
                const double* means, const double* covariances, const Limits& limits,
                const Parameters<double>& out);

// Writes the change in weights, means and covariances, one after the other, in the standard
// deviations of a mixture with these weights and whiteners.
void measure_change(const Stack& stack, Index components, const Parameters<const double>& to,
                    const Parameters<const double>& from, const double* weights,
                    const double* whiteners, double* out);

// A factor by which no offset comes out shorter under the whitener `to` than under `from`.
double least_stretch(Index columns, const double* from, const double* to);

// Merges pairs of components, each time the pair that loses least likelihood, until only
// `wanted` have weight. The stack has a covariance for each.
void merge_down(const Stack& stack, Index wanted, bool is_spherical,
                const Parameters<double>& mixture);

}  // namespace covey
