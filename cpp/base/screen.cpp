#include "base/screen.hpp"

#include <numeric>

#include "base/passes.hpp"
#include "base/pool.hpp"

namespace covey {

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

void Screen::read(Index row, Index first, Index count, float* __restrict out) const {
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

void Screen::place(const double* point, float* __restrict out) const {
  const double scale = scale_, *origin = origin_.data();
  for (Index c = 0, columns = matrix_.columns; c < columns; ++c) {
    out[c] =
        float(lesser(greater((point[c] - origin[c]) * scale, -double(kClamp)), double(kClamp)));
  }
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

}  // namespace covey
