// A tile holds a few rows column by column, so that vector lanes run across rows and one kernel
// suits any number of columns and of points to compare with.
#pragma once

#include "base/buffer.hpp"
#include "base/matrix.hpp"

namespace covey {

// Three vectors by four points keep twelve sums in registers, which fills the multipliers.
constexpr int kTileVectors = 3;
template <class T>
constexpr int kTileRows = kTileVectors * kLanes<T>;

// Up to this many columns, filling a tile value by value beats transposing whole rows.
constexpr Index kNarrow = 8;

// Bit i is set where lane i of a tile has its sign bit set.
COVEY_INLINE std::uint64_t sign_bits(const Floats (&values)[kTileVectors]) {
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 64
  // Joining the masks first leaves one slow move out of the vector unit instead of three.
  auto mask = [&](int v) { return _mm512_movepi32_mask(_mm512_castps_si512(values[v])); };
  return _mm512_kunpackd(mask(2), _mm512_kunpackw(mask(1), mask(0)));
#else
  return sign_bits(values[0]) | sign_bits(values[1]) << kLanes<float> |
         sign_bits(values[2]) << 2 * kLanes<float>;
#endif
}

template <class T>
class Tile {
 public:
  static constexpr int kRows = kTileRows<T>;

  explicit Tile(Index columns) : columns_(columns), values_(columns * kRows, 0) {}

  Index columns() const { return columns_; }
  T* column(Index c) const { return values_.data() + c * kRows; }
  Vec<T> vector(Index c, int v) const { return load(column(c) + v * kLanes<T>); }

  // Fills lanes [lane, lane + 4) of columns [first, first + count), at least four, from four rows.
  COVEY_INLINE void set_four(int lane, const T* const rows[4], Index first, Index count) {
    T* const to = column(first) + lane;
    const T* const from[4] = {rows[0], rows[1], rows[2], rows[3]};
    auto copy_square = [&](Index c) COVEY_INLINE_LAMBDA {
      Four<T> square[4];
      COVEY_UNROLL
      for (int r = 0; r < 4; ++r) std::memcpy(&square[r], from[r] + c, sizeof square[r]);
      transpose<T>(square);
      COVEY_UNROLL
      for (int r = 0; r < 4; ++r) std::memcpy(to + (c + r) * kRows, &square[r], sizeof square[r]);
    };
    for (Index c = 0; c < count - 4; c += 4) copy_square(c);
    copy_square(count - 4);
  }

  COVEY_INLINE void set_four(int lane, const T* const rows[4]) {
    set_four(lane, rows, 0, columns_);
  }

  // Fills the first `count` lanes with the rows that row_at(lane) names. The rest keep old values.
  template <class RowAt>
  COVEY_INLINE void gather(const Matrix& matrix, int count, RowAt row_at) {
    static_assert(std::is_same_v<T, double>);
    int lane = 0;
    const bool whole_rows = matrix.type == Matrix::Type::kFloat64 && matrix.column_step == 1;
    if (whole_rows && columns_ >= 4) {
      for (; lane + 4 <= count; lane += 4) {
        const T* rows[4];
        for (int r = 0; r < 4; ++r)
          rows[r] = static_cast<const T*>(matrix.data) + row_at(lane + r) * matrix.row_step;
        set_four(lane, rows);
      }
    }
    T* __restrict const to = values_.data();
    for (int at = 0; matrix.convert && at < count; ++at) {
      matrix.with_converted(row_at(at), 0, columns_,
                            [&](const double* from, Index done, Index size) {
                              for (Index c = 0; c < size; ++c)
                                to[(done + c) * kRows + at] = from[c];
                            });
    }
    matrix.with_values([&](auto* values) {
      if (matrix.row_step == 1 && columns_ > 4) {  // stored column by column, as data frames are
        for (Index c = 0; c < columns_; ++c, values += matrix.column_step) {
          for (int at = 0; at < count; ++at) to[c * kRows + at] = values[row_at(at)];
        }
        return;
      }
      with_width(columns_, [&](auto width) {
        const Index row_step = matrix.row_step, column_step = matrix.column_step;
        for (int at = lane; at < count; ++at) {
          const auto* from = values + row_at(at) * row_step;
          for (Index c = 0; c < width; ++c) to[c * kRows + at] = from[c * column_step];
        }
      });
    });
    if (!matrix.row_scales) return;
    for (int at = 0; at < count; ++at) {
      const double scale = matrix.row_scales[row_at(at)];
      for (Index c = 0; c < columns_; ++c) to[c * kRows + at] *= scale;
    }
  }

  void gather_run(const Matrix& matrix, Index first, int count) {
    gather(matrix, count, [first](int lane) { return first + lane; });
  }

  void squared_norms(T* out) const {
    Vec<T> sums[kTileVectors] = {};
    for (Index c = 0; c < columns_; ++c) {
      COVEY_UNROLL
      for (int v = 0; v < kTileVectors; ++v) sums[v] = mul_add(vector(c, v), vector(c, v), sums[v]);
    }
    std::memcpy(out, sums, sizeof sums);
  }

  // Direct differences, summed in column order with no fused rounding: the distance that decides.
  COVEY_INLINE void squared_distances(const T* point, Vec<T> (&sums)[kTileVectors]) const {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) sums[v] = Vec<T>{};
    for (Index c = 0; c < columns_; ++c) {
      const Vec<T> value = splat(point[c]);
      COVEY_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        const Vec<T> difference = vector(c, v) - value;
        sums[v] += difference * difference;
      }
    }
  }

  // For each j below `count`, calls finish(j, sums), where sums[v] is start(j, v) plus the dot
  // products of point_at(j) with the rows of vector v, over the first `width` columns.
  template <class PointAt, class Start, class Finish>
  COVEY_INLINE void products(Index width, Index count, PointAt point_at, Start start,
                             Finish finish) const {
    auto step = [](Vec<T> sums, Vec<T> rows, const T* value)
                    COVEY_INLINE_LAMBDA { return mul_add(rows, splat(*value), sums); };
    products<4>(width, count, point_at, start, step, finish);
  }

  // The same, for `Points` at a time, where step(sums, rows, value) adds one column's products.
  template <int Points, class PointAt, class Start, class Step, class Finish>
  COVEY_INLINE void products(Index width, Index count, PointAt point_at, Start start, Step step,
                             Finish finish) const {
    Index j = 0;
    for (; j + Points <= count; j += Points)
      product_group<Points>(width, j, point_at, start, step, finish);
    if (Points > 2 && j + 2 <= count)
      product_group<2>(width, j, point_at, start, step, finish), j += 2;
    if (j < count) product_group<1>(width, j, point_at, start, step, finish);
  }

 private:
  template <int Points, class PointAt, class Start, class Step, class Finish>
  COVEY_INLINE void product_group(Index width, Index first, PointAt& point_at, Start& start,
                                  Step& step, Finish& finish) const {
    decltype(start(first, 0)) sums[Points][kTileVectors];
    const T* points[Points];
    COVEY_UNROLL
    for (int p = 0; p < Points; ++p) {
      points[p] = point_at(first + p);
      COVEY_UNROLL
      for (int v = 0; v < kTileVectors; ++v) sums[p][v] = start(first + p, v);
    }
    const T* from = values_.data();
    Index c = 0;
    do {
      const Vec<T> rows[kTileVectors] = {load(from), load(from + kLanes<T>),
                                         load(from + 2 * kLanes<T>)};
      COVEY_UNROLL
      for (int p = 0; p < Points; ++p) {
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v)
          sums[p][v] = step(sums[p][v], rows[v], points[p] + c);
      }
      from += kRows;
    } while (++c < width);
    COVEY_UNROLL
    for (int p = 0; p < Points; ++p) {
      COVEY_UNROLL
      for (int v = 0; v < kTileVectors; ++v) sums[p][v] = in_register(sums[p][v]);
    }
    COVEY_UNROLL
    for (int p = 0; p < Points; ++p) finish(first + p, sums[p]);
  }

  Index columns_;
  Buffer<T> values_;
};

// The two least values seen in each lane of a tile, and which point gave the least.
template <class T>
struct TwoLeast {
  alignas(64) T least[kTileRows<T>];
  alignas(64) T second[kTileRows<T>];
  alignas(64) SameSizeInt<T> point[kTileRows<T>];

  TwoLeast() {
    std::fill_n(least, kTileRows<T>, kInfinity<T>);
    std::fill_n(second, kTileRows<T>, kInfinity<T>);
    std::fill_n(point, kTileRows<T>, 0);
  }

  // Of equal values, the first one added wins.
  COVEY_INLINE void add(Index j, const Vec<T> (&values)[kTileVectors]) {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      const int at = v * kLanes<T>;
      const Vec<T> best = load(least + at);
      store(point + at, values[v] < best ? splat(SameSizeInt<T>(j)) : load(point + at));
      store(second + at, lesser(load(second + at), greater(best, values[v])));
      store(least + at, lesser(best, values[v]));
    }
  }
};

// Calls body(first, count) for each tile's worth of [begin, end).
template <class T, class Body>
COVEY_INLINE void for_each_tile(Index begin, Index end, Body body) {
  for (Index first = begin; first < end; first += kTileRows<T>)
    body(first, int(lesser<Index>(kTileRows<T>, end - first)));
}

}  // namespace covey
