#include "images/colours.hpp"

#include <bit>

#include "base/grouping.hpp"

namespace covey {
namespace {

constexpr Index kCells = 1 << 15, kCellColours = 1 << 9;

// A colour's cell, and then its place in that.
COVEY_INLINE RowId code_of(const std::uint8_t* rgb) {
  const std::uint16_t cell = (rgb[0] >> 3) << 10 | (rgb[1] >> 3) << 5 | rgb[2] >> 3;
  const std::uint16_t place = (rgb[0] & 7) << 6 | (rgb[1] & 7) << 3 | (rgb[2] & 7);
  return RowId(cell) << 9 | place;
}

constexpr Index kRun = 512;

// Calls use(pixel, code) for those of a run that have a colour. The codes are made by vectors.
template <class Use>
COVEY_INLINE void for_each_code(Pixels pixels, Index run, Use use) {
  const Index first = run * kRun, size = lesser(kRun, pixels.count - first);
  RowId codes[kRun];
  for (Index i = 0; i < size; ++i) codes[i] = code_of(pixels.rgb + 3 * (first + i));
  for (Index i = 0; i < size; ++i) {
    if (!pixels.alpha || pixels.alpha[first + i]) use(first + i, codes[i]);
  }
}

// For x from 0.008 to about 1: a guess from the bits, then Halley's steps.
COVEY_INLINE double cube_root(double x) {
  double root = std::bit_cast<float>(std::bit_cast<std::int32_t>(float(x)) / 3 + 0x2a514067);
  for (int step = 0; step < 2; ++step) {
    const double cube = root * root * root;
    root *= (cube + 2 * x) / (2 * cube + x);
  }
  return root;
}

}  // namespace

ColourHistogram count_colours(Pixels pixels) {
  // A bar is the cells of like red and green. Each is counted by itself, in the nearest cache.
  constexpr Index kBarCells = 32, kBars = kCells / kBarCells,
                  kBarColours = kBarCells * kCellColours;
  const Groups<std::uint16_t> bars(
      divide_up(pixels.count, kRun), kBars, 4 * kRun, [=](Index run, auto put) {
        for_each_code(pixels, run,
                      [=](Index, RowId code) { put(code / kBarColours, code % kBarColours); });
      });
  struct Tally {
    Label place, count;
  };
  std::vector<std::vector<Tally>> found(kBars);
  parallel_for(kBars, 4.0 * pixels.count, [&](Index bar) {
    if (bars[bar].empty()) return;
    Buffer<Label> counts(kBarColours, 0);
    for (const std::uint16_t place : bars[bar]) ++counts[place];
    for (Label first = 0; first < kBarColours; first += kLanes<float>) {
      Floats negated;
      for (int lane = 0; lane < kLanes<float>; ++lane) negated[lane] = float(-counts[first + lane]);
      for_each_bit(sign_bits(negated),
                   [&](int bit) { found[bar].push_back({first + bit, counts[first + bit]}); });
    }
  });

  std::vector<Index> starts{0};
  for (const auto& tallies : found) starts.push_back(starts.back() + tallies.size());
  ColourHistogram histogram{
      Buffer<std::uint8_t>(3 * starts.back()), Buffer<double>(starts.back()), {}};
  std::uint8_t* const colours = histogram.colours.data();
  parallel_for(kBars, 8.0 * starts.back(), [&](Index bar) {
    for (Index at = starts[bar]; const auto [place, count] : found[bar]) {
      colours[3 * at] = (bar >> 5) << 3 | (place >> 6 & 7);
      colours[3 * at + 1] = (bar & 31) << 3 | (place >> 3 & 7);
      colours[3 * at + 2] = (place >> 9) << 3 | (place & 7);
      histogram.counts[at++] = count;
    }
  });
  histogram.cell_starts = where<std::int64_t>(starts.back(), [=](Index at) {
    return at == 0 || (code_of(colours + 3 * at) ^ code_of(colours + 3 * at - 3)) >= kCellColours;
  });
  return histogram;
}

void paint(Pixels pixels, const std::uint8_t* colours, const Label* values, Index count,
           Label absent, Label* out) {
  // A photo touches few cells, and only those have room in the table. The first is for the rest.
  Buffer<RowId> starts(kCells, 0);
  RowId size = kCellColours;
  for (Index i = 0; i < count; ++i) {
    RowId& start = starts[code_of(colours + 3 * i) / kCellColours];
    if (start == 0) start = std::exchange(size, size + kCellColours);
  }
  const Buffer<Label> table = filled<Label>(size, 0);
  auto entry = [starts = starts.data(), table = table.data()](RowId code) -> Label& {
    return table[starts[code / kCellColours] + code % kCellColours];
  };
  parallel_each(count, 6, [=](Index i) { entry(code_of(colours + 3 * i)) = values[i]; });
  parallel_each(divide_up(pixels.count, kRun), 4 * kRun, [=](Index run) {
    if (pixels.alpha)
      std::fill(out + run * kRun, out + lesser(pixels.count, (run + 1) * kRun), absent);
    for_each_code(pixels, run, [=](Index pixel, RowId code) { out[pixel] = entry(code); });
  });
}

void lab_from_rgb(const std::uint8_t* colours, Index count, const double* linear, const double* mix,
                  double* lab) {
  constexpr double kKnee = 6 / 29.0;
  constexpr Index kBatch = 512;
  parallel_blocks(count, kBatch, 40, [&](Index begin, Index end) {
    double light[3][kBatch], curved[3][kBatch];
    const Index size = end - begin;
    for (Index i = 0; i < size; ++i) {
      for (int c = 0; c < 3; ++c) light[c][i] = linear[colours[3 * (begin + i) + c]];
    }
    for (int c = 0; c < 3; ++c) {
      const double red = mix[3 * c], green = mix[3 * c + 1], blue = mix[3 * c + 2];
      for (Index i = 0; i < size; ++i) {
        const double x = red * light[0][i] + green * light[1][i] + blue * light[2][i];
        const double root = cube_root(x), line = x * (1 / (3 * kKnee * kKnee)) + 4 / 29.0;
        curved[c][i] = x > kKnee * kKnee * kKnee ? root : line;
      }
    }
    for (Index i = 0; i < size; ++i) {
      double* out = lab + 3 * (begin + i);
      out[0] = 116 * curved[1][i] - 16;
      out[1] = 500 * (curved[0][i] - curved[1][i]);
      out[2] = 200 * (curved[1][i] - curved[2][i]);
    }
  });
}

}  // namespace covey
