#include "choose/trials.hpp"

#include <numeric>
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
  std::vector<double> weights(size, 0), squares(size, 0), best(size), tried(size), running(rows),
      point(columns);
  std::fill_n(squares.data(), rows, kInfinity<double>);
  for (Index row = 0; row < rows; ++row) weights[row] = trial.points.weight(row);
  std::partial_sum(weights.begin(), weights.begin() + rows, running.begin());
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
          const Doubles nearer = lesser(own[v] * load(&weights[at]), load(&squares[at]));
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

}  // namespace

double KMeansTrial::cycles() const {
  return runs * points.rows * clusters * (tries + 10) * (points.columns / 8.0 + 1);
}

void KMeansTrial::fit(Label* labels, double* inertias) const {
  std::vector<Tile<double>> tiles;
  for_each_tile<double>(0, points.rows, [&](Index first, int size) {
    tiles.emplace_back(points.columns).gather_run(points, first, size);
  });
  Buffer<double> centres(clusters * points.columns), distances(2 * points.rows);
  for (Index run = 0; run < runs; ++run) {
    seed(*this, tiles, fractions + run * clusters * tries, centres.data());
    move_single_rows(points, centres.data(), clusters, sweeps);
    two_nearest(points, centres.data(), clusters, labels + run * points.rows, distances.data(),
                &distances[points.rows]);
    inertias[run] = dot(distances.data(), distances.data(), points.rows);
  }
}

void count_shared_pairs(const Label* labels, Index partitions, Index rows, Index count,
                        double* pairs) {
  std::vector<Label> sizes(partitions);
  for (Index b = 0; b < partitions; ++b)
    sizes[b] = 1 + *std::max_element(labels + b * rows, labels + (b + 1) * rows);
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
