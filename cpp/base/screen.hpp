// Cheap float32 lower bounds on the distances from rows to points, with a margin for every
// rounding.
//
// A screen shifts and scales the rows, which keeps float32 accurate and in range. Its bounds come
// from dot products, over all columns or over a sketch of each row. A sketch may hold coordinates
// on a few orthonormal axes, plus the length of what they leave out, which limits the rest by
// Cauchy-Schwarz. Its coordinates or columns may be rounded to bytes, with a slack for that.
#pragma once

#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/tile.hpp"

namespace covey {

constexpr float kRoundoff = 0x1p-24f;
constexpr float kRoundUp = 1 + 8 * kRoundoff, kRoundDown = 1 - 8 * kRoundoff;
constexpr float kUnderflow = 0x1p-100f;  // covers squares too small for float32
// Rows lie within 2^30 of the origin. Points are clamped to 2^50, which keeps lower bounds true;
// an upper bound holds only while it is under kTrusted.
constexpr float kClamp = 0x1p50f, kTrusted = 0x1p48f;

constexpr int kScreenRows = kTileRows<float>;
constexpr Index kFewPoints = 48;
// These first axes are never rounded: they may be so much wider that bytes would lose the others.
constexpr Index kFloatAxes = 2;

// A vector of columns in a screen's units.
COVEY_INLINE Floats shifted(const float* from, const float* origin, float scale) {
  return (load(from) - load(origin)) * scale;
}

COVEY_INLINE Floats shifted(const double* from, const double* origin, double scale) {
  Floats values;
  COVEY_UNROLL
  for (int lane = 0; lane < kLanes<float>; ++lane)
    values[lane] = float((from[lane] - origin[lane]) * scale);
  return values;
}

class Screen {
 public:
  // `origin` must be exact in float32 if the rows are that or uint8; `scale` is a power of two.
  Screen(const Matrix& matrix, const double* origin, double scale);
  // For rows of doubles: the first is the origin, and the scale suits the rest.
  static Screen around(const Matrix& matrix);

  // From now on, bounds use these `count` orthonormal axes, or else all columns, and maybe bytes.
  void sketch(const double* axes, Index count, bool in_bytes);

  const Matrix& matrix() const { return matrix_; }
  double scale() const { return scale_; }
  double origin(Index column) const { return origin_[column]; }
  bool is_sketched() const { return bool(sketches_); }
  // The floats that stand for a row in a bound.
  Index width() const { return width_; }
  // The floats of a placed row: whole vectors, with zeros after the last column.
  Index placed_length() const { return round_up(matrix_.columns, kLanes<float>); }
  // Whether rows are so long, and points so few, that turning rows into a tile would not pay.
  bool suits_row_order(Index points) const {
    const Index columns = matrix_.columns;
    const bool is_one_sweep = points <= 2 && columns % 16 == 0 && matrix_.is_plain();
    return !is_sketched() && points <= kFewPoints && (columns >= 24 + 8 * points || is_one_sweep);
  }
  // Without a sketch, a squared distance is within twice this share of the two squared norms above
  // its bound.
  float margin() const { return margin_; }

  void read(Index row, float* out) const;
  // Reads row ids[i] into the i-th placed row of `out`, for each bit i of `lanes`.
  void read(const RowId* ids, std::uint64_t lanes, float* out) const;
  void place(const double* point, float* out) const;

 private:
  friend class ScreenTile;
  friend class ScreenPoints;

  void read(Index row, Index first, Index count, float* out) const;
  void read_converted(Index row, Index first, Index count, float* out) const;
  void write_sketches(const Tile<float>& tile, int count, float* out) const;
  void write_bytes(const Tile<float>& values, Index first, Tile<float>& sketch) const;

  Matrix matrix_;
  double scale_;
  Buffer<double> origin_;
  Buffer<float> float_origin_;
  float margin_;
  Index width_, axis_count_ = 0, words_ = 0;
  Buffer<float> axes_;
  // Per row: any words of bytes, with their unit and slack; any coordinates that stay floats, with
  // the length left out; the squared norm.
  Buffer<float> sketches_;
};

// Centres or candidates, prepared for a screen.
class ScreenPoints {
 public:
  ScreenPoints(const Screen& screen, Index count);

  // The screen's own rows, in this order. They serve for bounds only: `placed` is empty.
  ScreenPoints(const Screen& screen, const RowId* order);

  // Takes the listed points from `points`, which has a row for each of count().
  void set(const double* points, const std::vector<Label>& which);

  Index count() const { return count_; }
  const float* placed(Index j) const { return &placed_[j * placed_length_]; }
  const float* factors(Index j) const { return &factors_[j * width_]; }
  float norm(Index j) const { return norms_[j]; }
  float offset(Index j) const { return offsets_[j]; }

 private:
  friend class ScreenTile;

  void set_factors(Index j, const float* coordinates, float norm);

  const Screen& screen_;
  Index count_, columns_, placed_length_, width_;
  Buffer<float> placed_;   // shifted and scaled
  Buffer<float> factors_;  // -2 times the coordinates in the dot product
  Buffer<float> norms_, offsets_;
  Buffer<std::int32_t> byte_starts_;  // undo what raising a row's bytes adds to a dot product
};

// A tile of rows under a screen. One per task.
class ScreenTile {
 public:
  struct Hit {
    Index point;
    std::uint64_t lanes;
  };

  explicit ScreenTile(const Screen& screen);

  // `available` ids can be read; the first tile's worth is loaded and the next is prefetched.
  void load_rows(const RowId* ids, Index available);
  void load_points(const ScreenPoints& points, Index first, int count);

  // The next `find_within` also fetches up to a tile of rows, which hides the wait for them.
  void fetch_meanwhile(std::span<const RowId> ids);

  const float* column(Index c) const { return tile_.column(c); }
  float norm(int lane) const { return norms_[lane]; }
  // What a bound from `bounds` or `two_least` still lacks.
  float offset(int lane) const { return norms_[lane] * (1 - margin_) - slacks_[lane] - kUnderflow; }
  // The screen's margin, or less after `bound_in_row_order`.
  float margin() const { return margin_; }

  template <class Finish>
  COVEY_INLINE void bounds(const ScreenPoints& points, Finish finish) const {
    products(
        points, points.count(), [](Index j) { return j; },
        [&](Index j, int) { return splat(points.offset(j)); }, finish);
  }

  TwoLeast<float> two_least(const ScreenPoints& points, std::span<const Label> which) const;

  // In place of `load_rows` and `bounds`, where the screen suits it. `sums` is points x
  // kScreenRows.
  void bound_in_row_order(const RowId* ids, Index available, const ScreenPoints& points,
                          float* sums);

  // Lists the pairs whose squared distance may be within limits[lane], and returns their number.
  // If wanted, beyond[lane] becomes a lower bound on the squared distance to every listed point
  // that is no hit.
  Index find_within(const ScreenPoints& points, std::span<const Label> which, const float* limits,
                    Hit* hits, float* beyond);
  // The same, where the limit for the i-th listed point is limits[lane] + slopes[lane] * spans[i].
  // Spans are above 0 and at most 1.
  Index find_within(const ScreenPoints& points, std::span<const Label> which, const float* limits,
                    const float* slopes, const float* spans, Hit* hits);

 private:
  friend class Screen;

  static constexpr Index kStretch = 128;

  // As Tile::products, where the i-th point is point_at(i).
  template <class PointAt, class Start, class Finish>
  COVEY_INLINE void products(const ScreenPoints& points, Index count, PointAt point_at, Start start,
                             Finish finish) const {
    const float* const factors = points.factors(0);
    const Index width = screen_.width(), words = screen_.words_;
    auto factors_at = [=](Index i) { return factors + point_at(i) * width; };
    if (!words) return tile_.products(width, count, factors_at, start, finish);
    const std::int32_t* const byte_starts = points.byte_starts_.data();
    const float* const units = tile_.column(words);
    const bool has_axes = screen_.axis_count_ > 0;
    tile_.products<kBytePoints>(
        words, count, factors_at, [=](Index i, int) { return splat(byte_starts[point_at(i)]); },
        [](Words sums, Floats rows, const float* word) COVEY_INLINE_LAMBDA {
          std::int32_t four;
          std::memcpy(&four, word, sizeof four);
          return add_byte_products(sums, Words(rows), four);
        },
        [&](Index i, const Words(&whole)[kTileVectors]) COVEY_INLINE_LAMBDA {
          Floats sums[kTileVectors];
          COVEY_UNROLL
          for (int v = 0; v < kTileVectors; ++v) {
            sums[v] = mul_add(__builtin_convertvector(whole[v], Floats),
                              load(units + v * kLanes<float>) * factors_at(i)[words], start(i, v));
          }
          if (has_axes) {
            COVEY_UNROLL
            for (Index c = 2; c < kFloatAxes + 3; ++c) {
              const Floats factor = splat(factors_at(i)[words + c]);
              COVEY_UNROLL
              for (int v = 0; v < kTileVectors; ++v)
                sums[v] =
                    mul_add(load(units + c * kScreenRows + v * kLanes<float>), factor, sums[v]);
            }
          }
          finish(i, sums);
        });
  }

  template <class Extra>
  Index find_hits(const ScreenPoints& points, std::span<const Label> which, const float* limits,
                  Extra extra, Hit* hits, float* beyond);
  float widening() const { return 1 + 2 * (screen_.width() + 8) * kRoundoff; }
  Index prepared_columns();
  void load_narrow(const RowId* ids, int ahead);
  void load_plain(const RowId* ids, int ahead);

  const Screen& screen_;
  Tile<float> tile_;
  float margin_;
  Buffer<float> rows_;
  alignas(64) float norms_[kScreenRows] = {}, slacks_[kScreenRows] = {};
  int count_ = 0;
  Buffer<const char*> wanted_lines_;
  Index wanted_count_ = 0;
};

std::vector<Label> all_of(Index count);

}  // namespace covey
