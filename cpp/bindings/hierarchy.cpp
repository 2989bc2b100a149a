#include "bindings/arrays.hpp"
#include "hierarchy/merges.hpp"

namespace covey {
namespace {

// Centroids in the caller's arrays, which merges change.
struct HeldCentroids : Centroids {
  HeldCentroids(InOut<double, 2> means, InOut<double, 2> residues, InOut<double> weights)
      : Centroids{Index(means.shape(0)), Index(means.shape(1)), means.data(),
                  shaped(residues, means.shape(0), means.shape(1)),
                  shaped(weights, means.shape(0))} {
    require(count > 1 && columns > 0, "merging takes two clusters");
  }
};

std::span<const RowId> pairs_below(const In<RowId, 2>& pairs, Index size) {
  require_below(pairs, size);
  return {shaped(pairs, pairs.shape(0), 2), pairs.size()};
}

std::vector<double> listed(const In<double>& values) {
  return {values.data(), values.data() + values.size()};
}

template <class Work>
auto merges_from(Work work) {
  const Merges merges = without_gil(work);
  return std::tuple(copy_array(merges.ends.data(), merges.count(), 2),
                    copy_array(merges.costs.data(), merges.count()));
}

}  // namespace

void bind_hierarchy(nb::module_& module) {
  nb::enum_<Rule>(module, "Rule")
      .value("single", Rule::kSingle)
      .value("average", Rule::kAverage)
      .value("complete", Rule::kComplete);

  nb::class_<HeldCentroids>(module, "Centroids")
      .def(nb::init<InOut<double, 2>, InOut<double, 2>, InOut<double>>(), "means"_a.noconvert(),
           "residues"_a.noconvert(), "weights"_a.noconvert(), nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def(
          "find_partners",
          [](const HeldCentroids& self, const Space& space, In<bool> seekers,
             InOut<RowId> partners) {
            require(space.tree.size() == self.count && !space.manhattan,
                    "the space is not of the means");
            require_below(partners, self.count);
            without_gil([&] {
              find_partners(space, self, shaped(seekers, self.count), shaped(partners, self.count));
            });
          },
          "space"_a, "seekers"_a, "partners"_a.noconvert())
      .def("merge",
           [](const HeldCentroids& self, In<RowId, 2> ends) {
             const auto pairs = pairs_below(ends, self.count);
             auto costs = new_array<double>(ends.shape(0));
             without_gil([&] {
               for (std::size_t i = 0; i < costs.size(); ++i) {
                 costs.data()[i] = self.cost(pairs[2 * i], pairs[2 * i + 1]);
                 self.merge(pairs[2 * i], pairs[2 * i + 1]);
               }
             });
             return costs;
           })
      .def("chain",
           [](const HeldCentroids& self, Index count) {
             require(count < self.count, "there are too few clusters for so many merges");
             return merges_from([&] { return chain_centroids(self, count); });
           })
      .def("merge_along_edges", [](const HeldCentroids& self, In<RowId, 2> edges) {
        return merges_from([&] { return merge_along_edges(self, pairs_below(edges, self.count)); });
      });

  module.def(
      "chain_matrix",
      [](InOut<double, 2> distances, In<double> weights, Rule rule) {
        double* const matrix = shaped(distances, weights.size(), weights.size());
        return merges_from([&] { return chain_matrix(matrix, listed(weights), rule); });
      },
      "distances"_a.noconvert(), "weights"_a, "rule"_a);

  module.def(
      "chain_ward_matrix",
      [](InOut<double, 2> distances, In<double> weights) {
        double* const matrix = shaped(distances, weights.size(), weights.size());
        return merges_from([&] { return chain_ward_matrix(matrix, listed(weights)); });
      },
      "distances"_a.noconvert(), "weights"_a);

  module.def("merge_along_edges",
             [](Index size, In<RowId, 2> edges, In<double> lengths, Rule rule) {
               require(size > 0, "there are no rows");
               return merges_from([&] {
                 return merge_along_edges(size, pairs_below(edges, size),
                                          shaped(lengths, edges.shape(0)), rule);
               });
             });

  module.def("linkage_of", [](Index size, In<RowId, 2> edges, In<double> heights) {
    require(size > 0, "there are no rows");
    auto linkage = new_array<double>(size - 1, 4);
    const Index count = without_gil([&] {
      return write_linkage(size, pairs_below(edges, size), shaped(heights, edges.shape(0)),
                           linkage.data());
    });
    require(count == size - 1, "the edges do not join all rows");
    return linkage;
  });
}

}  // namespace covey
