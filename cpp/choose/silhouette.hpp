// Each row's mean distance to its own cluster and to the nearest other, in linear memory.
#pragma once

#include "base/simd.hpp"

namespace covey {

enum class Measure { kEuclidean, kSquared, kManhattan };

// The rows are grouped: cluster j is [starts[j], starts[j + 1]). `own` leaves the row itself out.
void mean_distances(const double* points, Index columns, const std::int64_t* starts, Index clusters,
                    Measure measure, bool by_products, double* own, double* other);

}  // namespace covey
