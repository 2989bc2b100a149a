// What k-means needs to know to move a centre further than a Lloyd step would.
#pragma once

#include "kmeans/assigner.hpp"

namespace covey {

constexpr Index kProfileBins = 32;

// Looks at each chosen cluster along a unit axis through `means`. With t a row's position on it:
//   pulls[j]       the weighted sum of t * (row - mean): one step of power iteration
//   profiles[j][b] the weight and weighted sum of t in bin b, of equal bins over +-spans[j],
//                  the two outermost being open-ended
void profile_clusters(const Assigner& assigner, const std::uint8_t* chosen, const double* means,
                      const double* axes, const double* spans, double* pulls, double* profiles);

// Each chosen cluster's row that lies farthest from its centre, and the squared distance (0 if
// none).
void farthest_rows(const Assigner& assigner, const std::uint8_t* chosen, double* points,
                   double* squares);

// For each point, the other whose merging with it adds least inertia (Ward's cost).
void cheapest_merges(const Matrix& points, Label* partners, double* costs);

// Hartigan's method: moves single rows while that lowers the inertia. Updates `centres` in place.
void move_single_rows(const Matrix& matrix, double* centres, Index clusters, int most_sweeps);

}  // namespace covey
