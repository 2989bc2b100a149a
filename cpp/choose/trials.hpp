// The automatic choice makes hundreds of rough fits of one small sample. Each is one task here, so
// that they run side by side: a pass over so few rows costs less than a call from Python does.
#pragma once

#include "base/matrix.hpp"

namespace covey {

struct KMeansTrial {
  Matrix points;
  Index clusters, runs, tries;  // the candidates for each seed
  const double* fractions;      // random numbers: runs x clusters x tries
  int sweeps;

  double cycles() const;
  // Greedy seeds, and then Hartigan's moves. Writes each run's labels and inertia.
  void fit(Label* labels, double* inertias) const;
};

// For each of the last `count` partitions and each of all, the ordered pairs of rows that are
// together in both. `labels` is partitions x rows.
void count_shared_pairs(const Label* labels, Index partitions, Index rows, Index count,
                        double* pairs);

}  // namespace covey
