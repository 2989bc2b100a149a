#include "choose/silhouette.hpp"

#include <optional>

#include "base/pool.hpp"
#include "base/products.hpp"

namespace covey {
namespace {

constexpr int kRows = kTileRows<double>;

template <Measure How>
void add_distances(const Tile<double>& tile, const double* points, Index count,
                   double* __restrict totals) {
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
    alignas(64) double values[kBatch][kRows];
    COVEY_UNROLL
    for (int i = 0; i < kBatch * kTileVectors; ++i)
      store(values[i / kTileVectors] + i % kTileVectors * kLanes<double>,
            sums[i / kTileVectors][i % kTileVectors]);
    for (Index p = 0; p < lesser(kBatch, count - j); ++p) {
      _Pragma("GCC unroll 1") for (int lane = 0; lane < kRows; ++lane) totals[lane] +=
          How == Measure::kEuclidean ? std::sqrt(values[p][lane]) : values[p][lane];
    }
  }
}

void add_found(const double* distances, Index count, bool squared, double* __restrict totals) {
  for (Index j = 0; j < count; ++j, distances += kRows) {
    for (int lane = 0; lane < kRows; ++lane)
      totals[lane] += squared ? distances[lane] * distances[lane] : distances[lane];
  }
}

}  // namespace

void mean_distances(const double* points, Index columns, const std::int64_t* starts, Index clusters,
                    Measure measure, bool by_products, double* own, double* other) {
  const Matrix matrix = Matrix::of(points, starts[clusters], columns);
  const auto add = measure == Measure::kEuclidean ? add_distances<Measure::kEuclidean>
                   : measure == Measure::kSquared ? add_distances<Measure::kSquared>
                                                  : add_distances<Measure::kManhattan>;
  std::optional<CentredPoints<double>> centred;
  if (by_products) centred.emplace(points, matrix.rows, columns);
  // A block of rows meets a run of points while that is in cache.
  const Index run = std::max<Index>(50000 / columns, 64);
  const double cycles = matrix.rows * (columns / 8.0 + 2);
  const Index block =
      std::max<Index>(block_length(matrix.rows, cycles), matrix.rows > run ? 96 : 48);
  parallel_blocks(matrix.rows, block, cycles, [&](Index begin, Index end) {
    Tile<double> tile(by_products ? 0 : columns);
    PairTile<double> pairs(matrix, by_products ? run : 0);
    Buffer<double> all_totals(block, 0);
    std::fill(other + begin, other + end, kInfinity<double>);
    for (Index from = 0; from < matrix.rows; from += run) {
      const Index to = lesser(from + run, matrix.rows);
      const Index first_cluster = std::upper_bound(starts, starts + clusters, from) - starts - 1;
      check_interrupt();
      for_each_tile<double>(begin, end, [&](Index first, int count) {
        double* __restrict const totals = &all_totals[first - begin];
        by_products ? pairs.find_distances(first, count, *centred, from, to)
                    : tile.gather_run(matrix, first, count);
        for (Index j = first_cluster; starts[j] < to; ++j) {
          const Index size = starts[j + 1] - starts[j], low = greater<Index>(starts[j], from),
                      high = lesser<Index>(starts[j + 1], to);
          if (by_products) {
            add_found(pairs.of(low - from), high - low, measure == Measure::kSquared, totals);
          } else {
            add(tile, points + low * columns, high - low, totals);
          }
          if (high < starts[j + 1]) break;
          for (Index lane = 0, row = first; lane < count; ++lane, ++row) {
            if (row >= starts[j] && row < starts[j + 1]) {
              own[row] = totals[lane] / greater<Index>(size - 1, 1);
            } else {
              other[row] = lesser(other[row], totals[lane] / size);
            }
          }
          std::fill_n(totals, kRows, 0.0);
        }
      });
    }
  });
}

}  // namespace covey
