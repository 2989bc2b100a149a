#include "base/screen.hpp"

#include <bit>
#include <numeric>

#include "base/passes.hpp"
#include "base/pool.hpp"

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

// Fetches rows into the cache, a few lines at each of so many steps.
class RowFetcher {
 public:
  RowFetcher(const Matrix& matrix, std::span<const RowId> ids, Index steps)
      : matrix_(matrix),
        ids_(matrix.column_step == 1 ? ids : ids.first(0)),
        bytes_(matrix.columns * matrix.value_bytes),
        pace_(lesser<Index>(divide_up(ids_.size() * (bytes_ / 64 + 1), steps + 1), 32)) {}

  COVEY_INLINE void step() {
    for (Index line = 0; line < pace_; ++line, next_ += 64) {
      if (next_ >= end_) {
        if (ids_.empty()) return;
        const auto start = reinterpret_cast<std::uintptr_t>(matrix_.address(ids_[0], 0));
        next_ = start / 64 * 64, end_ = start + bytes_, ids_ = ids_.subspan(1);
      }
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    }
  }

 private:
  const Matrix& matrix_;
  std::span<const RowId> ids_;
  Index bytes_, pace_;
  std::uintptr_t next_ = 0, end_ = 0;
};

constexpr auto kAsItIs = [](auto values, Index) COVEY_INLINE_LAMBDA { return values; };

}  // namespace

std::vector<Label> all_of(Index count) {
  std::vector<Label> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Screen::Screen(const Matrix& matrix, const double* origin, double scale)
    : matrix_(matrix),
      scale_(scale),
      origin_(matrix.columns),
      float_origin_(matrix.columns),
      // A sum of d terms errs by d roundoffs: twice that for the dot product, once for the norm.
      margin_((3 * matrix.columns + 24) * kRoundoff),
      width_(matrix.columns) {
  for (Index c = 0; c < matrix.columns; ++c) {
    origin_[c] = origin[c];
    float_origin_[c] =
        matrix.type == Matrix::Type::kFloat64 || matrix.convert ? 0 : float(origin[c]);
  }
}

Screen Screen::around(const Matrix& matrix) {
  Buffer<double> origin(matrix.columns);
  matrix.read(0, origin.data());
  double reach = 0x1p-370;
  Buffer<double> low(matrix.columns), high(matrix.columns);
  column_ranges(matrix, low.data(), high.data());
  for (Index c = 0; c < matrix.columns; ++c) reach = greater(reach, high[c] - low[c]);
  return Screen(matrix, origin.data(), std::ldexp(1.0, 29 - std::ilogb(reach)));
}

void Screen::read_converted(Index row, Index first, Index count, float* out) const {
  const double row_scale = matrix_.row_scales ? matrix_.row_scales[row] : 1, scale = scale_;
  matrix_.with_converted(row, first, count, [&](const double* from, Index done, Index size) {
    const double* origin = &origin_[first + done];
    for (Index c = 0; c < size; ++c)
      out[done + c] = float((from[c] * row_scale - origin[c]) * scale);
  });
}

COVEY_INLINE void Screen::read(Index row, Index first, Index count, float* __restrict out) const {
  if (matrix_.convert) return read_converted(row, first, count, out);
  const Index step = matrix_.column_step;
  matrix_.with_values([&](auto* values) COVEY_INLINE_LAMBDA {
    const auto* from = values + row * matrix_.row_step + first * step;
    const double* origin = &origin_[first];
    if (step != 1 || matrix_.row_scales) {
      const double row_scale = matrix_.row_scales ? matrix_.row_scales[row] : 1, scale = scale_;
      for (Index c = 0; c < count; ++c)
        out[c] = float((from[c * step] * row_scale - origin[c]) * scale);
    } else if constexpr (sizeof *values == 8) {
      const double scale = scale_;
      for (Index c = 0; c < count; ++c) out[c] = float((from[c] - origin[c]) * scale);
    } else {
      const float scale = float(scale_), *shift = &float_origin_[first];
      for (Index c = 0; c < count; ++c) out[c] = (float(from[c]) - shift[c]) * scale;
    }
  });
}

void Screen::read(Index row, float* out) const { read(row, 0, matrix_.columns, out); }

void Screen::read(const RowId* ids, std::uint64_t lanes, float* out) const {
  const Index columns = matrix_.columns, length = placed_length();
  if (!matrix_.is_plain() || columns < kLanes<float>)
    return for_each_bit(lanes, [&](int lane) { read(ids[lane], out + lane * length); });
  auto read_all = [&]<class T>(const T* origin) {
    const T scale = T(scale_), *const values = static_cast<const T*>(matrix_.data);
    const Index step = matrix_.row_step, last = columns - kLanes<float>;
    for_each_bit(lanes, [&](int lane) COVEY_INLINE_LAMBDA {
      const T* const from = values + ids[lane] * step;
      float* const to = out + lane * length;
      for (Index c = 0; c < last; c += kLanes<float>)
        store(to + c, shifted(from + c, origin + c, scale));
      store(to + last, shifted(from + last, origin + last, scale));
    });
  };
  matrix_.type == Matrix::Type::kFloat64 ? read_all(origin_.data())
                                         : read_all(float_origin_.data());
}

void Screen::read_part(Index row, Index first, float* out) const {
  read(row, first, matrix_.columns - first, out);
}

void Screen::place(const double* point, float* __restrict out) const {
  const double scale = scale_, *origin = origin_.data();
  for (Index c = 0, columns = matrix_.columns; c < columns; ++c) {
    out[c] =
        float(lesser(greater((point[c] - origin[c]) * scale, -double(kClamp)), double(kClamp)));
  }
}

void Screen::write_sketches(const Tile<float>& tile, int count, float* out) const {
  const Index columns = matrix_.columns, stride = width_ + 1;
  const Index floats = words_ ? kFloatAxes : axis_count_;
  alignas(64) float norms[kScreenRows], along[kScreenRows], kept[kScreenRows] = {};
  Buffer<float> coordinates(count * axis_count_);
  tile.squared_norms(norms);
  tile.products(
      columns, axis_count_, [&](Index a) { return &axes_[a * columns]; },
      [](Index, int) { return Floats{}; },
      [&](Index a, const Floats(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v) store(along + v * kLanes<float>, sums[v]);
        for (int lane = 0; lane < kScreenRows; ++lane) kept[lane] += along[lane] * along[lane];
        for (int lane = 0; lane < count; ++lane) coordinates[lane * axis_count_ + a] = along[lane];
      });
  for (int lane = 0; lane < count; ++lane, out += stride) {
    const float* const own = &coordinates[lane * axis_count_];
    if (words_) write_bytes(own + floats, axis_count_ - floats, out);
    std::copy_n(own, floats, out + width_ - 1 - floats);
    const float left_out =
        greater(norms[lane] - kept[lane], 0.0f) + margin_ * norms[lane] + kUnderflow;
    out[width_ - 1] = std::sqrt(left_out) * kRoundUp;
    out[width_] = norms[lane];
  }
}

void Screen::sketch(const double* axes, Index count, bool in_bytes) {
  const Index columns = matrix_.columns;
  const Index floats = in_bytes ? lesser(count, kFloatAxes) : count;
  const Screen plain(matrix_, origin_.data(), scale_);
  axis_count_ = count;
  axes_ = Buffer<float>(count * columns);
  std::copy_n(axes, count * columns, axes_.data());
  words_ = in_bytes ? divide_up(count ? count - floats : columns, 4) : 0;
  width_ = (words_ ? words_ + 2 : 0) + (count ? floats + 1 : 0);
  // Each coordinate errs by d roundoffs of the row's length, so a sketch by sqrt(count) times that.
  if (count)
    margin_ = ((2 * std::sqrt(float(count)) + 1) * (columns + 4) + 3 * count + 24) * kRoundoff;
  sketches_ = Buffer<float>(matrix_.rows * (width_ + 1));
  parallel_blocks(matrix_.rows, columns * (count / 16.0 + 1) + 40, [&](Index begin, Index end) {
    if (!count) {
      Buffer<float> values(columns);
      for (Index row = begin; row < end; ++row) {
        read(row, values.data());
        write_bytes(values.data(), columns, &sketches_[row * (width_ + 1)]);
      }
      return;
    }
    ScreenTile rows(plain);
    std::vector<RowId> ids(end - begin);
    std::iota(ids.begin(), ids.end(), RowId(begin));
    for_each_tile<float>(begin, end, [&](Index first, int size) {
      rows.load_rows(&ids[first - begin], end - first);
      write_sketches(rows.tile_, size, &sketches_[first * (width_ + 1)]);
    });
  });
}

// With x = x' + e and y = y' + f, x.y = x'.y' + e.y + x'.f. For any t > 0, 2 e.y is at most
// |e|^2 / t + t |y|^2, and likewise 2 x'.f. So each vector has a slack of its own, whatever it
// meets, and that is least when t is the share of a length that rounding usually takes.
void Screen::write_bytes(const float* __restrict values, Index columns,
                         float* __restrict out) const {
  constexpr float kUsualShare = 0.8f / kByteLevels, kWhole = 0x1.8p23f;
  constexpr Index kRun = 256;
  std::int32_t largest = std::bit_cast<std::int32_t>(0x1p-60f);  // as bits, so that it vectorises
  for (Index c = 0; c < columns; ++c)
    largest = greater(largest, std::bit_cast<std::int32_t>(std::abs(values[c])));
  const float unit = std::bit_cast<float>(largest) / kByteLevels, per_unit = 1 / unit;
  auto* const bytes = reinterpret_cast<std::uint8_t*>(out);
  std::fill_n(bytes + 4 * (words_ - 1), 4, kByteLevels);
  float lost = 0;
  for (Index first = 0; first < columns; first += kRun) {
    const Index count = lesser(kRun, columns - first);
    alignas(64) float errors[kRun];
    for (Index c = 0; c < count; ++c) {
      const float level = values[first + c] * per_unit + kWhole - kWhole;
      bytes[first + c] = std::uint8_t(int(level) + kByteLevels);
      errors[c] = values[first + c] - level * unit;
    }
    lost += dot(errors, errors, count);
  }
  const float norm = dot(values, values, columns), length = std::sqrt(norm) + std::sqrt(lost);
  out[words_] = unit;
  out[words_ + 1] = 1.01f * (kUsualShare * length * length + lost / kUsualShare);
  out[width_] = norm;
}

ScreenPoints::ScreenPoints(const Screen& screen, Index count)
    : screen_(screen),
      count_(count),
      columns_(screen.matrix().columns),
      placed_length_(screen.placed_length()),
      width_(screen.width()),
      placed_(count * placed_length_, 0),
      factors_(count * width_ + kLanes<float>),
      norms_(count),
      offsets_(count),
      byte_starts_(screen.words_ ? count : 0) {
  std::fill_n(&factors_[count * width_], kLanes<float>, 0.0f);  // rows are read in whole vectors
}

ScreenPoints::ScreenPoints(const Screen& screen, const RowId* order)
    : screen_(screen),
      count_(screen.matrix().rows),
      columns_(screen.matrix().columns),
      placed_length_(screen.placed_length()),
      width_(screen.width()),
      factors_(count_ * width_),
      norms_(count_),
      offsets_(count_),
      byte_starts_(screen.words_ ? count_ : 0) {
  parallel_blocks(count_, width_ + 20, [&](Index begin, Index end) {
    Buffer<float> row(columns_);
    for (Index j = begin; j < end; ++j) {
      if (screen.is_sketched()) {
        const float* sketch = &screen.sketches_[order[j] * (width_ + 1)];
        set_factors(j, sketch, sketch[width_]);
      } else {
        screen.read(order[j], row.data());
        set_factors(j, row.data(), dot(row.data(), row.data(), columns_));
      }
    }
  });
}

void ScreenPoints::set_factors(Index j, const float* coordinates, float norm) {
  const Index words = screen_.words_, width = width_;
  float* __restrict const factors = &factors_[j * width];
  for (Index c = words; c < width; ++c) factors[c] = -2 * coordinates[c];
  norms_[j] = norm;
  offsets_[j] = norm * (1 - screen_.margin());
  if (!words) return;
  offsets_[j] -= coordinates[words + 1];
  std::int32_t total = 0;
  for (Index c = 0; c < 4 * words; ++c) {
    const int level = reinterpret_cast<const std::uint8_t*>(coordinates)[c] - kByteLevels;
    reinterpret_cast<std::uint8_t*>(factors)[c] = std::uint8_t(level);
    total += level;
  }
  byte_starts_[j] = -kByteLevels * total;
}

void ScreenPoints::set(const double* points, const std::vector<Label>& which) {
  const bool sketched = screen_.is_sketched();
  parallel_blocks(which.size(), columns_ * (sketched ? width_ / 16.0 + 2 : 1),
                  [&](Index begin, Index end) {
                    for (Index i = begin; i < end; ++i) {
                      const Index j = which[i];
                      screen_.place(points + j * columns_, &placed_[j * placed_length_]);
                      if (!sketched) set_factors(j, placed(j), dot(placed(j), placed(j), columns_));
                    }
                    if (!sketched) return;
                    Buffer<float> sketches(kScreenRows * (width_ + 1));
                    if (!screen_.axis_count_) {
                      for (Index i = begin; i < end; ++i) {
                        screen_.write_bytes(placed(which[i]), columns_, sketches.data());
                        set_factors(which[i], sketches.data(), sketches[width_]);
                      }
                      return;
                    }
                    Tile<float> tile(columns_);
                    for_each_tile<float>(begin, end, [&](Index first, int size) {
                      for (int lane = 0; lane < size; lane += 4) {
                        const float* four[4];
                        for (int r = 0; r < 4; ++r)
                          four[r] = placed(which[first + lesser(lane + r, size - 1)]);
                        tile.set_four(lane, four);
                      }
                      screen_.write_sketches(tile, size, sketches.data());
                      for (int lane = 0; lane < size; ++lane) {
                        const float* sketch = &sketches[lane * (width_ + 1)];
                        set_factors(which[first + lane], sketch, sketch[width_]);
                      }
                    });
                  });
}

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

TwoLeast<float> ScreenTile::two_least(const ScreenPoints& points) const {
  TwoLeast<float> found;
  bounds(points, [&](Index j, const Floats(&sums)[kTileVectors])
                     COVEY_INLINE_LAMBDA { found.add(j, sums); });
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
  RowFetcher fetcher(screen_.matrix_, std::exchange(wanted_, {}), which.size());
  products(
      points, which.size(), [=](Index i) { return listed[i]; },
      [&](Index i, int v) {
        return extra(i, v, splat(points.offset(listed[i])) + load(starts + v * kLanes<float>));
      },
      [&](Index i, const Floats(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
        fetcher.step();
        std::uint64_t lanes = 0;
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          lanes |= sign_bits(sums[v]) << (v * kLanes<float>);
          // As unsigned bits, negative floats come after all others.
          least[v] = lesser(least[v], Bits(sums[v]));
        }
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
