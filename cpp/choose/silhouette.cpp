#include "choose/silhouette.hpp"

#include "base/pool.hpp"
#include "base/tile.hpp"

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

}  // namespace

void mean_distances(const double* points, Index columns, const std::int64_t* starts, Index clusters,
                    Measure measure, double* own, double* other) {
  const Matrix matrix = Matrix::of(points, starts[clusters], columns);
  const auto add = measure == Measure::kEuclidean ? add_distances<Measure::kEuclidean>
                   : measure == Measure::kSquared ? add_distances<Measure::kSquared>
                                                  : add_distances<Measure::kManhattan>;
  parallel_blocks(matrix.rows, matrix.rows * (columns / 4.0 + 2), [&](Index begin, Index end) {
    Tile<double> tile(columns);
    for_each_tile<double>(begin, end, [&](Index first, int count) {
      check_interrupt();
      tile.gather_run(matrix, first, count);
      std::fill_n(other + first, count, kInfinity<double>);
      for (Index j = 0; j < clusters; ++j) {
        const Index size = starts[j + 1] - starts[j];
        alignas(64) double totals[kRows] = {};
        add(tile, points + starts[j] * columns, size, totals);
        for (Index lane = 0, row = first; lane < count; ++lane, ++row) {
          if (row >= starts[j] && row < starts[j + 1]) {
            own[row] = totals[lane] / greater<Index>(size - 1, 1);
          } else {
            other[row] = lesser(other[row], totals[lane] / size);
          }
        }
      }
    });
  });
}

}  // namespace covey
