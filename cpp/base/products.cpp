#include "base/products.hpp"

#include <atomic>

#include "base/pool.hpp"

namespace covey {
namespace {

// Longer rows are taken a stretch at a time, so that the tile stays in cache.
constexpr Index kStretch = 512;

// So few rows would leave most of a tile empty, and are taken one by one.
bool suits_row_order(const Matrix& matrix) {
  return matrix.rows * 8 <= lesser<Index>(matrix.columns, 64);
}

// Turns a tile's values, which are held point by point, into `size` rows of `count`.
template <class T, class Out>
void write_rows(const T* values, int size, Index count, const double* offsets, Out* out) {
  constexpr int kRows = kTileRows<T>;
  for (int lane = 0; lane < size; lane += 4) {
    Index j = 0;
    for (; j + 4 <= count && lane + 4 <= size; j += 4) {
      Four<T> square[4];
      Four<double> offset = {};
      if (offsets) std::memcpy(&offset, offsets + j, sizeof offset);
      COVEY_UNROLL
      for (int r = 0; r < 4; ++r)
        std::memcpy(&square[r], values + (j + r) * kRows + lane, sizeof square[r]);
      transpose<T>(square);
      COVEY_UNROLL
      for (int r = 0; r < 4; ++r) {
        const Four<Out> row = __builtin_convertvector(
            __builtin_convertvector(square[r], Four<double>) + offset, Four<Out>);
        std::memcpy(out + (lane + r) * count + j, &row, sizeof row);
      }
    }
    for (; j < count; ++j) {
      for (int r = lane; r < lesser(lane + 4, size); ++r)
        out[r * count + j] = Out(values[j * kRows + r] + (offsets ? offsets[j] : 0));
    }
  }
}

// Calls finish(row, j, squared distance) for every pair, in order.
template <class Finish>
void for_each_pair(const Matrix& matrix, const double* points, Index count, Finish finish) {
  Buffer<double> x(matrix.columns);
  for (Index row = 0; row < matrix.rows; ++row) {
    matrix.read(row, x.data());
    for (Index j = 0; j < count; ++j)
      finish(row, j, squared_distance<double>(x.data(), points + j * x.size(), x.size()));
  }
}

template <class T>
void take_roots(T* values, Index count) {
  _Pragma("GCC unroll 1") for (Index i = 0; i < count; ++i) values[i] = std::sqrt(values[i]);
}

}  // namespace

template <class T>
CentredPoints<T>::CentredPoints(const double* points, Index count, Index columns)
    : given(points), mean(columns, 0), values(count * columns), norms(count) {
  for (Index j = 0; j < count; ++j) {
    for (Index c = 0; c < columns; ++c) mean[c] += points[j * columns + c];
  }
  for (Index c = 0; c < columns; ++c) mean[c] /= count;
  for (Index j = 0; j < count; ++j) {
    T* const point = &values[j * columns];
    for (Index c = 0; c < columns; ++c) point[c] = T(points[j * columns + c] - mean[c]);
    norms[j] = dot<T>(point, point, columns);
  }
}

template <class T>
PairTile<T>::PairTile(const Matrix& matrix, Index most)
    : matrix_(matrix),
      tile_(lesser(matrix.columns, kStretch)),
      values_(most * kRows),
      four_(4 * tile_.columns()),
      row_(matrix.columns) {}

template <class T>
void PairTile<T>::load_rows(Index first, int size, const double* origin, Index column, Index width,
                            bool with_norms) {
  if constexpr (std::is_same_v<T, double>) {
    if (matrix_.columns < 32 && !with_norms) {
      tile_.gather_run(matrix_, first, size);
      for (Index c = 0; c < width; ++c) {
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v)
          store(tile_.column(c) + v * kLanes<T>, tile_.vector(c, v) - origin[c]);
      }
      return;
    }
  }
  Matrix stretch = matrix_;
  stretch.data = matrix_.address(0, column);
  const T* const four[4] = {&four_[0], &four_[width], &four_[2 * width], &four_[3 * width]};
  for (int lane = 0; lane < kRows; ++lane) {
    const Index row = first + lesser(lane, size - 1);
    T* __restrict const to = &four_[lane % 4 * width];
    if (row + kRows < matrix_.rows) stretch.prefetch(row + kRows, 0, width);
    auto centre = [&](const auto* from) {
      for (Index c = 0; c < width; ++c) to[c] = T(from[c] - origin[column + c]);
    };
    if (stretch.is_plain()) {
      stretch.with_values([&](auto* values) { centre(values + row * stretch.row_step); });
    } else {
      stretch.read(row, row_.data(), width), centre(row_.data());
    }
    if (with_norms) norms_[lane] += dot<T>(to, to, width);
    if (width < 4 || lane >= kRows / 4 * 4) {
      for (Index c = 0; c < width; ++c) tile_.column(c)[lane] = to[c];
    } else if (lane % 4 == 3) {
      tile_.set_four(lane - 3, four, 0, width);
    }
  }
}

template <class T>
void PairTile<T>::find_products(Index first, int size, const double* origin, const T* points,
                                Index count, bool with_norms) {
  const Index columns = matrix_.columns;
  T* const values = values_.data();
  std::fill_n(norms_, kRows, 0);
  for (Index column = 0; column < columns; column += kStretch) {
    const Index width = lesser(kStretch, columns - column);
    load_rows(first, size, origin, column, width, with_norms);
    tile_.products(
        width, count, [=](Index j) { return points + j * columns + column; },
        [](Index, int) { return Vec<T>{}; },
        [=](Index j, const Vec<T>(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
          COVEY_UNROLL
          for (int v = 0; v < kTileVectors; ++v) {
            T* const to = values + j * kRows + v * kLanes<T>;
            store(to, column ? load(to) + sums[v] : sums[v]);
          }
        });
  }
}

template <class T>
void PairTile<T>::find_distances(Index first, int size, const CentredPoints<T>& points, Index begin,
                                 Index end) {
  // A product errs by a share of the two norms. Squares that are small beside those, or out of
  // range, are measured directly: that leaves six digits in float32, and twelve in float64.
  constexpr T kShare = sizeof(T) == 4 ? 0.25 : 1e-3, kLeast = sizeof(T) == 4 ? 1e-30 : 1e-290;
  const Index columns = matrix_.columns;
  find_products(first, size, points.mean.data(), &points.values[begin * columns], end - begin,
                true);
  Vec<T> lows[kTileVectors] = {};
  for (Index j = begin; j < end; ++j) {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      T* const at = of(j - begin) + v * kLanes<T>;
      const Vec<T> norms = load(norms_ + v * kLanes<T>) + points.norms[j];
      const Vec<T> square = norms - 2 * load(at);
      const Vec<T> trusted = square > kShare * norms + kLeast ? square : splat(T(-1));
      store(at, trusted);
      lows[v] = lesser(lows[v], trusted);
    }
    take_roots(of(j - begin), kRows);
  }
  for (int lane = 0; lane < size; ++lane) {
    if (lows[lane / kLanes<T>][lane % kLanes<T>] == 0) continue;
    matrix_.read(first + lane, row_.data());
    for (Index j = begin; j < end; ++j) {
      T& value = of(j - begin)[lane];
      if (value == value) continue;  // the root of a square in doubt is NaN
      value =
          T(std::sqrt(squared_distance<double>(row_.data(), points.given + j * columns, columns)));
    }
  }
}

template struct CentredPoints<double>;
template class PairTile<double>;

template <class T, class Out>
bool project(const Matrix& matrix, const double* origin, const T* axes, Index count,
             const double* offsets, Out* out) {
  const Index columns = matrix.columns;
  std::atomic<bool> is_finite{true};
  auto check = [&](const Out* from, Index length) {
    int faults = 0;
    for (Index i = 0; i < length; ++i) faults |= !(from[i] - from[i] == 0);
    if (faults) is_finite = false;
  };
  if (suits_row_order(matrix)) {
    Buffer<double> x(columns);
    Buffer<T> centred(columns);
    for (Index row = 0; row < matrix.rows; ++row) {
      matrix.read(row, x.data());
      for (Index c = 0; c < columns; ++c) centred[c] = T(x[c] - origin[c]);
      for (Index j = 0; j < count; ++j) {
        out[row * count + j] =
            Out(dot<T>(centred.data(), axes + j * columns, columns) + (offsets ? offsets[j] : 0));
      }
    }
    return check(out, matrix.rows * count), is_finite;
  }
  parallel_blocks(matrix.rows, columns + count * (columns / 16.0 + 1), [&](Index begin, Index end) {
    PairTile<T> pairs(matrix, count);
    for_each_tile<T>(begin, end, [&](Index first, int size) {
      pairs.find_products(first, size, origin, axes, count, false);
      write_rows(pairs.of(0), size, count, offsets, out + first * count);
      check(out + first * count, size * count);
    });
  });
  return is_finite;
}

template bool project(const Matrix&, const double*, const float*, Index, const double*, float*);
template bool project(const Matrix&, const double*, const double*, Index, const double*, float*);
template bool project(const Matrix&, const double*, const double*, Index, const double*, double*);

template <class Out>
void all_distances(const Matrix& matrix, const double* points, Index count, bool by_products,
                   Out* distances) {
  const Index columns = matrix.columns;
  if (by_products && suits_row_order(matrix)) {
    return for_each_pair(matrix, points, count, [&](Index row, Index j, double square) {
      distances[row * count + j] = Out(std::sqrt(square));
    });
  }
  if (by_products) {
    const CentredPoints<Out> centred(points, count, columns);
    return parallel_blocks(matrix.rows, count * (columns / 16.0 + 4), [&](Index begin, Index end) {
      PairTile<Out> pairs(matrix, count);
      for_each_tile<Out>(begin, end, [&](Index first, int size) {
        pairs.find_distances(first, size, centred, 0, count);
        write_rows(pairs.of(0), size, count, nullptr, distances + first * count);
      });
    });
  }
  parallel_blocks(matrix.rows, count * (columns * 0.3 + 4), [&](Index begin, Index end) {
    Tile<double> tile(columns), lengths(count);
    for_each_tile<double>(begin, end, [&](Index first, int size) {
      tile.gather_run(matrix, first, size);
      for (Index j = 0; j < count; ++j) {
        Doubles sums[kTileVectors];
        tile.squared_distances(points + j * columns, sums);
        std::memcpy(lengths.column(j), sums, sizeof sums);
        take_roots(lengths.column(j), kTileRows<double>);
      }
      write_rows(lengths.column(0), size, count, nullptr, distances + first * count);
    });
  });
}

template void all_distances(const Matrix&, const double*, Index, bool, float*);
template void all_distances(const Matrix&, const double*, Index, bool, double*);

void two_nearest(const Matrix& matrix, const double* points, Index count, Label* labels,
                 double* least, double* second) {
  const Index rows = matrix.rows, columns = matrix.columns;
  if (suits_row_order(matrix)) {
    std::fill_n(least, rows, kInfinity<double>), std::fill_n(second, rows, kInfinity<double>);
    for_each_pair(matrix, points, count, [&](Index row, Index j, double square) {
      if (square < least[row]) labels[row] = Label(j);
      second[row] = lesser(second[row], greater(least[row], square));
      least[row] = lesser(least[row], square);
    });
    // These sums have another order than those that decide, so close calls go on to the tiles.
    auto is_clear = [](double own, double next) { return own * (1 + 1e-9) + 1e-290 < next; };
    if (std::equal(least, least + rows, second, is_clear))
      return take_roots(least, rows), take_roots(second, rows);
  }
  parallel_blocks(rows, count * (columns * 0.3 + 1) + 8, [&](Index begin, Index end) {
    Tile<double> tile(columns);
    for_each_tile<double>(begin, end, [&](Index first, int size) {
      tile.gather_run(matrix, first, size);
      TwoLeast<double> found;
      for (Index j = 0; j < count; ++j) {
        Doubles sums[kTileVectors];
        tile.squared_distances(points + j * columns, sums);
        found.add(j, sums);
      }
      for (int lane = 0; lane < size; ++lane) {
        labels[first + lane] = Label(found.point[lane]);
        least[first + lane] = std::sqrt(found.least[lane]);
        second[first + lane] = std::sqrt(found.second[lane]);
      }
    });
  });
}

}  // namespace covey
