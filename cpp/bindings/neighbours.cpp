#include "base/grouping.hpp"
#include "bindings/arrays.hpp"
#include "neighbours/condense.hpp"
#include "neighbours/queries.hpp"

namespace covey {
namespace {

using Weights = std::optional<In<double>>;

}  // namespace

void bind_neighbours(nb::module_& module) {
  nb::class_<Space>(module, "Space")
      .def(
          "__init__",
          [](Space* self, const Matrix& matrix, bool manhattan) {
            without_gil([&] { new (self) Space(matrix, manhattan); });
          },
          nb::keep_alive<1, 2>())
      .def(
          "__init__",
          [](Space* self, const Screen& screen, const Matrix& guide) {
            require(guide.rows == screen.matrix().rows, "the guide has other rows");
            without_gil([&] { new (self) Space(screen, guide); });
          },
          nb::keep_alive<1, 2>())
      .def("order_and_places",
           [](const Space& self) {
             const Index size = self.tree.size();
             auto order = new_array<RowId>(size), places = new_array<RowId>(size);
             without_gil([&] {
               parallel_each(size, 6, [&](Index place) {
                 places.data()[order.data()[place] = self.tree.order()[place]] = RowId(place);
               });
             });
             return std::tuple(order, places);
           })
      .def(
          "weigh_neighbourhoods",
          [](const Space& self, double limit, Weights weights, double enough) {
            const Index size = self.tree.size();
            auto totals = new_array<double>(size);
            without_gil([&] {
              weigh_neighbourhoods(self, limit, weights ? shaped(*weights, size) : nullptr, enough,
                                   totals.data());
            });
            return totals;
          },
          "limit"_a, "weights"_a.none(), "enough"_a)
      .def("connect_members",
           [](const Space& self, double limit, In<bool> members) {
             auto groups = new_array<Label>(self.tree.size());
             without_gil([&] {
               connect_members(self, limit, shaped(members, self.tree.size()), groups.data());
             });
             return groups;
           })
      .def("find_nearest",
           [](const Space& self, double limit, In<bool> seekers, In<bool> sources) {
             const Index size = self.tree.size();
             auto nearest = new_array<Label>(size);
             auto distances = new_array<double>(size);
             without_gil([&] {
               find_nearest(self, limit, shaped(seekers, size), shaped(sources, size),
                            nearest.data(), distances.data());
             });
             return std::tuple(nearest, distances);
           })
      .def("find_nearest_to",
           [](const Space& self, const Matrix& others, double limit) {
             require(!self.screen && others.columns == self.tree.columns(),
                     "the tree cannot measure these rows");
             auto nearest = new_array<Label>(others.rows);
             auto distances = new_array<double>(others.rows);
             without_gil(
                 [&] { find_nearest_to(self, others, limit, nearest.data(), distances.data()); });
             return std::tuple(nearest, distances);
           })
      .def(
          "find_k_nearest",
          [](const Space& self, Index k, Weights copies, Index kept, bool in_order) {
            const Index size = self.tree.size();
            require(k > 0 && kept >= 0 && kept <= k,
                    "k must be positive, and at least the number kept");
            auto distances = new_array<double>(size);
            auto neighbours = new_array<RowId>(size, kept);
            without_gil([&] {
              find_k_nearest(self, k, copies ? shaped(*copies, size) : nullptr, kept, in_order,
                             distances.data(), neighbours.data());
            });
            return std::tuple(distances, neighbours);
          },
          "k"_a, "copies"_a.none(), "kept"_a, "in_order"_a)
      .def("find_spanning_tree", [](const Space& self, In<double> floors, In<RowId, 2> neighbours) {
        const Index size = self.tree.size(), kept = neighbours.shape(1);
        require_below(neighbours, size);
        auto ends = new_array<RowId>(size - 1, 2);
        auto lengths = new_array<double>(size - 1);
        without_gil([&] {
          find_spanning_tree(self, shaped(floors, size), shaped(neighbours, size, kept), kept,
                             ends.data(), lengths.data());
        });
        return std::tuple(ends, lengths);
      });

  module.def("condense", [](In<RowId, 2> ends, In<double> lengths, Index least_size) {
    const Index points = lengths.size() + 1;
    require(points > 1 && least_size > 1, "a hierarchy needs two points, and clusters of two");
    require_below(ends, points);
    auto clusters = new_array<Label>(points);
    auto exits = new_array<double>(points);
    const Condensed tree = without_gil([&] {
      return condense(points, shaped(ends, points - 1, 2), lengths.data(), least_size,
                      clusters.data(), exits.data());
    });
    return std::tuple(copy_array(tree.parents.data(), tree.parents.size()),
                      copy_array(tree.births.data(), tree.births.size()), clusters, exits);
  });
}

}  // namespace covey
