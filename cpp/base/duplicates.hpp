// Finds which rows are equal.
#pragma once

#include <vector>

#include "base/matrix.hpp"

namespace covey {

// Numbers the distinct rows in order of first appearance, and writes each row's number to `kinds`.
// Returns the first row of each kind, or nothing as soon as there are more than `most`.
std::vector<RowId> find_distinct(const Matrix& matrix, Index most, RowId* kinds);

}  // namespace covey
