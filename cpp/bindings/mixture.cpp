#include "bindings/arrays.hpp"
#include "mixture/parameters.hpp"
#include "mixture/passes.hpp"

namespace covey {
namespace {

// Components x columns (diagonal), or 1 or components x columns x columns.
using Stacked = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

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

Out<double> new_stack(const Stack& stack) {
  return stack.is_diagonal ? new_array<double>(stack.count, stack.columns)
                           : new_array<double>(stack.count, stack.columns, stack.columns);
}

Mixture view(const Matrix& matrix, const In<double, 2>& means, const Stacked& whiteners,
             const In<double>& log_peaks) {
  const Index components = means.shape(0);
  const Stack stack = stack_of(whiteners, components);
  require(stack.columns == matrix.columns, "an array has the wrong shape");
  return {stack.is_diagonal          ? Mixture::Form::kDiagonal
          : stack.count < components ? Mixture::Form::kTied
                                     : Mixture::Form::kFull,
          components,
          stack.columns,
          shaped(means, components, stack.columns),
          stacked(whiteners, stack),
          shaped(log_peaks, components)};
}

auto unpack(const Mixture& mixture, const Buffer<double>& sums) {
  const MomentLayout layout(mixture);
  const Index components = mixture.components, columns = mixture.columns;
  auto firsts = new_array<double>(components, columns);
  auto seconds = new_stack({mixture.form == Mixture::Form::kTied ? 1 : components, columns,
                            mixture.form == Mixture::Form::kDiagonal});
  layout.unpack(mixture, sums.data(), firsts.data(), seconds.data());
  return std::tuple(sums[layout.log_likelihood()], copy_array(&sums[layout.weight(0)], components),
                    copy_array(&sums[layout.support(0)], components), firsts, seconds);
}

void bind_parameters(nb::module_& module) {
  module.def("whiteners", [](Stacked covariances) {
    const Stack stack = stack_of(covariances, covariances.ndim() ? covariances.shape(0) : 0);
    auto whiteners = new_stack(stack);
    const bool is_definite = without_gil(
        [&] { return find_whiteners(stack, stacked(covariances, stack), whiteners.data()); });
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
    const PassSums sums{weights.data(), shaped(supports, components),
                        shaped(firsts, components, stack.columns), stacked(seconds, stack)};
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

  using Triple = std::tuple<In<double>, In<double, 2>, Stacked>;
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
}

}  // namespace

void bind_mixture(nb::module_& module) {
  bind_parameters(module);
  module.def("sum_moments", [](const Matrix& matrix, In<double, 2> means, Stacked whiteners,
                               In<double> log_peaks, In<double> weights, In<double, 2> about,
                               InOut<Hint> hints) {
    const Mixture mixture = view(matrix, means, whiteners, log_peaks);
    return unpack(mixture, without_gil([&] {
                    return sum_moments(matrix, mixture, shaped(weights, mixture.components),
                                       shaped(about, mixture.components, mixture.columns),
                                       shaped(hints, matrix.rows));
                  }));
  });

  module.def("sum_clusters",
             [](const Matrix& matrix, In<Label> labels, In<double, 2> about, bool is_diagonal) {
               const Index components = about.shape(0);
               require(components > 0, "not a mixture");
               require_below(labels, components);
               const Mixture shape{is_diagonal ? Mixture::Form::kDiagonal : Mixture::Form::kFull,
                                   components,
                                   matrix.columns,
                                   shaped(about, components, matrix.columns),
                                   nullptr,
                                   nullptr};
               return unpack(shape, without_gil([&] {
                               return sum_clusters(matrix, shape, shaped(labels, matrix.rows));
                             }));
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
