#include "images/colours.hpp"

#include <bit>

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr Index kCells = 1 << 15, kCellColours = 1 << 9;

COVEY_INLINE Index cell_of(const std::uint8_t* rgb) {
  return (rgb[0] >> 3) << 10 | (rgb[1] >> 3) << 5 | rgb[2] >> 3;
}

COVEY_INLINE Index place_in_cell(const std::uint8_t* rgb) {
  return (rgb[0] & 7) << 6 | (rgb[1] & 7) << 3 | (rgb[2] & 7);
}

// A number for every colour, zero at first. A photo touches few cells, and only those take memory.
class ColourTable {
 public:
  COVEY_INLINE Label& operator[](const std::uint8_t* rgb) {
    Label& start = starts_[cell_of(rgb)];
    if (start == 0) [[unlikely]] {
      start = Label(++used_ * kCellColours);
      std::fill_n(&values_[start], kCellColours, 0);
    }
    return values_[start + place_in_cell(rgb)];
  }

  COVEY_INLINE Label at(const std::uint8_t* rgb) const {
    return values_[starts_[cell_of(rgb)] + place_in_cell(rgb)];
  }

  const Label* cell(Index cell) const { return starts_[cell] ? &values_[starts_[cell]] : nullptr; }

 private:
  Buffer<Label> starts_{kCells, 0}, values_{(kCells + 1) * kCellColours};
  Index used_ = 0;
};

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
  const Index parts = std::clamp<Index>(pixels.count >> 19, 1, std::min(thread_count(), 4));
  std::vector<ColourTable> tables(parts);
  parallel_for(parts, 8.0 * pixels.count, [&](Index part) {
    ColourTable& table = tables[part];
    const Index end = pixels.count * (part + 1) / parts;
    for (Index i = pixels.count * part / parts; i < end; ++i) {
      if (!pixels.alpha || pixels.alpha[i]) ++table[pixels.rgb + 3 * i];
    }
  });

  ColourHistogram histogram;
  for (Index cell = 0; cell < kCells; ++cell) {
    Label totals[kCellColours];
    bool is_used = false;
    for (const ColourTable& table : tables) {
      const Label* counts = table.cell(cell);
      if (!counts) continue;
      for (Index i = 0; i < kCellColours; ++i) totals[i] = (is_used ? totals[i] : 0) + counts[i];
      is_used = true;
    }
    if (!is_used) continue;
    std::uint16_t places[kCellColours];
    Index found = 0;
    for (Index i = 0; i < kCellColours; ++i) places[found] = i, found += totals[i] != 0;
    const Index first = histogram.counts.size();
    histogram.cell_starts.push_back(first);
    histogram.counts.resize(first + found);
    histogram.colours.resize(3 * (first + found));
    for (Index i = 0; i < found; ++i) {
      std::uint8_t* rgb = &histogram.colours[3 * (first + i)];
      rgb[0] = (cell >> 10) << 3 | places[i] >> 6;
      rgb[1] = (cell >> 5 & 31) << 3 | (places[i] >> 3 & 7);
      rgb[2] = (cell & 31) << 3 | (places[i] & 7);
      histogram.counts[first + i] = totals[places[i]];
    }
  }
  return histogram;
}

void paint(Pixels pixels, const std::uint8_t* colours, const Label* values, Index count,
           Label absent, Label* out) {
  ColourTable table;
  for (Index i = 0; i < count; ++i) table[colours + 3 * i] = values[i];
  parallel_blocks(pixels.count, 1 << 19, 4, [&](Index begin, Index end) {
    const auto [rgb, alpha, _] = pixels;
    for (Index i = begin; i < end; ++i)
      out[i] = !alpha || alpha[i] ? table.at(rgb + 3 * i) : absent;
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
