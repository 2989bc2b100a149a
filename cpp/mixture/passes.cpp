#include "mixture/passes.hpp"

#include <vector>

#include "base/pool.hpp"

namespace covey {
namespace {

double cycles_per_row(const Mixture& mixture) {
  const double columns = mixture.columns,
               triangle = mixture.form == Mixture::Form::kDiagonal ? 0 : columns * columns / 8;
  return mixture.components * (6 + columns / 2 + triangle) + 10;
}

template <class Body>
void for_each_posterior(const Matrix& matrix, const Mixture& mixture, Index begin, Index end,
                        double log_negligible, Body body) {
  Tile<double> rows(matrix.columns);
  Posterior posterior(mixture);
  const Index between_checks = Index(1e6 / cycles_per_row(mixture) / kMixtureRows) + 1;
  Index tiles = 0;
  for_each_tile<double>(begin, end, [&](Index first, int count) {
    if (++tiles == between_checks) check_interrupt(), tiles = 0;
    rows.gather_run(matrix, first, count);
    posterior.update(rows, log_negligible);
    body(rows, first, count, posterior);
  });
}

}  // namespace

Buffer<double> sum_moments(const Matrix& matrix, const Mixture& mixture, const double* weights,
                           const double* about) {
  // Together, the shares left out come to less than one rounding of a component's weight.
  std::vector<double> negligible(mixture.components);
  for (Index j = 0; j < mixture.components; ++j)
    negligible[j] = std::max(0x1p-53 * weights[j], 1e-300);
  const double log_negligible = std::log(*std::min_element(negligible.begin(), negligible.end()));
  return parallel_sum(matrix.rows, cycles_per_row(mixture), MomentLayout(mixture).length,
                      [&](Index begin, Index end, double* sums) {
                        MomentSums moments(matrix, mixture, about, negligible.data(), sums);
                        for_each_posterior(matrix, mixture, begin, end, log_negligible,
                                           [&](const Tile<double>& rows, Index first, int count,
                                               const Posterior& posterior) {
                                             moments.add(rows, first, count, posterior);
                                           });
                        moments.finish();
                      });
}

void score_rows(const Matrix& matrix, const Mixture& mixture, const MixtureScores& out) {
  const Index components = mixture.components;
  const double cycles = cycles_per_row(mixture);
  const Index block = std::max<Index>(block_length(matrix.rows, cycles), 192);
  parallel_blocks(matrix.rows, block, cycles, [&](Index begin, Index end) {
    for_each_posterior(
        matrix, mixture, begin, end, out.shares ? -kInfinity<double> : -45,
        [&](const Tile<double>&, Index first, int count, const Posterior& posterior) {
          if (out.log_densities)
            std::copy_n(posterior.log_densities(), count, out.log_densities + first);
          TwoLeast<double> best;
          for (Index j = 0; j < components; ++j) {
            if (!posterior.reached(j)) continue;
            const double* shares = posterior.shares(j);
            best.add(j, {-load(shares), -load(shares + kLanes<double>),
                         -load(shares + 2 * kLanes<double>)});
            for (int lane = 0; out.shares && lane < count; ++lane)
              out.shares[(first + lane) * components + j] = shares[lane];
          }
          for (int lane = 0; lane < count; ++lane) {
            if (out.labels) out.labels[first + lane] = Label(best.point[lane]);
            if (out.best_shares) out.best_shares[first + lane] = -best.least[lane];
          }
        });
  });
}

}  // namespace covey
