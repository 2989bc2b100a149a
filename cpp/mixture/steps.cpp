#include "mixture/steps.hpp"

#include <utility>

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr double kSharedCycles = 4e6;  // of a pass that has work enough for all threads

// Moves each covariance a share(j) of the way to their weighted mean.
template <class Share>
void borrow(const Stack& stack, const double* weights, double* covariances, Share share) {
  const Index each = stack.each();
  const Buffer<double> pooled(each, 0);
  for (Index j = 0; j < stack.count; ++j) {
    for (Index i = 0; i < each; ++i) pooled[i] += weights[j] * covariances[j * each + i];
  }
  for (Index j = 0; j < stack.count; ++j, covariances += each) {
    const double own = share(j);
    for (Index i = 0; i < each; ++i) covariances[i] += (pooled[i] - covariances[i]) * own;
  }
}

void update(Run& run, const Stack& stack, const PassSums& sums, const Limits& limits,
            const double* covariances) {
  const Buffer<double> means = std::exchange(run.means, Buffer<double>(run.means.size())),
                       replaced =
                           std::exchange(run.covariances, Buffer<double>(sums.seconds.size()));
  maximise(stack, run.components,
           {0, sums.weights.data(), sums.supports.data(), sums.firsts.data(), sums.seconds.data()},
           means.data(), covariances, limits, run.parameters());
}

}  // namespace

Mixture Run::mixture() const {
  return {Mixture::form_of(stack, components),
          components,
          stack.columns,
          means.data(),
          whiteners.data(),
          log_peaks.data()};
}

void Run::start(const Matrix& matrix, const Label* labels, double fewest_rows) {
  // Sums are taken about a row of each cluster.
  const Buffer<Index> members(components, 0);
  for (Index row = 0; row < matrix.rows; ++row) members[labels[row]] = row;
  for (Index j = 0; j < components; ++j) matrix.read(members[j], &means[j * stack.columns]);
  const Stack apart{components, stack.columns, stack.is_diagonal};
  const Mixture shape{Mixture::form_of(apart, components),
                      components,
                      stack.columns,
                      means.data(),
                      nullptr,
                      nullptr};
  const PassSums sums = sum_clusters(matrix, shape, labels);
  update(*this, apart, sums, {limits.floor, 0, limits.is_spherical}, sums.seconds.data());
  borrow(apart, weights.data(), covariances.data(), [&](Index j) {
    if (stack.count < components) return 1.0;
    return sums.supports[j] < fewest_rows ? 1 / (1 + std::min(sums.weights[j], 1.0)) : 0;
  });
}

void Run::advance(const Matrix& matrix, int steps, double least_gain) {
  whiteners = Buffer<double>(stack.count * stack.each()), log_peaks = Buffer<double>(components);
  PassMemory memory(matrix.rows, 4.0 * matrix.rows * matrix.columns);
  for (int step = 0;; ++step) {
    if (borrowed > 0 && stack.count > 1) {
      borrow(stack, weights.data(), covariances.data(),
             [&](Index j) { return 1 / (1 + weights[j] * matrix.rows / borrowed); });
    }
    find_whiteners(stack, covariances.data(), whiteners.data(), true);
    find_log_peaks(stack, components, weights.data(), whiteners.data(), log_peaks.data());
    PassSums sums = sum_moments(matrix, mixture(), weights.data(), means.data(), memory);
    const double gain = sums.log_likelihood - std::exchange(log_likelihood, sums.log_likelihood);
    if (step >= steps || (step > 0 && gain < least_gain)) {
      supports = std::move(sums.supports);
      return;
    }
    update(*this, stack, sums, limits, covariances.data());
  }
}

void advance_all(const Matrix& matrix, std::span<Run> runs, int steps, double least_gain) {
  if (runs.empty()) return;
  const Index count = runs.size();
  const double cycles = matrix.rows * cycles_per_row(runs[0].mixture());
  auto task = [&](Index i) { runs[i].advance(matrix, steps, least_gain); };
  if (cycles < kSharedCycles)
    return parallel_for(count, (cycles + 5e3) * (steps + 1) * count, task);
  for (Index i = 0; i < count; ++i) task(i);
}

}  // namespace covey
