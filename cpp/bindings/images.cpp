#include "bindings/arrays.hpp"
#include "images/colours.hpp"
#include "images/gradients.hpp"

namespace covey {
namespace {

using Colours = In<std::uint8_t, 2>;
using Alpha = std::optional<In<std::uint8_t>>;

Pixels pixels_of(const Colours& rgb, const Alpha& alpha) {
  const Index count = rgb.shape(0);
  require(count <= std::numeric_limits<Label>::max(), "there are too many pixels");
  return {shaped(rgb, count, 3), alpha ? shaped(*alpha, count) : nullptr, count};
}

}  // namespace

void bind_images(nb::module_& module) {
  module.def(
      "count_colours",
      [](Colours rgb, Alpha alpha) {
        auto [colours, counts, cell_starts] =
            without_gil([&] { return count_colours(pixels_of(rgb, alpha)); });
        const Index size = counts.size(), cells = cell_starts.size();
        return std::tuple(array_of(std::move(colours), size, 3), array_of(std::move(counts), size),
                          array_of(std::move(cell_starts), cells));
      },
      "rgb"_a, "alpha"_a.none());

  module.def(
      "paint",
      [](Colours rgb, Alpha alpha, Colours colours, In<Label> values, Label absent) {
        auto out = new_array<Label>(rgb.shape(0));
        without_gil([&] {
          paint(pixels_of(rgb, alpha), shaped(colours, values.size(), 3), values.data(),
                values.size(), absent, out.data());
        });
        return out;
      },
      "rgb"_a, "alpha"_a.none(), "colours"_a, "values"_a, "absent"_a);

  module.def("lab_from_rgb", [](Colours rgb, In<double> linear, In<double, 2> mix) {
    const Index count = rgb.shape(0);
    auto lab = new_array<double>(count, 3);
    without_gil([&] {
      lab_from_rgb(shaped(rgb, count, 3), count, shaped(linear, 256), shaped(mix, 3, 3),
                   lab.data());
    });
    return lab;
  });

  module.def("pool_gradients", [](In<float, 3> values, In<double, 3> warps, In<float, 3> sides,
                                  In<float, 2> pooling) {
    const Greys images{values.data(), Index(values.shape(0)), Index(values.shape(1)),
                       Index(values.shape(2))};
    require(images.height > 1 && images.width > 1 && images.height * images.width < (1 << 24),
            "the images are too small or too large");
    const Index directions = sides.shape(0), cells = pooling.shape(0);
    auto out = new_array<float>(images.count, directions * cells * cells);
    without_gil([&] {
      pool_gradients(images, shaped(warps, images.count, 2, 3), shaped(sides, directions, 2, 2),
                     directions, shaped(pooling, cells, kCanvas), cells, out.data());
    });
    return out;
  });
}

}  // namespace covey
