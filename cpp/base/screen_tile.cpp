// Loads a tile of rows under a screen, and bounds their distances to points.
#include "base/screen.hpp"

namespace covey {
namespace {

// Fills a tile from rows that lie `step` apart in `values`, while fetching the `ahead` rows listed
// after them. narrow(four, c) makes floats of a row's values, and place(column, c) has a last say.
template <class T, class Narrow, class Place>
COVEY_INLINE void fill_tile(Tile<float>& tile, const T* values, Index step, const RowId* ids,
                            int ahead, Narrow narrow, Place place) {
  constexpr int kWide = kLanes<float>;
  constexpr Index kLine = 64 / sizeof(T);
  const Index columns = tile.columns();
  // The processor itself fetches short rows that follow one another.
  if (ahead && step <= 2 * kLine && ids[kScreenRows] - ids[0] == kScreenRows) ahead = 0;
  for (int first = 0; first < kScreenRows; first += kWide) {
    const T *rows[kWide], *soon[kWide];
    const bool fetches = first < ahead;
    for (int lane = 0; lane < kWide; ++lane) rows[lane] = values + ids[first + lane] * step;
    for (int lane = 0; fetches && lane < kWide; ++lane) {
      soon[lane] = values + ids[kScreenRows + lesser(first + lane, ahead - 1)] * step;
      __builtin_prefetch(soon[lane] + columns - 1, 0, 2);
    }
    float* const to = tile.column(0) + first;
    for (Index next = 0; next < columns; next += 4) {
      if (fetches && next % kLine == 0) {
        COVEY_UNROLL
        for (int lane = 0; lane < kWide; ++lane) __builtin_prefetch(soon[lane] + next, 0, 2);
      }
      const Index c = lesser(next, columns - 4);
      Floats four[4];
      read_columns(
          [&](int lane) COVEY_INLINE_LAMBDA { return narrow(load_four(rows[lane] + c), c); }, four);
      COVEY_UNROLL
      for (int i = 0; i < 4; ++i) store(to + (c + i) * kScreenRows, place(four[i], c + i));
    }
  }
}

constexpr auto kAsItIs = [](auto values, Index) COVEY_INLINE_LAMBDA { return values; };

}  // namespace

ScreenTile::ScreenTile(const Screen& screen)
    : screen_(screen), tile_(0), margin_(screen.margin()) {}

// Made on first use: many tasks have no row to look at, or take them in row order.
Index ScreenTile::prepared_columns() {
  margin_ = screen_.margin();
  if (tile_.columns() == 0) tile_ = Tile<float>(screen_.width() + screen_.is_sketched());
  return tile_.columns();
}

void ScreenTile::load_narrow(const RowId* ids, int ahead) {
  const Matrix& matrix = screen_.matrix_;
  const Index row_step = matrix.row_step;
  matrix.with_values([&](auto* values) {
    using Work = std::conditional_t<sizeof *values == 8, double, float>;
    using Narrowed = typename VectorOf<float, kLanes<Work>>::type;
    const Work scale = Work(screen_.scale_);
    if (ahead && ids[kScreenRows] - ids[0] > 2 * kScreenRows) {
      for (int i = 0; i < ahead; ++i) __builtin_prefetch(values + ids[kScreenRows + i] * row_step);
    }
    for (int first = 0; first < kScreenRows; first += kLanes<Work>) {
      Index starts[kLanes<Work>];
      COVEY_UNROLL
      for (int lane = 0; lane < kLanes<Work>; ++lane) starts[lane] = ids[first + lane] * row_step;
      for (Index c = 0; c < matrix.columns; ++c) {
        const auto* const column = values + c * matrix.column_step;
        const Vec<Work> raw =
            vector_of([&](int lane) COVEY_INLINE_LAMBDA { return Work(column[starts[lane]]); });
        const Narrowed placed =
            __builtin_convertvector((raw - Work(screen_.origin_[c])) * scale, Narrowed);
        std::memcpy(tile_.column(c) + first, &placed, sizeof placed);
      }
    }
  });
}

// Doubles are placed before they lose their last bits; floats, a whole column at a time.
void ScreenTile::load_plain(const RowId* ids, int ahead) {
  const Matrix& matrix = screen_.matrix_;
  if (matrix.type == Matrix::Type::kFloat64) {
    auto narrow = [origin = screen_.origin_.data(), scale = screen_.scale_](
                      Four<double> four, Index c) COVEY_INLINE_LAMBDA {
      return __builtin_convertvector((four - load_four(origin + c)) * scale, Four<float>);
    };
    fill_tile(tile_, static_cast<const double*>(matrix.data), matrix.row_step, ids, ahead, narrow,
              kAsItIs);
  } else {
    auto place = [origin = screen_.float_origin_.data(), scale = float(screen_.scale_)](
                     Floats column, Index c)
                     COVEY_INLINE_LAMBDA { return (column - origin[c]) * scale; };
    fill_tile(tile_, static_cast<const float*>(matrix.data), matrix.row_step, ids, ahead, kAsItIs,
              place);
  }
}

void ScreenTile::load_rows(const RowId* ids, Index available) {
  const Matrix& matrix = screen_.matrix_;
  const Index columns = prepared_columns();
  count_ = int(lesser<Index>(available, kScreenRows));
  const int ahead = int(lesser<Index>(available - count_, kScreenRows));
  RowId padded[kScreenRows];
  if (count_ < kScreenRows) {
    for (int lane = 0; lane < kScreenRows; ++lane) padded[lane] = ids[lesser(lane, count_ - 1)];
    ids = padded;
  }
  if (screen_.is_sketched()) {
    fill_tile(tile_, screen_.sketches_.data(), columns, ids, ahead, kAsItIs, kAsItIs);
    std::copy_n(tile_.column(columns - 1), kScreenRows, norms_);
    if (screen_.words_) std::copy_n(tile_.column(screen_.words_ + 1), kScreenRows, slacks_);
    return;
  }
  if (columns >= 4 && matrix.is_plain()) {
    load_plain(ids, ahead);
  } else if (columns > kNarrow) {
    // A stretch of columns at a time, so that the part of the tile being filled stays in cache.
    for (Index first = 0, count; first < columns; first += count) {
      count = columns - first <= kStretch + 16 ? columns - first : kStretch;
      alignas(64) float rows[4][kStretch + 16];
      const float* const four[4] = {rows[0], rows[1], rows[2], rows[3]};
      for (int lane = 0; lane < count_; lane += 4) {
        for (int r = 0; r < 4; ++r) {
          if (lane + r < ahead) matrix.prefetch(ids[kScreenRows + lane + r], first, count);
          screen_.read(ids[lane + r], first, count, rows[r]);
        }
        tile_.set_four(lane, four, first, count);
      }
    }
  } else if (matrix.row_scales || matrix.convert) {
    for (int lane = 0; lane < count_; ++lane) {
      float row[kNarrow];
      screen_.read(ids[lane], row);
      for (Index c = 0; c < columns; ++c) tile_.column(c)[lane] = row[c];
    }
  } else {
    load_narrow(ids, ahead);
  }
  tile_.squared_norms(norms_);
}

void ScreenTile::fetch_meanwhile(std::span<const RowId> ids) {
  const Matrix& matrix = screen_.matrix_;
  const Index row_bytes =
      matrix.column_step == 1 ? lesser<Index>(matrix.columns * matrix.value_bytes, 8192) : 1;
  const Index sketch_bytes = screen_.is_sketched() ? (screen_.width() + 1) * sizeof(float) : 1;
  if (!wanted_lines_)
    wanted_lines_ = Buffer<const char*>(kScreenRows * ((row_bytes + sketch_bytes) / 64 + 4));
  const char** to = wanted_lines_.data();
  auto list = [&](const void* start, Index bytes) COVEY_INLINE_LAMBDA {
    const char* const from = static_cast<const char*>(start);
    for (Index at = 0; at < bytes; at += 64) *to++ = from + at;
    *to++ = from + bytes - 1;
  };
  if (screen_.is_sketched()) {
    for (RowId row : ids) list(&screen_.sketches_[row * (screen_.width() + 1)], sketch_bytes);
  }
  for (RowId row : ids) list(matrix.address(row, 0), row_bytes);
  wanted_count_ = to - wanted_lines_.data();
}

void ScreenTile::load_points(const ScreenPoints& points, Index first, int count) {
  prepared_columns();
  count_ = count;
  for (int lane = 0; lane < count; ++lane) {
    const float* const factors = points.factors(first + lane);
    const Index words = screen_.words_;
    for (Index c = 0; c < words; ++c) {
      typename VectorOf<std::uint8_t, 4>::type bytes;
      std::memcpy(&bytes, factors + c, sizeof bytes);
      bytes += std::uint8_t(kByteLevels);
      std::memcpy(tile_.column(c) + lane, &bytes, sizeof bytes);
    }
    for (Index c = words; c < screen_.width(); ++c) tile_.column(c)[lane] = -0.5f * factors[c];
    norms_[lane] = points.norm(first + lane);
    if (words) slacks_[lane] = tile_.column(words + 1)[lane];
  }
}

TwoLeast<float> ScreenTile::two_least(const ScreenPoints& points,
                                      std::span<const Label> which) const {
  TwoLeast<float> found;
  const Label* const listed = which.data();
  products(
      points, which.size(), [=](Index i) { return listed[i]; },
      [&](Index i, int) { return splat(points.offset(listed[i])); },
      [&](Index i, const Floats(&sums)[kTileVectors])
          COVEY_INLINE_LAMBDA { found.add(listed[i], sums); });
  return found;
}

// extra(i, v, start) adds to the start of the sums of the i-th listed point.
template <class Extra>
COVEY_INLINE Index ScreenTile::find_hits(const ScreenPoints& points, std::span<const Label> which,
                                         const float* limits, Extra extra, Hit* __restrict hits,
                                         float* beyond) {
  using Bits = Vec<std::uint32_t>;
  // Sums start at minus the limit, so that their sign says whether a pair is a hit.
  const float widen = widening();
  alignas(64) float starts[kScreenRows];
  for (int lane = 0; lane < kScreenRows; ++lane) {
    starts[lane] = lane < count_ ? offset(lane) - limits[lane] * widen : kInfinity<float>;
  }
  Bits least[kTileVectors];
  for (Bits& bits : least) bits = Bits(splat(kInfinity<float>));
  const Label* const listed = which.data();
  Index found = 0;
  // The waits for the next tile's rows are spread among the products.
  const char* const* line = wanted_lines_.data();
  const char* const* const last_line = line + std::exchange(wanted_count_, 0);
  const Index pace = lesser<Index>(divide_up(last_line - line, which.size() + 1), 32);
  products(
      points, which.size(), [=](Index i) { return listed[i]; },
      [&](Index i, int v) {
        return extra(i, v, splat(points.offset(listed[i])) + load(starts + v * kLanes<float>));
      },
      [&](Index i, const Floats(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
        for (auto end = lesser(line + pace, last_line); line < end; ++line)
          __builtin_prefetch(*line, 0, 2);
        const std::uint64_t lanes = sign_bits(sums);
        // As unsigned bits, negative floats come after all others.
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v) least[v] = lesser(least[v], Bits(sums[v]));
        hits[found] = {listed[i], lanes};
        found += lanes != 0;
      });
  if (!beyond) return found;
  alignas(64) float excess[kScreenRows];
  std::memcpy(excess, least, sizeof excess);
  for (int lane = 0; lane < count_; ++lane)
    beyond[lane] = (limits[lane] + excess[lane]) * kRoundDown;
  return found;
}

Index ScreenTile::find_within(const ScreenPoints& points, std::span<const Label> which,
                              const float* limits, Hit* hits, float* beyond) {
  return find_hits(
      points, which, limits, [](Index, int, Floats start) { return start; }, hits, beyond);
}

Index ScreenTile::find_within(const ScreenPoints& points, std::span<const Label> which,
                              const float* limits, const float* slopes, const float* spans,
                              Hit* hits) {
  const float widen = widening();
  auto sloped = [=](Index i, int v, Floats start) {
    return mul_add(load(slopes + v * kLanes<float>), splat(-widen * spans[i]), start);
  };
  return find_hits(points, which, limits, sloped, hits, nullptr);
}

}  // namespace covey
