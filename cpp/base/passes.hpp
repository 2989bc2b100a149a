// Simple passes over all rows that keep no state.
#pragma once

#include "base/buffer.hpp"
#include "base/matrix.hpp"

namespace covey {

// The least and greatest stored value of each column; NaN for a column that is not all finite.
void column_ranges(const Matrix& matrix, double* low, double* high);

// The sum over the rows of row - origin.
Buffer<double> column_sums(const Matrix& matrix, const double* origin);

// Writes row - origin, in the listed columns, for `count` rows from `first` on. Runs on the
// caller's thread.
template <class Out>
void centre_block(const Matrix& matrix, Index first, Index count, const std::int64_t* columns,
                  Index width, const double* origin, Out* out);

// Each row's Euclidean length, free of overflow and underflow.
void row_lengths(const Matrix& matrix, double* lengths);

// The rows in the order of (row - origin) . direction, and where that all but ties, in their own.
Buffer<RowId> rows_along(const Matrix& matrix, const double* origin, const double* direction);

// For `count` rows from `first` on, the squared distance to the point that each one's label names.
void squares_to(const Matrix& matrix, Index first, Index count, const double* points,
                const Label* labels, double* squares);

}  // namespace covey
