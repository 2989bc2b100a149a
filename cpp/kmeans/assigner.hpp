// The assignment pass of k-means. It remembers the centres it last saw, and reads only the rows
// whose nearest centre may have changed since.
#pragma once

#include <optional>

#include "kmeans/nearest.hpp"
#include "kmeans/running_sums.hpp"

namespace covey {

class Assigner {
 public:
  // Without `keep_bounds` every pass reads every row, and a row costs 4 bytes instead of 12.
  // Lower bounds for each centre, where they help, take 4 more for each cluster.
  // With a `line_column`, rows of very few columns meet only the centres near them along it.
  Assigner(const Screen& screen, Index clusters, Label* labels, bool keep_bounds, bool keep_sums,
           bool keep_lower_bounds, std::optional<Index> line_column = {});

  void assign(const double* centres);

  const Matrix& matrix() const { return screen_.matrix(); }
  Index clusters() const { return clusters_; }
  const Label* labels() const { return labels_; }
  const double* centres() const { return centres_.data(); }
  const RunningSums& running_sums() const { return running_sums_.value(); }
  // Writes each cluster's mean, or its centre if it is empty. Returns the inertia about the
  // centres.
  double summarise(double* means);

 private:
  // What a move of the centres means for the rows of one cluster, in the screen's units.
  struct Outlook {
    float own_drift;
    float near_drift;  // the most that a nearby centre moved
    float far;         // the other centres that moved are at least this far from this one
    float nearest;     // and every other centre at least this far
  };

  void take_centres(const double* centres);
  void survey();
  bool have_few_moved() const;
  Index list_unsure(Index begin, Index end, RowId* unsure);
  Index keep_unsure(RowId* ids, Index count);
  Moves assign_block(Index begin, Index end);
  void assign_rows();

  const Screen& screen_;
  Index clusters_;
  Label* labels_;
  Buffer<float> own_bounds_, other_bounds_;
  LowerBounds lower_bounds_;
  std::optional<CentreLine> line_;
  std::optional<RunningSums> running_sums_;
  Buffer<double> centres_, inertias_;
  ScreenPoints points_;
  Buffer<Outlook> outlooks_;
  std::vector<Label> all_, moved_;
  bool started_ = false;
};

}  // namespace covey
