// How surely a histogram has a valley.
#pragma once

#include "base/simd.hpp"

namespace covey {

// For each of `count` histograms, the best, over some stretches of bins, of the lesser of two
// Poisson log-likelihood ratios: for a denser stretch to the left, and for one to the right.
// Each stretch is a first bin and an end, and they are in order of the first.
void find_valley_depths(const std::int64_t* histograms, Index count, Index bins,
                        const std::int64_t* stretches, Index stretch_count, double* depths);

}  // namespace covey
