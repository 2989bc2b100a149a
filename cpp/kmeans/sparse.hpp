// The passes that k-means needs over compressed sparse rows.
#pragma once

#include "base/simd.hpp"

namespace covey {

struct SparseMatrix {
  const std::int64_t* starts;  // of each row's entries, and then their end
  const std::int32_t* places;  // each entry's column
  const void* values;
  bool is_float32;
  Index rows, columns;
};

// The dot products of `count` rows from `first` on with `width` dense points, a multiple of
// four. `points` is columns x width, and `out` count x width.
void sparse_products(const SparseMatrix& matrix, Index first, Index count, const double* points,
                     Index width, double* out);

// The squared distance from rows[i] to the dense point which[i], for `count` pairs. Nothing
// cancels, however far from the origin they are.
void sparse_squares(const SparseMatrix& matrix, const RowId* rows, const RowId* which, Index count,
                    const double* points, Index point_count, double* out);

// Each cluster's sum of factor times row, as clusters x columns.
void sparse_sums(const SparseMatrix& matrix, const Label* labels, const double* factors,
                 Index clusters, double* sums);

}  // namespace covey
