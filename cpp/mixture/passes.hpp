// The passes of a Gaussian mixture. Neither holds a rows x components matrix of its own.
#pragma once

#include "mixture/moments.hpp"

namespace covey {

// A row's likeliest component in the last pass. Any value is safe: it only orders the work.
using Hint = std::uint16_t;

// One fused E-step and set of M-step sums, laid out as MomentLayout says.
// `weights` are the components', and each one's sums are taken about its row of `about`.
Buffer<double> sum_moments(const Matrix& matrix, const Mixture& mixture, const double* weights,
                           const double* about, Hint* hints);

// The same sums for a partition, about the means of `shape`, which is full or diagonal and needs
// no whiteners.
Buffer<double> sum_clusters(const Matrix& matrix, const Mixture& shape, const Label* labels);

// Any of these may be null.
struct MixtureScores {
  double* log_densities;
  Label* labels;
  double* best_shares;
  double* shares;  // rows x components
};

void score_rows(const Matrix& matrix, const Mixture& mixture, const MixtureScores& out);

}  // namespace covey
