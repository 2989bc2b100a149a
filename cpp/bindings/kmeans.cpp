#include "bindings/arrays.hpp"
#include "kmeans/reshape.hpp"
#include "kmeans/seeder.hpp"
#include "kmeans/sparse.hpp"

namespace covey {
namespace {

void bind_assigner(nb::module_& module) {
  nb::class_<Assigner>(module, "Assigner")
      .def(
          "__init__",
          [](Assigner* self, const Screen& screen, Index clusters, InOut<Label> labels,
             bool keep_bounds, bool keep_sums, bool keep_lower_bounds,
             std::optional<Index> line_column) {
            const Index columns = screen.matrix().columns;
            require(!line_column || (*line_column >= 0 && *line_column < columns &&
                                     columns <= kNarrow && !screen.is_sketched()),
                    "a line needs one of very few columns, and no sketch");
            require(clusters > 0, "there must be a cluster");
            new (self) Assigner(screen, clusters, shaped(labels, screen.matrix().rows), keep_bounds,
                                keep_sums, keep_lower_bounds, line_column);
          },
          "screen"_a, "clusters"_a, "labels"_a.noconvert(), "keep_bounds"_a, "keep_sums"_a,
          "keep_lower_bounds"_a = true, "line_column"_a = nb::none(), nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 4>())
      .def("assign",
           [](Assigner& self, In<double, 2> centres) {
             without_gil(
                 [&] { self.assign(shaped(centres, self.clusters(), self.matrix().columns)); });
           })
      .def("totals",
           [](Assigner& self) {
             const RunningSums& running_sums = self.running_sums();
             const Index clusters = self.clusters(), columns = self.matrix().columns;
             auto means = new_array<double>(clusters, columns);
             const double inertia = without_gil([&] { return self.summarise(means.data()); });
             return std::tuple(copy_array(running_sums.weights.data(), clusters), means,
                               copy_array(running_sums.scatters.data(), clusters), inertia);
           })
      .def("profile",
           [](const Assigner& self, In<std::uint8_t> chosen, In<double, 2> means,
              In<double, 2> axes, In<double> spans) {
             const Index clusters = self.clusters(), columns = self.matrix().columns;
             auto pulls = new_array<double>(clusters, columns),
                  profiles = new_array<double>(clusters, kProfileBins, 2);
             without_gil([&] {
               profile_clusters(self, shaped(chosen, clusters), shaped(means, clusters, columns),
                                shaped(axes, clusters, columns), shaped(spans, clusters),
                                pulls.data(), profiles.data());
             });
             return std::tuple(pulls, profiles);
           })
      .def("farthest_rows", [](const Assigner& self, In<std::uint8_t> chosen) {
        auto points = new_array<double>(self.clusters(), self.matrix().columns),
             squares = new_array<double>(self.clusters());
        without_gil([&] {
          farthest_rows(self, shaped(chosen, self.clusters()), points.data(), squares.data());
        });
        return std::tuple(points, squares);
      });
}

void bind_seeder(nb::module_& module) {
  nb::class_<Seeder>(module, "Seeder")
      .def(
          "__init__",
          [](Seeder* self, const Screen& screen, std::optional<In<RowId>> order) {
            without_gil([&] {
              new (self) Seeder(screen, order ? shaped(*order, screen.matrix().rows) : nullptr);
            });
          },
          "screen"_a, "order"_a.noconvert().none(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("draw",
           [](const Seeder& self, In<double> fractions) -> std::optional<Out<double>> {
             const Matrix& matrix = self.matrix();
             const auto rows =
                 without_gil([&] { return self.draw(fractions.data(), fractions.size()); });
             if (rows.empty()) return std::nullopt;
             auto points = new_array<double>(rows.size(), matrix.columns);
             for (std::size_t i = 0; i < rows.size(); ++i)
               matrix.read(rows[i], points.data() + i * matrix.columns);
             return points;
           })
      .def("choose",
           [](const Seeder& self, In<double, 2> candidates, In<double> fractions, Index most) {
             const Index count = candidates.shape(0);
             const auto chosen = without_gil([&] {
               return self.choose(shaped(candidates, count, self.matrix().columns), count,
                                  self.draw(fractions.data(), fractions.size()), most);
             });
             return copy_array(chosen.data(), chosen.size());
           })
      .def("add", [](Seeder& self, In<double, 2> points) {
        const Index count = points.shape(0);
        require(count > 0, "there must be a point");
        without_gil([&] { self.add(shaped(points, count, self.matrix().columns), count); });
      });
}

void bind_sparse(nb::module_& module) {
  using Values = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  nb::class_<SparseMatrix>(module, "SparseMatrix")
      .def(
          "__init__",
          [](SparseMatrix* self, In<std::int64_t> starts, In<std::int32_t> places, Values values,
             Index columns) {
            const Index rows = Index(starts.size()) - 1;
            const std::int64_t* first = starts.data();
            const bool is_float32 = values.dtype() == nb::dtype<float>();
            require(is_float32 || values.dtype() == nb::dtype<double>(), "values must be floats");
            require(rows > 0 && first[0] == 0 && first[rows] == Index(places.size()) &&
                        std::is_sorted(first, first + rows + 1) && values.size() == places.size(),
                    "the sparse matrix is damaged");
            require_below(places, columns);
            new (self) SparseMatrix{first, places.data(), values.data(), is_float32, rows, columns};
          },
          "starts"_a.noconvert(), "places"_a.noconvert(), "values"_a.noconvert(), "columns"_a,
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("products",
           [](const SparseMatrix& self, Index first, Index count, In<double, 2> points) {
             const Index width = points.shape(1);
             require(first >= 0 && count >= 0 && first + count <= self.rows && width % 4 == 0,
                     "the block lies outside the rows, or the points are not in fours");
             auto out = new_array<double>(count, width);
             without_gil([&] {
               sparse_products(self, first, count, shaped(points, self.columns, width), width,
                               out.data());
             });
             return out;
           })
      .def("squares",
           [](const SparseMatrix& self, In<RowId> rows, In<RowId> which, In<double, 2> points) {
             const Index count = rows.size(), point_count = points.shape(0);
             require_below(rows, self.rows), require_below(which, point_count);
             auto out = new_array<double>(count);
             without_gil([&] {
               sparse_squares(self, rows.data(), shaped(which, count), count,
                              shaped(points, point_count, self.columns), point_count, out.data());
             });
             return out;
           })
      .def("sums",
           [](const SparseMatrix& self, In<Label> labels, In<double> factors, Index clusters) {
             require_below(labels, clusters);
             auto sums = new_array<double>(clusters, self.columns);
             without_gil([&] {
               sparse_sums(self, shaped(labels, self.rows), shaped(factors, self.rows), clusters,
                           sums.data());
             });
             return sums;
           });
}

}  // namespace

void bind_kmeans(nb::module_& module) {
  bind_assigner(module);
  bind_seeder(module);
  bind_sparse(module);
  module.attr("PROFILE_BINS") = kProfileBins;
  module.def("cheapest_merges", [](const Matrix& points) {
    auto partners = new_array<Label>(points.rows);
    auto costs = new_array<double>(points.rows);
    without_gil([&] { cheapest_merges(points, partners.data(), costs.data()); });
    return std::tuple(partners, costs);
  });
  module.def("move_single_rows", [](const Matrix& matrix, In<double, 2> centres, int most_sweeps) {
    const Index clusters = centres.shape(0);
    auto moved = copy_array(shaped(centres, clusters, matrix.columns), clusters, matrix.columns);
    without_gil([&] { move_single_rows(matrix, moved.data(), clusters, most_sweeps); });
    return moved;
  });
}

}  // namespace covey
