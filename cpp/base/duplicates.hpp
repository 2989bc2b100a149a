// Finds equal rows.
#pragma once

#include "base/buffer.hpp"
#include "base/matrix.hpp"

namespace covey {

// For each kind of row, in the order of their first rows: that row, and the kind's total weight.
struct Distinct {
  Buffer<RowId> firsts;
  Buffer<double> weights;
};

// Writes each row's kind. Gives up, and returns none, if there are more than `most` kinds.
Distinct find_distinct(const Matrix& matrix, Index most, RowId* kinds);

}  // namespace covey
