#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "choose/agglomerate.hpp"
#include "choose/silhouette.hpp"
#include "choose/trials.hpp"
#include "choose/valleys.hpp"

namespace covey {
namespace {

void bind_trials(nb::module_& module) {
  using KMeansStart = std::tuple<const Matrix*, In<double, 3>, int>;
  module.def("try_kmeans", [](const std::vector<KMeansStart>& starts) {
    std::vector<KMeansTrial> trials;
    std::vector<std::tuple<Out<Label>, std::vector<double>>> found;
    double cycles = 0;
    for (const auto& [points, fractions, sweeps] : starts) {
      require(points && fractions.size() > 0, "an array has the wrong shape");
      const Index runs = fractions.shape(0);
      trials.push_back({*points, Index(fractions.shape(1)), runs, Index(fractions.shape(2)),
                        fractions.data(), sweeps});
      found.emplace_back(new_array<Label>(runs, points->rows), std::vector<double>(runs));
      cycles += trials.back().cycles();
    }
    without_gil([&] {
      parallel_for(trials.size(), cycles, [&](Index i) {
        auto& [labels, inertias] = found[i];
        trials[i].fit(labels.data(), inertias.data());
      });
    });
    return found;
  });

  module.def("count_shared_pairs", [](In<Label, 2> labels, Index count) {
    const Index partitions = labels.shape(0), rows = labels.shape(1);
    require(rows > 0 && count > 0 && count <= partitions, "an array has the wrong shape");
    require_below(labels, rows);
    auto pairs = new_array<double>(count, partitions);
    without_gil([&] { count_shared_pairs(labels.data(), partitions, rows, count, pairs.data()); });
    return pairs;
  });
}

}  // namespace

void bind_choose(nb::module_& module) {
  bind_trials(module);
  module.def("valley_depths", [](In<std::int64_t, 2> histograms, In<std::int64_t, 2> stretches) {
    const Index count = histograms.shape(0), bins = histograms.shape(1), size = stretches.shape(0);
    require_below(histograms, Index(1) << 31);
    require_below(stretches, bins + 1);
    for (Index i = 0; i < size; ++i)
      require(shaped(stretches, size, 2)[2 * i] < stretches(i, 1), "a stretch is empty");
    auto depths = new_array<double>(count);
    without_gil([&] {
      find_valley_depths(histograms.data(), count, bins, stretches.data(), size, depths.data());
    });
    return depths;
  });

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
