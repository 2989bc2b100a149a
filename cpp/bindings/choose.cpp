#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "choose/agglomerate.hpp"
#include "choose/silhouette.hpp"
#include "choose/trials.hpp"
#include "choose/valleys.hpp"

namespace covey {
namespace {

// Calls fit(i) for each trial, the longest first.
template <class Trial, class Fit>
void run_trials(const std::vector<Trial>& trials, Fit fit) {
  std::vector<std::pair<double, Index>> order;
  double cycles = 0;
  for (const Trial& trial : trials) {
    order.push_back({-trial.cycles(), order.size()});
    cycles += trial.cycles();
  }
  std::sort(order.begin(), order.end());
  without_gil([&] { parallel_for(order.size(), cycles, [&](Index i) { fit(order[i].second); }); });
}

Matrix matrix_of(const In<double, 2>& points) {
  require(points.size() > 0, "there are no rows");
  return Matrix::of(points.data(), points.shape(0), points.shape(1));
}

void bind_trials(nb::module_& module) {
  using KMeansStart = std::tuple<const Matrix*, In<double, 3>, int>;
  module.def("try_kmeans", [](const std::vector<KMeansStart>& starts) {
    std::vector<KMeansTrial> trials;
    std::vector<Out<Label>> labels;
    for (const auto& [points, fractions, sweeps] : starts) {
      require(points && points->rows > 0 && fractions.size() > 0, "an array has the wrong shape");
      trials.push_back({*points, Index(fractions.shape(1)), Index(fractions.shape(0)),
                        Index(fractions.shape(2)), fractions.data(), sweeps});
      labels.push_back(new_array<Label>(points->rows));
    }
    run_trials(trials, [&](Index i) { trials[i].fit(labels[i].data()); });
    return labels;
  });

  // Points and labels; whether covariances are diagonal, tied, spherical; then as in MixtureTrial.
  using MixtureStart = std::tuple<In<double, 2>, In<Label>, bool, bool, bool, In<double>, double,
                                  double, int, double>;
  module.def("try_mixtures", [](const std::vector<MixtureStart>& starts) {
    std::vector<MixtureTrial> trials;
    for (const auto& [points, labels, is_diagonal, is_tied, is_spherical, floor, borrowed, fewest,
                      steps, least_gain] : starts) {
      const Matrix matrix = matrix_of(points);
      const Index rows = matrix.rows, columns = matrix.columns;
      require_below(labels, rows);
      const Index components = 1 + *std::max_element(shaped(labels, rows), labels.data() + rows);
      const Stack stack{is_tied && !is_diagonal ? 1 : components, columns, is_diagonal};
      trials.push_back({matrix, components, stack, Limits{shaped(floor, columns), 0, is_spherical},
                        is_tied ? kInfinity<double> : borrowed, fewest, steps, least_gain});
    }
    std::vector<MixtureTrial::Fit> fits(trials.size());
    run_trials(trials, [&](Index i) { fits[i] = trials[i].fit(std::get<1>(starts[i]).data()); });
    nb::list found;
    for (std::size_t i = 0; i < fits.size(); ++i) {
      auto& [run, probabilities, labels] = fits[i];
      const Index rows = labels.size(), columns = trials[i].points.columns;
      const Index components = trials[i].components, count = trials[i].stack.count;
      found.append(std::tuple(array_of(std::move(run.weights), components),
                              array_of(std::move(run.means), components, columns),
                              trials[i].stack.is_diagonal
                                  ? array_of(std::move(run.covariances), count, columns)
                                  : array_of(std::move(run.covariances), count, columns, columns),
                              run.log_likelihood, array_of(std::move(labels), rows),
                              array_of(std::move(probabilities), rows)));
    }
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
