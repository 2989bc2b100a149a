#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "mixture/cuts.hpp"
#include "mixture/steps.hpp"

namespace covey {
namespace {

// Components x columns (diagonal), or 1 or components x columns x columns.
using Stacked = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
using Triple = std::tuple<In<double>, In<double, 2>, Stacked>;

Stack stack_of(const Stacked& array, Index components) {
  require(components > 0 && (array.ndim() == 2 || array.ndim() == 3), "not a mixture");
  const bool is_diagonal = array.ndim() == 2;
  return {!is_diagonal && array.shape(0) == 1 ? 1 : components, Index(array.shape(1)), is_diagonal};
}

const double* stacked(const Stacked& array, const Stack& stack) {
  require(array.ndim() == (stack.is_diagonal ? 2 : 3), "an array has the wrong shape");
  return stack.is_diagonal ? shaped(array, stack.count, stack.columns)
                           : shaped(array, stack.count, stack.columns, stack.columns);
}

Out<double> stack_array(const Stack& stack, Buffer<double> values) {
  return stack.is_diagonal ? array_of(std::move(values), stack.count, stack.columns)
                           : array_of(std::move(values), stack.count, stack.columns, stack.columns);
}

Out<double> new_stack(const Stack& stack) {
  return stack_array(stack, Buffer<double>(stack.count * stack.each()));
}

Mixture view(const Matrix& matrix, const In<double, 2>& means, const Stacked& whiteners,
             const In<double>& log_peaks) {
  const Index components = means.shape(0);
  const Stack stack = stack_of(whiteners, components);
  require(stack.columns == matrix.columns, "an array has the wrong shape");
  return {Mixture::form_of(stack, components),
          components,
          stack.columns,
          shaped(means, components, stack.columns),
          stacked(whiteners, stack),
          shaped(log_peaks, components)};
}

auto unpack(const Mixture& mixture, PassSums sums) {
  const Index components = mixture.components;
  return std::tuple(sums.log_likelihood, array_of(std::move(sums.weights), components),
                    array_of(std::move(sums.supports), components),
                    array_of(std::move(sums.firsts), components, mixture.columns),
                    stack_array(MomentLayout(mixture).stack, std::move(sums.seconds)));
}

Run run_from(const Triple& start, const Limits& limits) {
  const auto& [weights, means, covariances] = start;
  const Index components = weights.size();
  Run run{stack_of(covariances, components), components, limits};
  std::copy_n(weights.data(), components, run.weights.data());
  std::copy_n(shaped(means, components, run.stack.columns), run.means.size(), run.means.data());
  std::copy_n(stacked(covariances, run.stack), run.covariances.size(), run.covariances.data());
  return run;
}

// One that is yet to start from this partition.
Run run_for(const Matrix& matrix, const In<Label>& labels, Index components, bool is_diagonal,
            bool is_tied, const Limits& limits) {
  require(components > 0, "not a mixture");
  require_below(labels, components);
  return {
      {is_tied && !is_diagonal ? 1 : components, matrix.columns, is_diagonal}, components, limits};
}

auto parameters_of(Run& run) {
  return std::tuple(array_of(std::move(run.weights), run.components),
                    array_of(std::move(run.means), run.components, run.stack.columns),
                    stack_array(run.stack, std::move(run.covariances)));
}

void bind_parameters(nb::module_& module) {
  module.def("whiteners", [](Stacked covariances, bool nudge) {
    const Stack stack = stack_of(covariances, covariances.ndim() ? covariances.shape(0) : 0);
    auto whiteners = new_stack(stack);
    const bool is_definite = without_gil([&] {
      return find_whiteners(stack, stacked(covariances, stack), whiteners.data(), nudge);
    });
    return std::tuple(whiteners, is_definite);
  });

  module.def("log_peaks", [](In<double> weights, Stacked whiteners) {
    const Index components = weights.size();
    const Stack stack = stack_of(whiteners, components);
    auto log_peaks = new_array<double>(components);
    find_log_peaks(stack, components, weights.data(), stacked(whiteners, stack), log_peaks.data());
    return log_peaks;
  });

  module.def("maximise", [](In<double> weights, In<double> supports, In<double, 2> firsts,
                            Stacked seconds, In<double, 2> means, Stacked covariances,
                            In<double> floor, double fewest_rows, bool is_spherical) {
    const Index components = weights.size();
    const Stack stack = stack_of(seconds, components);
    const SumsOf<const double*> sums{0, weights.data(), shaped(supports, components),
                                     shaped(firsts, components, stack.columns),
                                     stacked(seconds, stack)};
    auto new_weights = new_array<double>(components),
         new_means = new_array<double>(components, stack.columns),
         new_covariances = new_stack(stack);
    const double longest_move = without_gil([&] {
      return maximise(stack, components, sums, shaped(means, components, stack.columns),
                      stacked(covariances, stack),
                      {shaped(floor, stack.columns), fewest_rows, is_spherical},
                      {new_weights.data(), new_means.data(), new_covariances.data()});
    });
    return std::tuple(new_weights, new_means, new_covariances, longest_move);
  });

  module.def("measure_change", [](Triple to, Triple from, In<double> weights, Stacked whiteners) {
    const Index components = weights.size();
    const Stack stack = stack_of(whiteners, components);
    auto parameters = [&](const Triple& triple) {
      const auto& [own_weights, means, covariances] = triple;
      return Parameters<const double>{shaped(own_weights, components),
                                      shaped(means, components, stack.columns),
                                      stacked(covariances, stack)};
    };
    auto change = new_array<double>(components * (1 + stack.columns) + stack.count * stack.each());
    without_gil([&] {
      measure_change(stack, components, parameters(to), parameters(from), weights.data(),
                     stacked(whiteners, stack), change.data());
    });
    return change;
  });

  module.def("merge_down", [](Triple parameters, Index wanted, bool is_spherical) {
    Run run = run_from(parameters, {});
    require(wanted > 0 && run.stack.count == run.components, "not a mixture");
    without_gil([&] { merge_down(run.stack, wanted, is_spherical, run.parameters()); });
    return parameters_of(run);
  });
}

// Mixtures that take their steps together.
struct Runs {
  Steppers steppers;

  Runs() = default;
  Runs(const Runs&) = delete;

  void require_stepped() const {
    for (const Stepper& stepper : steppers) require(bool(stepper.sums), "a run has taken no step");
  }
};

void bind_runs(nb::module_& module) {
  nb::class_<Runs>(module, "Runs")
      .def(nb::init<>())
      .def(
          "add",
          [](Runs& self, const Matrix& matrix, Triple start, In<double> floor, double fewest_rows,
             bool is_spherical) {
            Run run = run_from(start, {shaped(floor, matrix.columns), fewest_rows, is_spherical});
            require(run.stack.columns == matrix.columns, "an array has the wrong shape");
            self.steppers.emplace_back(matrix, std::move(run));
          },
          nb::keep_alive<1, 2>())
      .def(
          "add_partition",
          [](Runs& self, const Matrix& matrix, In<Label> labels, Index components, bool is_diagonal,
             bool is_tied, bool is_spherical, In<double> floor, double fewest_rows,
             double borrowed) {
            Run run = run_for(matrix, labels, components, is_diagonal, is_tied,
                              {shaped(floor, matrix.columns), 0, is_spherical});
            run.borrowed = borrowed;
            const Label* const first = shaped(labels, matrix.rows);
            self.steppers.emplace_back(matrix, std::move(run),
                                       std::vector(first, first + matrix.rows), fewest_rows);
          },
          nb::keep_alive<1, 2>())
      .def("step",
           [](Runs& self, const std::vector<Index>& which) {
             Index last = -1;
             for (Index i : which)
               require(std::exchange(last, i) < i && i < Index(self.steppers.size()),
                       "the runs must be listed in order");
             without_gil([&] { step_all(self.steppers, which); });
             std::vector<double> log_likelihoods;
             for (Index i : which) log_likelihoods.push_back(self.steppers[i].sums->log_likelihood);
             return log_likelihoods;
           })
      .def("likeliest",
           [](const Runs& self) {
             self.require_stepped();
             std::vector<std::tuple<Out<Label>, Out<double>>> found;
             double cycles = 0;
             for (const Stepper& stepper : self.steppers) {
               found.emplace_back(new_array<Label>(stepper.matrix.rows),
                                  new_array<double>(stepper.matrix.rows));
               cycles += stepper.cycles();
             }
             without_gil([&] {
               parallel_for(found.size(), cycles, [&](Index i) {
                 const auto& [labels, shares] = found[i];
                 score_rows(self.steppers[i].matrix, self.steppers[i].mixture(),
                            {nullptr, labels.data(), shares.data(), nullptr});
               });
             });
             return found;
           })
      .def("finish", [](Runs& self) {
        self.require_stepped();
        nb::list found;
        for (Stepper& stepper : std::exchange(self.steppers, {})) {
          found.append(
              std::tuple(parameters_of(stepper.run),
                         array_of(std::move(stepper.sums->supports), stepper.run.components)));
        }
        return found;
      });
}

}  // namespace

void bind_mixture(nb::module_& module) {
  bind_runs(module);
  bind_parameters(module);
  nb::class_<PassMemory>(module, "PassMemory").def(nb::init<Index, double>());
  module.def("sum_moments", [](const Matrix& matrix, In<double, 2> means, Stacked whiteners,
                               In<double> log_peaks, In<double> weights, In<double, 2> about,
                               PassMemory& memory) {
    require(memory.rows() == matrix.rows, "the memory is of other rows");
    const Mixture mixture = view(matrix, means, whiteners, log_peaks);
    return unpack(mixture, without_gil([&] {
                    return sum_moments(matrix, mixture, shaped(weights, mixture.components),
                                       shaped(about, mixture.components, mixture.columns), memory);
                  }));
  });

  module.def("partition_mixture",
             [](const Matrix& matrix, In<Label> labels, Index components, bool is_diagonal,
                bool is_tied, bool is_spherical, In<double> floor, double fewest_rows) {
               Run run = run_for(matrix, labels, components, is_diagonal, is_tied,
                                 {shaped(floor, matrix.columns), 0, is_spherical});
               without_gil([&] { run.start(matrix, shaped(labels, matrix.rows), fewest_rows); });
               return parameters_of(run);
             });

  module.def("best_threshold",
             [](In<double, 2> views, In<std::int64_t, 2> order, In<double> shares) {
               const Index count = views.shape(0), rows = views.shape(1);
               require_below(order, rows);
               const Threshold best = without_gil([&] {
                 return best_threshold(views.data(), shaped(order, count, rows), count, rows,
                                       shaped(shares, rows));
               });
               return std::tuple(best.gain, best.view, best.position);
             });

  module.def("project_on_longest_axes",
             [](const Matrix& matrix, In<Label> labels, In<double, 2> guesses) {
               const Index clusters = guesses.shape(0);
               require_below(labels, clusters);
               const auto axes =
                   copy_array(shaped(guesses, clusters, matrix.columns), clusters, matrix.columns);
               const auto along = new_array<double>(matrix.rows);
               without_gil([&] {
                 project_on_longest_axes(matrix, shaped(labels, matrix.rows), clusters, axes.data(),
                                         along.data());
               });
               return along;
             });

  using PerRow = std::optional<InOut<double>>;
  module.def(
      "score_rows",
      [](const Matrix& matrix, In<double, 2> means, Stacked whiteners, In<double> log_peaks,
         PerRow log_densities, std::optional<InOut<Label>> labels, PerRow best_shares,
         std::optional<InOut<double, 2>> shares) {
        const Mixture mixture = view(matrix, means, whiteners, log_peaks);
        const MixtureScores out{
            log_densities ? shaped(*log_densities, matrix.rows) : nullptr,
            labels ? shaped(*labels, matrix.rows) : nullptr,
            best_shares ? shaped(*best_shares, matrix.rows) : nullptr,
            shares ? shaped(*shares, matrix.rows, mixture.components) : nullptr};
        without_gil([&] { score_rows(matrix, mixture, out); });
      },
      "matrix"_a, "means"_a, "whiteners"_a, "log_peaks"_a,
      "log_densities"_a.noconvert() = nb::none(), "labels"_a.noconvert() = nb::none(),
      "best_shares"_a.noconvert() = nb::none(), "shares"_a.noconvert() = nb::none());
}

}  // namespace covey
