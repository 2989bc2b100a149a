#include "choose/trials.hpp"

#include <numeric>
#include <stdexcept>
#include <vector>

#include "base/pool.hpp"
#include "base/products.hpp"
#include "kmeans/reshape.hpp"

namespace covey {
namespace {

constexpr int kRows = kTileRows<double>;

void seed(const KMeansTrial& trial, const std::vector<Tile<double>>& tiles, const double* fractions,
          double* seeds) {
  const Index rows = trial.points.rows, columns = trial.points.columns, size = tiles.size() * kRows;
  std::vector<double> squares(size, 0), best(size), tried(size), running(rows), point(columns);
  std::fill_n(squares.data(), rows, kInfinity<double>);
  std::iota(running.begin(), running.end(), 1.0);
  for (Index j = 0; j < trial.clusters; ++j, fractions += trial.tries) {
    double least = kInfinity<double>;
    for (Index i = 0; i < (j ? trial.tries : 1); ++i) {
      const auto drawn =
          std::upper_bound(running.begin(), running.end() - 1, fractions[i] * running.back());
      trial.points.read(drawn - running.begin(), point.data());
      Doubles total = {}, own[kTileVectors];
      for (Index at = 0; at < size;) {
        tiles[at / kRows].squared_distances(point.data(), own);
        for (int v = 0; v < kTileVectors; ++v, at += kLanes<double>) {
          const Doubles nearer = lesser(own[v], load(&squares[at]));
          store(&tried[at], nearer), total += nearer;
        }
      }
      if (i > 0 && !(sum_lanes(total) < least)) continue;
      least = sum_lanes(total), best.swap(tried);
      std::copy(point.begin(), point.end(), seeds + j * columns);
    }
    squares.swap(best);
    std::partial_sum(squares.begin(), squares.begin() + rows, running.begin());
  }
}

// Moves each covariance a share(j) of the way to their weighted mean.
template <class Share>
void borrow(const Stack& stack, const double* weights, double* covariances, Share share) {
  const Index each = stack.each();
  std::vector<double> pooled(each, 0);
  for (Index j = 0; j < stack.count; ++j) {
    for (Index i = 0; i < each; ++i) pooled[i] += weights[j] * covariances[j * each + i];
  }
  for (Index j = 0; j < stack.count; ++j, covariances += each) {
    const double own = share(j);
    for (Index i = 0; i < each; ++i) covariances[i] += (pooled[i] - covariances[i]) * own;
  }
}

// Rounding may have left a covariance just short of positive definite.
void nudge_and_whiten(const Stack& stack, double* covariances, double* whiteners) {
  for (double nudge = 1e-14; !find_whiteners(stack, covariances, whiteners); nudge *= 100) {
    if (nudge > 1e20) throw std::invalid_argument("the data spans more than float64 can square");
    for (Index i = 0; i < stack.count * stack.columns; ++i) {
      double& variance = covariances[stack.diagonal(i / stack.columns, i % stack.columns)];
      variance += nudge * variance + 1e-200;
    }
  }
}

}  // namespace

double KMeansTrial::cycles() const {
  return runs * points.rows * clusters * (tries + 10) * (points.columns / 8.0 + 1);
}

void KMeansTrial::fit(Label* labels) const {
  std::vector<Tile<double>> tiles;
  for_each_tile<double>(0, points.rows, [&](Index first, int size) {
    tiles.emplace_back(points.columns).gather_run(points, first, size);
  });
  Buffer<double> centres(clusters * points.columns), distances(2 * points.rows);
  Buffer<Label> found(points.rows);
  double least = kInfinity<double>;
  for (Index run = 0; run < runs; ++run) {
    seed(*this, tiles, fractions + run * clusters * tries, centres.data());
    move_single_rows(points, centres.data(), clusters, sweeps);
    two_nearest(points, centres.data(), clusters, found.data(), distances.data(),
                &distances[points.rows]);
    const double inertia = dot(distances.data(), distances.data(), points.rows);
    if (run > 0 && !(inertia < least * (1 - 1e-12))) continue;
    least = inertia;
    std::copy_n(found.data(), points.rows, labels);
  }
}

double MixtureTrial::cycles() const {
  return (steps / 3 + 2) * points.rows *
         ((stack.count * stack.each() + components * stack.columns) / 4.0 + 8 * components + 30);
}

MixtureTrial::Fit MixtureTrial::fit(const Label* labels) const {
  using Form = Mixture::Form;
  const Index rows = points.rows, columns = points.columns, most = components * stack.each();
  Fit fit{Buffer<double>(components), Buffer<double>(components * columns),
          Buffer<double>(most, 0),    Buffer<double>(rows),
          Buffer<Label>(rows),        -kInfinity<double>};
  const Parameters<double> now{fit.weights.data(), fit.means.data(), fit.covariances.data()};
  Buffer<double> whiteners(most), log_peaks(components), firsts(components * columns),
      seconds(most), old_means(components * columns), old_covariances(most);
  Buffer<Hint> hints(rows, 0);
  const Form own_form = stack.is_diagonal ? Form::kDiagonal : Form::kFull;
  Mixture mixture{own_form, components, columns, now.means, whiteners.data(), log_peaks.data()};

  auto update = [&](const Stack& shape, const Buffer<double>& sums) {
    const MomentLayout layout(mixture);
    layout.unpack(mixture, sums.data(), firsts.data(), seconds.data());
    std::copy_n(now.means, components * columns, old_means.data());
    std::copy_n(now.covariances, most, old_covariances.data());
    maximise(shape, components,
             {&sums[layout.weight(0)], &sums[layout.support(0)], firsts.data(), seconds.data()},
             old_means.data(), old_covariances.data(), limits, now);
  };

  for (Index row = 0; row < rows; ++row) points.read(row, now.means + labels[row] * columns);
  const Stack apart{components, columns, stack.is_diagonal};
  update(apart, sum_clusters(points, mixture, labels));
  const bool is_tied = stack.count < components;
  borrow(apart, now.weights, now.covariances, [&](Index j) {
    return is_tied ? 1 : now.weights[j] * rows < fewest_rows ? 0.5 : 0;
  });
  if (is_tied) mixture.form = Form::kTied;

  for (int step = 0;; ++step) {
    if (!is_tied) {
      borrow(stack, now.weights, now.covariances,
             [&](Index j) { return 1 / (1 + now.weights[j] * rows / borrowed); });
    }
    nudge_and_whiten(stack, now.covariances, whiteners.data());
    find_log_peaks(stack, components, now.weights, whiteners.data(), log_peaks.data());
    const Buffer<double> sums = sum_moments(points, mixture, now.weights, now.means, hints.data());
    const double last = fit.log_likelihood;
    fit.log_likelihood = sums[MomentLayout(mixture).log_likelihood()];
    if (step == steps || fit.log_likelihood - last < least_gain) break;
    update(stack, sums);
  }
  score_rows(points, mixture, {nullptr, fit.labels.data(), fit.probabilities.data(), nullptr});
  return fit;
}

void count_shared_pairs(const Label* labels, Index partitions, Index rows, Index count,
                        double* pairs) {
  std::vector<Label> sizes(partitions);
  for (Index b = 0; b < partitions; ++b)
    sizes[b] = 1 + std::reduce(labels + b * rows, labels + (b + 1) * rows, 0, greater<Label>);
  const Index first = partitions - count, most = *std::max_element(sizes.begin(), sizes.end());
  parallel_for(count, 1.0 * count * partitions * rows, [&](Index i) {
    const Index a = partitions - 1 - i;  // the longest first
    const Label* const own = labels + a * rows;
    std::vector<std::int32_t> cells(sizes[a] * most);
    for (Index b = 0; b <= a; ++b) {
      const Label* const other = labels + b * rows;
      const Label step = sizes[a];
      std::fill_n(cells.data(), step * sizes[b], 0);
      std::int64_t shared = 0;
      for (Index row = 0; row < rows; ++row) shared += cells[other[row] * step + own[row]]++;
      pairs[(a - first) * partitions + b] = 2.0 * shared;
      if (b >= first) pairs[(b - first) * partitions + a] = 2.0 * shared;
    }
  });
}

}  // namespace covey
