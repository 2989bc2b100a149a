// The passes of a Gaussian mixture. Neither holds a rows x components matrix of its own.
#pragma once

#include "mixture/bounds.hpp"
#include "mixture/moments.hpp"

namespace covey {

// A rough cost of a pass.
double cycles_per_row(const Mixture& mixture);

// One fused E-step and set of M-step sums.
// `weights` are the components', and each one's sums are taken about its row of `about`.
PassSums sum_moments(const Matrix& matrix, const Mixture& mixture, const double* weights,
                     const double* about, PassMemory& memory);

// The same sums for a partition, about the means of `shape`, which is full or diagonal and needs
// no whiteners.
PassSums sum_clusters(const Matrix& matrix, const Mixture& shape, const Label* labels);

// Any of these may be null.
struct MixtureScores {
  double* log_densities;
  Label* labels;
  double* best_shares;
  double* shares;  // rows x components
};

void score_rows(const Matrix& matrix, const Mixture& mixture, const MixtureScores& out);

}  // namespace covey
