#include "choose/silhouette.hpp"

#include <optional>

#include "base/pool.hpp"
#include "base/products.hpp"

namespace covey {
namespace {

constexpr int kRows = kTileRows<double>, kStep = kLanes<double>;
constexpr Index kBlock = 96, kRun = 4 * kBlock;

template <Measure How>
void find_distances(const Tile<double>& tile, const double* points, Index count,
                    double* __restrict out) {
  const Index columns = tile.columns();
  // Two points at a time, so that the sums do not wait on each other.
  constexpr Index kBatch = 2;
  for (Index j = 0; j < count; j += kBatch) {
    const double* pair[kBatch] = {points + j * columns,
                                  points + lesser(j + 1, count - 1) * columns};
    Doubles sums[kBatch][kTileVectors] = {};
    for (Index c = 0; c < columns; ++c) {
      COVEY_UNROLL
      for (int i = 0; i < kBatch * kTileVectors; ++i) {
        const Doubles gap = tile.vector(c, i % kTileVectors) - pair[i / kTileVectors][c];
        Doubles& sum = sums[i / kTileVectors][i % kTileVectors];
        sum = How == Measure::kManhattan ? sum + greater(-gap, gap) : mul_add(gap, gap, sum);
      }
    }
    double* const to = out + j * kRows;
    COVEY_UNROLL
    for (int i = 0; i < kBatch * kTileVectors; ++i)
      store(to + i * kStep, sums[i / kTileVectors][i % kTileVectors]);
    if (How != Measure::kEuclidean) continue;
    _Pragma("GCC unroll 1") for (int i = 0; i < kBatch * kRows; ++i) to[i] = std::sqrt(to[i]);
  }
}

// Adds to each row's total its distances to `count` points.
void add_to_rows(const double* distances, Index count, double* totals) {
  Doubles sums[kTileVectors] = {};
  for (Index j = 0; j < count; ++j, distances += kRows) {
    for (int v = 0; v < kTileVectors; ++v) sums[v] += load(distances + v * kStep);
  }
  for (int v = 0; v < kTileVectors; ++v)
    store(totals + v * kStep, load(totals + v * kStep) + sums[v]);
}

// Adds to each of a run's points its distances to the rows in lanes [low, high): a vector each.
void add_to_points(const double* distances, Index low, Index high, double* totals) {
  double counts[kRows];
  for (int lane = 0; lane < kRows; ++lane) counts[lane] = lane >= low && lane < high;
  for (Index j = 0; j < kRun; ++j, distances += kRows, totals += kStep) {
    Doubles sum = load(totals);
    for (int at = 0; at < kRows; at += kStep)
      sum = mul_add(load(distances + at), load(counts + at), sum);
    store(totals, sum);
  }
}

}  // namespace

// A run of points at a time meets the rows from its own onwards, so that each pair is measured
// once. Either way round, a row's distances reach its total cluster by cluster.
void mean_distances(const double* points, Index columns, const std::int64_t* starts, Index clusters,
                    Measure measure, bool by_products, double* own, double* other) {
  const Index rows = starts[clusters];
  const Matrix matrix = Matrix::of(points, rows, columns);
  const auto find = measure == Measure::kEuclidean ? find_distances<Measure::kEuclidean>
                    : measure == Measure::kSquared ? find_distances<Measure::kSquared>
                                                   : find_distances<Measure::kManhattan>;
  std::optional<CentredPoints<double>> centred;
  if (by_products) centred.emplace(points, rows, columns);
  Buffer<double> totals(rows + kRows, 0);
  // For each cluster's rows in each block, their sums for the run's points.
  Buffer<double> parts(rows > kRun ? (divide_up(rows, kBlock) + clusters) * kRun : 0);
  const auto part_of = [&](Index row, Index j) { return &parts[(row / kBlock + j) * kRun]; };
  std::fill_n(other, rows, kInfinity<double>);

  // Calls body(cluster, low, high) for each cluster's rows among these.
  const auto for_each_cluster = [&](Index begin, Index end, auto body) {
    for (Index j = std::upper_bound(starts, starts + clusters, begin) - starts - 1; starts[j] < end;
         ++j)
      body(j, greater<Index>(starts[j], begin), lesser<Index>(starts[j + 1], end));
  };
  const auto finish_cluster = [&](Index j, Index begin, Index end) {
    const Index size = starts[j + 1] - starts[j];
    for (Index row = begin; row < end; totals[row++] = 0) {
      if (row >= starts[j] && row < starts[j + 1]) {
        own[row] = totals[row] / greater<Index>(size - 1, 1);
      } else {
        other[row] = lesser(other[row], totals[row] / size);
      }
    }
  };

  for (Index from = 0; from < rows; from += kRun) {
    const Index to = lesser(from + kRun, rows);
    const double cycles = (to - from) * (columns / 8.0 + 2);
    parallel_blocks(rows - from, kBlock, cycles, [&](Index begin, Index end) {
      begin += from, end += from;
      Tile<double> tile(by_products ? 0 : columns);
      PairTile<double> pairs(matrix, to - from + 1);
      double* const distances = pairs.of(0);
      Buffer<double> sums(begin < to ? 0 : kRun * kStep, 0);
      for_each_tile<double>(begin, end, [&](Index first, int count) {
        if (by_products) {
          pairs.find_distances(first, count, *centred, from, to);
          for (Index i = 0; measure == Measure::kSquared && i < (to - from) * kRows; ++i)
            distances[i] *= distances[i];
        } else {
          tile.gather_run(matrix, first, count);
          find(tile, points + from * columns, to - from, distances);
        }
        // Spare lanes may hold anything.
        for (Index j = 0; count < kRows && j < to - from; ++j)
          std::fill(pairs.of(j) + count, pairs.of(j + 1), 0.0);
        for_each_cluster(from, to, [&](Index j, Index low, Index high) {
          add_to_rows(pairs.of(low - from), high - low, &totals[first]);
          if (high == starts[j + 1]) finish_cluster(j, first, first + count);
        });
        if (begin < to) return;
        for_each_cluster(first, first + count, [&](Index j, Index low, Index high) {
          add_to_points(distances, low - first, high - first, sums.data());
          if (high < starts[j + 1] && high < end) return;
          for (Index i = 0; i < kRun; ++i) part_of(begin, j)[i] = sum_lanes(load(&sums[i * kStep]));
          sums.fill(0);
        });
      });
    });
    const double pieces = (rows - to) / kBlock + clusters;
    parallel_blocks(to < rows ? kRun : 0, 24, pieces, [&](Index begin, Index end) {
      for (Index block = to; block < rows; block += kBlock) {
        for_each_cluster(block, lesser(block + kBlock, rows), [&](Index j, Index, Index high) {
          for (Index i = begin; i < end; ++i) totals[from + i] += part_of(block, j)[i];
          if (high == starts[j + 1]) finish_cluster(j, from + begin, from + end);
        });
      }
    });
  }
}

}  // namespace covey
