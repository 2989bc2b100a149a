// Finds the nearest centre of listed rows: screened in float32, with close calls settled in
// float64.
#pragma once

#include "kmeans/centre_line.hpp"
#include "kmeans/lower_bounds.hpp"

namespace covey {

constexpr Label kNoLabel = -1;

// In a screen's units: at least the distance to a row's own centre, at most that to any other.
struct Bound {
  float own, others;
};

// The bounds of a run of rows.
struct Bounds {
  float *own, *others;
};

// One per task. Results go to `labels` and `bounds`, which are indexed by row - `first_row`.
class NearestSearch {
 public:
  NearestSearch(const Screen& screen, const double* centres, const ScreenPoints& points,
                const std::vector<Label>& all, const CentreLine* line, Index first_row,
                Label* labels, Bounds bounds);

  // Compares with all centres and all columns. The rows must be listed in order.
  void search_all(const RowId* ids, Index count, const LowerBounds& lower_bounds);

  // Starts from each row's label and looks only at the listed centres that the screen lets through.
  // A list short of all centres must hold every centre that has moved, and none of these rows' own.
  void search_listed(const RowId* ids, Index count, const std::vector<Label>& which);

  // Decides the rows that the searches left in doubt.
  void settle();

 private:
  void settle_by_candidates();
  void settle_on_line();
  float to_screen(double square) const {
    return float(lesser(std::sqrt(square) * screen_.scale(), 0x1p100));
  }
  void record(RowId row, Label label, Bound bound) {
    labels_[row - first_row_] = label;
    bounds_.own[row - first_row_] = bound.own;
    bounds_.others[row - first_row_] = bound.others;
  }
  Bound bound_of(RowId row) const {
    return {bounds_.own[row - first_row_], bounds_.others[row - first_row_]};
  }

  const Screen& screen_;
  const double* centres_;
  const ScreenPoints& points_;
  const std::vector<Label>& all_;
  const CentreLine* line_;  // if there is one
  Index first_row_;
  Label* labels_;
  Bounds bounds_;
  ScreenTile tile_;
  std::vector<RowId> doubtful_;
};

}  // namespace covey
