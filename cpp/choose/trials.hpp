// The automatic choice makes hundreds of rough fits of one small sample. Each is one task here, so
// that they run side by side: a pass over so few rows costs less than a call from Python does.
#pragma once

#include "mixture/steps.hpp"

namespace covey {

struct KMeansTrial {
  Matrix points;
  Index clusters, runs, tries;  // the candidates for each seed
  const double* fractions;      // random numbers: runs x clusters x tries
  int sweeps;

  double cycles() const;
  // Greedy seeds, and then Hartigan's moves. Writes the labels of the run with the least inertia.
  void fit(Label* labels) const;
};

struct MixtureTrial {
  Matrix points;
  Index components;
  Stack stack;
  Limits limits;
  // Each covariance borrows so many rows' worth of the pooled one. At the start, that of a cluster
  // of under `fewest_rows` first borrows as many as it has.
  double borrowed, fewest_rows;
  int steps;
  double least_gain;  // in log-likelihood, for a step to be followed by another

  struct Fit {
    Run run;
    Buffer<double> probabilities;
    Buffer<Label> labels;
  };

  double cycles() const;
  // EM from a partition that has no empty cluster.
  Fit fit(const Label* labels) const;
};

// For each of the last `count` partitions and each of all, the ordered pairs of rows that are
// together in both. `labels` is partitions x rows.
void count_shared_pairs(const Label* labels, Index partitions, Index rows, Index count,
                        double* pairs);

}  // namespace covey
