#include "bindings/arrays.hpp"
#include "choose/agglomerate.hpp"
#include "choose/silhouette.hpp"

namespace covey {

void bind_choose(nb::module_& module) {
  module.def("agglomerate", [](const Matrix& matrix, In<double> grains, In<RowId, 2> edges) {
    const Index edge_count = edges.shape(0);
    require_below(edges, matrix.rows);
    Buffer<RowId> merges(2 * matrix.rows);
    Buffer<double> costs(matrix.rows);
    const Index count = without_gil([&] {
      return agglomerate(matrix, shaped(grains, matrix.rows), shaped(edges, edge_count, 2),
                         edge_count, merges.data(), costs.data());
    });
    return std::tuple(copy_array(merges.data(), count, 2), copy_array(costs.data(), count));
  });

  module.def(
      "mean_distances",
      [](In<double, 2> points, In<std::int64_t> starts, bool manhattan, bool squared,
         bool by_products) {
        const Index rows = points.shape(0), clusters = Index(starts.size()) - 1;
        const std::int64_t* first = starts.data();
        require(clusters > 0 && first[0] == 0 && first[clusters] == rows &&
                    std::is_sorted(first, first + clusters + 1),
                "the clusters do not cover the rows");
        auto own = new_array<double>(rows), other = new_array<double>(rows);
        const Measure measure = manhattan ? Measure::kManhattan
                                : squared ? Measure::kSquared
                                          : Measure::kEuclidean;
        without_gil([&] {
          mean_distances(points.data(), points.shape(1), first, clusters, measure,
                         by_products && !manhattan, own.data(), other.data());
        });
        return std::tuple(own, other);
      },
      "points"_a, "starts"_a, "manhattan"_a, "squared"_a, "by_products"_a);
}

}  // namespace covey
