#include "base/duplicates.hpp"
#include "base/passes.hpp"
#include "base/pool.hpp"
#include "base/products.hpp"
#include "base/screen.hpp"
#include "bindings/arrays.hpp"

namespace covey {
namespace {

using Values = nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu>;
using PerRow = std::optional<In<double>>;

// With a `kind`, the values are the bits of numbers of that kind.
Matrix view(const Values& values, const PerRow& weights, const PerRow& row_scales,
            std::optional<char> kind, bool is_swapped) {
  const bool narrow = values.dtype() == nb::dtype<float>(),
             wide = values.dtype() == nb::dtype<double>();
  const Converter convert = kind ? converter_for(*kind, values.itemsize(), is_swapped) : nullptr;
  require(convert || narrow || wide || values.dtype() == nb::dtype<std::uint8_t>(),
          "rows must be float32, float64 or uint8, or have their kind named");
  const Index rows = values.shape(0), columns = values.shape(1);
  require(rows > 0 && rows <= std::numeric_limits<Label>::max() && columns > 0,
          "rows are empty or too many");
  return {values.data(),
          convert  ? Matrix::Type::kConverted
          : narrow ? Matrix::Type::kFloat32
          : wide   ? Matrix::Type::kFloat64
                   : Matrix::Type::kUint8,
          rows,
          columns,
          values.stride(0),
          columns == 1 ? 1 : values.stride(1),
          weights ? shaped(*weights, rows) : nullptr,
          row_scales ? shaped(*row_scales, rows) : nullptr,
          convert,
          Index(values.itemsize())};
}

template <class T>
void fill_distances(const Matrix& matrix, In<double, 2> points, InOut<T, 2> out, bool by_products) {
  const Index count = points.shape(0);
  all_distances(matrix, shaped(points, count, matrix.columns), count, by_products,
                shaped(out, matrix.rows, count));
}

template <class T, class Result>
bool fill_projected(const Matrix& matrix, In<double> origin, In<T, 2> axes,
                    std::optional<In<double>> offsets, InOut<Result, 2> out) {
  const Index count = axes.shape(0);
  return project(matrix, shaped(origin, matrix.columns), shaped(axes, count, matrix.columns), count,
                 offsets ? shaped(*offsets, count) : nullptr, shaped(out, matrix.rows, count));
}

template <class T>
void fill_centred(const Matrix& matrix, Index first, In<std::int64_t> columns, In<double> origin,
                  InOut<T, 2> out) {
  const Index count = out.shape(0), width = columns.size();
  auto is_column = [&](Index c) { return c >= 0 && c < matrix.columns; };
  require(first >= 0 && first + count <= matrix.rows &&
              std::all_of(columns.data(), columns.data() + width, is_column),
          "the block lies outside the rows");
  centre_block(matrix, first, count, columns.data(), width, shaped(origin, matrix.columns),
               shaped(out, count, width));
}

}  // namespace

void bind_rows(nb::module_& module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;

  nb::class_<Matrix>(module, "Matrix")
      .def(
          "__init__",
          [](Matrix* self, Values values, PerRow weights, PerRow row_scales,
             std::optional<char> kind, bool is_swapped) {
            new (self) Matrix(view(values, weights, row_scales, kind, is_swapped));
          },
          "values"_a.noconvert(), "weights"_a.noconvert() = nb::none(),
          "row_scales"_a.noconvert() = nb::none(), "kind"_a = nb::none(), "is_swapped"_a = false,
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("column_ranges",
           [](const Matrix& self) {
             auto low = new_array<double>(self.columns), high = new_array<double>(self.columns);
             without_gil([&] { column_ranges(self, low.data(), high.data()); });
             return std::tuple(low, high);
           })
      .def("column_sums",
           [](const Matrix& self, In<double> origin) {
             const Buffer<double> sums =
                 without_gil([&] { return column_sums(self, shaped(origin, self.columns)); });
             return copy_array(sums.data(), self.columns);
           })
      .def("centre", &fill_centred<float>, "first"_a, "columns"_a, "origin"_a, "out"_a.noconvert(),
           Released())
      .def("centre", &fill_centred<double>, "first"_a, "columns"_a, "origin"_a, "out"_a.noconvert(),
           Released())
      .def("distinct",
           [](const Matrix& self,
              Index most) -> std::optional<std::tuple<Out<RowId>, Out<RowId>, Out<double>>> {
             auto kinds = new_array<RowId>(self.rows);
             auto [firsts, weights] =
                 without_gil([&] { return find_distinct(self, most, kinds.data()); });
             const Index count = firsts.size();
             if (count == 0) return std::nullopt;
             return std::tuple(array_of(std::move(firsts), count), kinds,
                               array_of(std::move(weights), count));
           })
      .def("row_lengths",
           [](const Matrix& self) {
             auto lengths = new_array<double>(self.rows);
             without_gil([&] { row_lengths(self, lengths.data()); });
             return lengths;
           })
      .def("rows_along",
           [](const Matrix& self, In<double> origin, In<double> direction) {
             Buffer<RowId> order = without_gil([&] {
               return rows_along(self, shaped(origin, self.columns),
                                 shaped(direction, self.columns));
             });
             return array_of(std::move(order), self.rows);
           })
      .def("squares_to",
           [](const Matrix& self, Index first, In<double, 2> points, In<Label> labels) {
             const Index count = labels.size(), known = points.shape(0);
             require(first >= 0 && first + count <= self.rows, "the block lies outside the rows");
             require_below(labels, known);
             auto squares = new_array<double>(count);
             without_gil([&] {
               squares_to(self, first, count, shaped(points, known, self.columns), labels.data(),
                          squares.data());
             });
             return squares;
           })
      .def("two_nearest",
           [](const Matrix& self, In<double, 2> points) {
             const Index count = points.shape(0);
             auto labels = new_array<Label>(self.rows);
             auto least = new_array<double>(self.rows), second = new_array<double>(self.rows);
             without_gil([&] {
               two_nearest(self, shaped(points, count, self.columns), count, labels.data(),
                           least.data(), second.data());
             });
             return std::tuple(labels, least, second);
           })
      .def("distances", &fill_distances<float>, "points"_a, "out"_a.noconvert(),
           "by_products"_a = false, Released())
      .def("distances", &fill_distances<double>, "points"_a, "out"_a.noconvert(),
           "by_products"_a = false, Released())
      .def("project", &fill_projected<double, double>, "origin"_a, "axes"_a.noconvert(),
           "offsets"_a.none(), "out"_a.noconvert(), Released())
      .def("project", &fill_projected<float, float>, "origin"_a, "axes"_a.noconvert(),
           "offsets"_a.none(), "out"_a.noconvert(), Released())
      .def("project", &fill_projected<double, float>, "origin"_a, "axes"_a.noconvert(),
           "offsets"_a.none(), "out"_a.noconvert(), Released());

  // The longest side of a box, infinite if float64 cannot hold it, and the largest coordinate.
  module.def("box_sizes", [](In<double> low, In<double> high) {
    const double *lows = low.data(), *highs = shaped(high, low.size());
    double side = 0, largest = 0;
    for (std::size_t c = 0; c < low.size(); ++c) {
      side = greater(side, highs[c] - lows[c]);
      largest = greater(largest, greater(highs[c], -lows[c]));
    }
    return std::tuple(side, largest);
  });

  nb::class_<Screen>(module, "Screen")
      .def(
          "__init__",
          [](Screen* self, const Matrix& matrix, In<double> origin, double scale,
             std::optional<In<double, 2>> axes, bool in_bytes) {
            Screen screen(matrix, shaped(origin, matrix.columns), scale);
            const Index count = axes ? axes->shape(0) : 0;
            require(!axes || (count >= kFloatAxes + in_bytes && matrix.columns >= 4),
                    "a sketch needs two axes, three for bytes, and four columns");
            require(!in_bytes || (byte_speed() > 0 && matrix.columns >= 4 &&
                                  matrix.columns <= kMostByteColumns),
                    "these rows cannot be screened in bytes");
            const double* const given = axes ? shaped(*axes, count, matrix.columns) : nullptr;
            if (axes || in_bytes) without_gil([&] { screen.sketch(given, count, in_bytes); });
            new (self) Screen(std::move(screen));
          },
          "matrix"_a, "origin"_a, "scale"_a, "axes"_a = nb::none(), "in_bytes"_a = false,
          nb::keep_alive<1, 2>());
  module.attr("BYTE_SPEED") = byte_speed();
  module.attr("FLOAT_AXES") = kFloatAxes;
  module.attr("BYTE_LEVELS") = kByteLevels;
}

}  // namespace covey
