// Passes over a picture's pixels, and over its distinct colours. A colour is three bytes.
#pragma once

#include "base/buffer.hpp"

namespace covey {

struct Pixels {
  const std::uint8_t* rgb;
  const std::uint8_t* alpha;  // or null; a pixel with alpha 0 has no colour
  Index count;
};

struct ColourHistogram {
  Buffer<std::uint8_t> colours;
  Buffer<double> counts;
  // Colours come grouped by cell, a cube of 8 levels a side. Each cell's first colour:
  Buffer<std::int64_t> cell_starts;
};

ColourHistogram count_colours(Pixels pixels);

// Gives each pixel the value of its colour, which must be listed, or `absent` if it has none.
void paint(Pixels pixels, const std::uint8_t* colours, const Label* values, Index count,
           Label absent, Label* out);

// `linear` has the light of each of the 256 levels, and `mix` takes those to XYZ over the white's.
void lab_from_rgb(const std::uint8_t* colours, Index count, const double* linear, const double* mix,
                  double* lab);

}  // namespace covey
