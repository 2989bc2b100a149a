// Makes the sketches of a screen's rows and points.
#include <numeric>

#include "base/pool.hpp"
#include "base/screen.hpp"

namespace covey {

// With x = x' + e and y = y' + f, x.y = x'.y' + e.y + x'.f. For any t > 0, 2 e.y is at most
// |e|^2 / t + t |y|^2, and likewise 2 x'.f. So each vector has a slack of its own, whatever it
// meets, and that is least when t is the share of a length that rounding usually takes.
void Screen::write_bytes(const Tile<float>& values, Index first, Tile<float>& sketch) const {
  constexpr float kUsualShare = 0.8f / kByteLevels, kWhole = 0x1.8p23f;
  const Index end = values.columns();
  Floats largest[kTileVectors], units[kTileVectors], per_unit[kTileVectors];
  Floats norms[kTileVectors] = {}, lost[kTileVectors] = {};
  for (Floats& size : largest) size = splat(0x1p-60f);
  for (Index c = first; c < end; ++c) {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v)
      largest[v] = greater(largest[v], greater(values.vector(c, v), -values.vector(c, v)));
  }
  for (int v = 0; v < kTileVectors; ++v)
    units[v] = largest[v] / float(kByteLevels), per_unit[v] = 1 / units[v];
  for (Index word = 0; word < words_; ++word) {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      Vec<std::uint32_t> bytes = {};
      COVEY_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Index c = first + 4 * word + i;
        const Floats value = c < end ? values.vector(c, v) : Floats{};
        // The last bits of this sum are the level, raised.
        const Floats raised = mul_add(value, per_unit[v], splat(kWhole + kByteLevels));
        const Floats error = value - (raised - (kWhole + kByteLevels)) * units[v];
        bytes |= (Vec<std::uint32_t>(raised) & 255) << 8 * i;
        norms[v] = mul_add(value, value, norms[v]), lost[v] = mul_add(error, error, lost[v]);
      }
      store(sketch.column(word) + v * kLanes<float>, Floats(bytes));
    }
  }
  std::memcpy(sketch.column(words_), units, sizeof units);
  for (int v = 0; v < kTileVectors; ++v) {
    for (int lane = 0; lane < kLanes<float>; ++lane) {
      const float length = std::sqrt(norms[v][lane]) + std::sqrt(lost[v][lane]);
      sketch.column(words_ + 1)[v * kLanes<float> + lane] =
          1.01f * (kUsualShare * length * length + lost[v][lane] / kUsualShare);
    }
  }
}

void Screen::write_sketches(const Tile<float>& tile, int count, float* out) const {
  const Index columns = matrix_.columns, stride = width_ + 1;
  Tile<float> sketch(stride), along(axis_count_);
  float* const norms = sketch.column(width_);
  tile.squared_norms(norms);
  if (axis_count_) {
    tile.products(
        columns, axis_count_, [&](Index a) { return &axes_[a * columns]; },
        [](Index, int) { return Floats{}; },
        [&](Index a, const Floats(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
          COVEY_UNROLL
          for (int v = 0; v < kTileVectors; ++v)
            store(along.column(a) + v * kLanes<float>, sums[v]);
        });
    const Index floats = words_ ? kFloatAxes : axis_count_;
    std::copy_n(along.column(0), floats * kScreenRows, sketch.column(width_ - 1 - floats));
    float* const left_out = sketch.column(width_ - 1);
    along.squared_norms(left_out);
    for (int lane = 0; lane < kScreenRows; ++lane) {
      const float square = greater(norms[lane] - left_out[lane], 0.0f) + margin_ * norms[lane];
      left_out[lane] = std::sqrt(square + kUnderflow) * kRoundUp;
    }
  }
  if (words_) axis_count_ ? write_bytes(along, kFloatAxes, sketch) : write_bytes(tile, 0, sketch);
  for (int lane = 0; lane < count; ++lane) {
    for (Index c = 0; c < stride; ++c) std::memcpy(out++, sketch.column(c) + lane, sizeof(float));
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
    ScreenTile rows(plain);
    std::vector<RowId> ids(end - begin);
    std::iota(ids.begin(), ids.end(), RowId(begin));
    for_each_tile<float>(begin, end, [&](Index first, int size) {
      rows.load_rows(&ids[first - begin], end - first);
      write_sketches(rows.tile_, size, &sketches_[first * (width_ + 1)]);
    });
  });
}

}  // namespace covey
