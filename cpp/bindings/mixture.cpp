#include "bindings/arrays.hpp"
#include "mixture/passes.hpp"

namespace covey {
namespace {

// Whiteners are components x columns (diagonal), or 1 or components x columns x columns.
using Whiteners = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

Mixture view(const Matrix& matrix, const In<double, 2>& means, const Whiteners& whiteners,
             const In<double>& log_peaks) {
  const Index components = means.shape(0), columns = matrix.columns;
  require(components > 0 && (whiteners.ndim() == 2 || whiteners.ndim() == 3), "not a mixture");
  const bool diagonal = whiteners.ndim() == 2,
             tied = !diagonal && Index(whiteners.shape(0)) < components;
  return {diagonal ? Mixture::Form::kDiagonal
          : tied   ? Mixture::Form::kTied
                   : Mixture::Form::kFull,
          components,
          columns,
          shaped(means, components, columns),
          diagonal ? shaped(whiteners, components, columns)
                   : shaped(whiteners, tied ? 1 : components, columns, columns),
          shaped(log_peaks, components)};
}

Out<double> unpack_seconds(const Mixture& mixture, const MomentLayout& layout, const double* sums) {
  const Index columns = mixture.columns,
              count = mixture.form == Mixture::Form::kTied ? 1 : mixture.components;
  if (mixture.form == Mixture::Form::kDiagonal) {
    auto diagonals = new_array<double>(count, columns);
    for (Index j = 0; j < count; ++j)
      std::copy_n(sums + layout.second(j), columns, diagonals.data() + j * columns);
    return diagonals;
  }
  auto matrices = new_array<double>(count, columns, columns);
  for (Index j = 0; j < count; ++j) {
    double* to = matrices.data() + j * columns * columns;
    for (Index a = 0; a < columns; ++a) {
      for (Index b = 0; b <= a; ++b)
        to[a * columns + b] = to[b * columns + a] = sums[layout.second(j) + a * layout.width + b];
    }
  }
  return matrices;
}

}  // namespace

void bind_mixture(nb::module_& module) {
  module.def("sum_moments",
             [](const Matrix& matrix, In<double, 2> means, Whiteners whiteners,
                In<double> log_peaks, In<double> weights, In<double, 2> about, InOut<Hint> hints) {
               const Mixture mixture = view(matrix, means, whiteners, log_peaks);
               const MomentLayout layout(mixture);
               const Index components = mixture.components, columns = mixture.columns;
               const Buffer<double> sums = without_gil([&] {
                 return sum_moments(matrix, mixture, shaped(weights, components),
                                    shaped(about, components, columns), shaped(hints, matrix.rows));
               });
               auto firsts = new_array<double>(components, columns);
               for (Index j = 0; j < components; ++j)
                 std::copy_n(&sums[layout.first(j)], columns, firsts.data() + j * columns);
               return std::tuple(sums[layout.log_likelihood()],
                                 copy_array(&sums[layout.weight(0)], components),
                                 copy_array(&sums[layout.support(0)], components), firsts,
                                 unpack_seconds(mixture, layout, sums.data()));
             });

  using PerRow = std::optional<InOut<double>>;
  module.def(
      "score_rows",
      [](const Matrix& matrix, In<double, 2> means, Whiteners whiteners, In<double> log_peaks,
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
