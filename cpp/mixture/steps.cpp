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

Stepper::Stepper(const Matrix& rows, Run start, std::vector<Label> labels, double fewest_rows)
    : matrix(rows),
      run(std::move(start)),
      labels_(std::move(labels)),
      fewest_rows_(fewest_rows),
      floor_(rows.columns),
      whiteners_(run.covariances.size()),
      log_peaks_(run.components),
      memory_(rows.rows, 4.0 * rows.rows * rows.columns) {
  std::copy_n(std::exchange(run.limits.floor, floor_.data()), rows.columns, floor_.data());
}

Mixture Stepper::mixture() const {
  return {Mixture::form_of(run.stack, run.components),
          run.components,
          run.stack.columns,
          run.means.data(),
          whiteners_.data(),
          log_peaks_.data()};
}

void Stepper::step() {
  if (sums) {
    update(run, run.stack, *sums, run.limits, run.covariances.data());
  } else if (!labels_.empty()) {
    run.start(matrix, labels_.data(), fewest_rows_);
  }
  const double* const weights = run.weights.data();
  if (run.borrowed > 0 && run.stack.count > 1) {
    borrow(run.stack, weights, run.covariances.data(),
           [&](Index j) { return 1 / (1 + weights[j] * matrix.rows / run.borrowed); });
  }
  find_whiteners(run.stack, run.covariances.data(), whiteners_.data(), true);
  find_log_peaks(run.stack, run.components, weights, whiteners_.data(), log_peaks_.data());
  sums = sum_moments(matrix, mixture(), weights, run.means.data(), memory_);
}

void step_all(Steppers& steppers, std::span<const Index> which) {
  double cycles = 0;
  for (Index i : which) cycles += steppers[i].cycles();
  auto task = [&](Index at) { steppers[which[at]].step(); };
  if (cycles < kSharedCycles * which.size()) return parallel_for(which.size(), cycles, task);
  for (std::size_t at = 0; at < which.size(); ++at) task(at);
}

}  // namespace covey
