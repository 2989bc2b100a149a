// Whole runs of plain EM, so that several can go side by side. On a small table a pass takes less
// time than a call from Python, and is too short to share between threads.
#pragma once

#include <span>

#include "mixture/passes.hpp"

namespace covey {

struct Run {
  Stack stack;
  Index components;
  Limits limits;
  double borrowed = 0;  // each covariance borrows so many rows' worth of the pooled one

  Buffer<double> weights{components}, means{components * stack.columns},
      covariances{stack.count * stack.each()}, whiteners{}, log_peaks{}, supports{};
  double log_likelihood = 0;

  Parameters<double> parameters() const {
    return {weights.data(), means.data(), covariances.data()};
  }
  Mixture mixture() const;

  // Takes the mixture of a partition. A cluster of under `fewest_rows` borrows as many as it has.
  void start(const Matrix& matrix, const Label* labels, double fewest_rows);
  // Ends after so many steps, or with one that gains less than `least_gain`.
  void advance(const Matrix& matrix, int steps, double least_gain);
};

void advance_all(const Matrix& matrix, std::span<Run> runs, int steps, double least_gain);

}  // namespace covey
