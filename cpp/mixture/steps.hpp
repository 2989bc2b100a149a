// A step of plain EM for each of many mixtures. On a small table one pass takes less time than a
// call from Python, and is too short to share between threads.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "mixture/passes.hpp"

namespace covey {

struct Run {
  Stack stack;
  Index components;
  Limits limits;
  double borrowed = 0;  // each covariance borrows so many rows' worth of the pooled one

  Buffer<double> weights{components}, means{components * stack.columns},
      covariances{stack.count * stack.each()};

  Parameters<double> parameters() const {
    return {weights.data(), means.data(), covariances.data()};
  }
  // Takes the mixture of a partition. A cluster of under `fewest_rows` borrows as many as it has.
  void start(const Matrix& matrix, const Label* labels, double fewest_rows);
};

// A run on its rows, with what one step leaves for the next.
class Stepper {
 public:
  // With any `labels`, the run first starts from that partition.
  Stepper(const Matrix& matrix, Run run, std::vector<Label> labels = {}, double fewest_rows = 0);

  // The M-step, unless this is the first call, and then the E-step.
  void step();
  double cycles() const { return matrix.rows * cycles_per_row(mixture()) + 5e3; }
  Mixture mixture() const;

  const Matrix matrix;
  Run run;
  std::optional<PassSums> sums;

 private:
  std::vector<Label> labels_;
  double fewest_rows_;
  Buffer<double> floor_, whiteners_, log_peaks_;
  PassMemory memory_;
};

using Steppers = std::deque<Stepper>;

// Takes a step in each of the listed runs, none of which may come twice.
void step_all(Steppers& steppers, std::span<const Index> which);

}  // namespace covey
