#include "mixture/passes.hpp"

#include <numeric>
#include <vector>

#include "base/pool.hpp"

namespace covey {
namespace {

// Takes the rows `ids` a tile at a time. `hints`, if any, must rise along them.
template <class Body>
void for_each_posterior(const Matrix& matrix, const Mixture& mixture, std::span<const RowId> ids,
                        const Hint* hints, double log_negligible, Body body) {
  Tile<double> rows(matrix.columns);
  Posterior posterior(mixture, log_negligible);
  const Index between_checks = Index(1e6 / cycles_per_row(mixture) / kMixtureRows) + 1,
              size = ids.size();
  Index tiles = 0;
  for_each_tile<double>(0, size, [&](Index first, int count) {
    if (++tiles == between_checks) check_interrupt(), tiles = 0;
    rows.gather(matrix, count, [&](int lane) { return Index(ids[first + lane]); });
    for (Index next = first + count;
         matrix.columns > kNarrow && next < std::min(first + 2 * count, size); ++next)
      matrix.prefetch(ids[next]);
    Index likely[kMixtureRows], known = 0;
    for (int lane = 0; hints && lane < count; ++lane) {
      const Index j = hints[ids[first + lane]];
      if (j < mixture.components && (known == 0 || likely[known - 1] != j)) likely[known++] = j;
    }
    posterior.update(rows, {likely, std::size_t(known)});
    body(rows, &ids[first], count, posterior);
  });
}

// The same by way of the bounds. The body's tile holds no rows.
template <class Body>
void for_each_bounded_posterior(const Matrix& matrix, const Mixture& mixture,
                                std::span<const RowId> ids, PassMemory& memory,
                                double log_negligible, Body body) {
  const Tile<double> no_rows(0);
  Posterior posterior(mixture, log_negligible);
  BoundedBatch batch(matrix, mixture, memory, log_negligible);
  for (Index size; (size = std::min<Index>(ids.size(), batch.kRows)); ids = ids.subspan(size)) {
    batch.measure(ids, posterior);
    for_each_tile<double>(0, size, [&](Index first, int count) {
      posterior.update(batch.squares() + first, batch.kRows);
      body(no_rows, &ids[first], count, posterior);
    });
  }
}

// The rows of [begin, end), grouped by their hints.
std::vector<RowId> listed(Index begin, Index end, const Hint* hints) {
  std::vector<RowId> ids(end - begin);
  if (!hints) {
    std::iota(ids.begin(), ids.end(), RowId(begin));
    return ids;
  }
  std::vector<Index> starts(*std::max_element(hints + begin, hints + end) + 2, 0);
  for (Index row = begin; row < end; ++row) ++starts[hints[row] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index row = begin; row < end; ++row) ids[starts[hints[row]]++] = RowId(row);
  return ids;
}

}  // namespace

double cycles_per_row(const Mixture& mixture) {
  const double columns = mixture.columns,
               triangle = mixture.form == Mixture::Form::kDiagonal ? 0 : columns * columns / 8;
  return mixture.components * (6 + columns / 2 + triangle) + 10;
}

PassSums sum_moments(const Matrix& matrix, const Mixture& mixture, const double* weights,
                     const double* about, PassMemory& memory) {
  // The shares left out come to no more than the rounding of a long sum.
  std::vector<double> negligible(mixture.components);
  for (Index j = 0; j < mixture.components; ++j)
    negligible[j] = std::max(0x1p-43 * weights[j], 1e-300);
  const double log_negligible = std::log(*std::min_element(negligible.begin(), negligible.end()));
  Hint* const hints = matrix.columns > kNarrow ? memory.hints() : nullptr;
  const bool is_bounded = memory.start(mixture);

  auto sum_block = [&](Index begin, Index end, double* sums) {
    MomentSums moments(matrix, mixture, about, negligible.data(), sums);
    auto add = [&](const Tile<double>& rows, const RowId* ids, int count,
                   const Posterior& posterior) {
      moments.add(rows, ids, count, posterior);
      if (!hints) return;
      const TwoLeast<double> best = posterior.likeliest();
      for (int lane = 0; lane < count; ++lane) hints[ids[lane]] = Hint(best.point[lane]);
    };
    const std::vector<RowId> ids = listed(begin, end, hints);
    if (is_bounded) {
      for_each_bounded_posterior(matrix, mixture, ids, memory, log_negligible, add);
    } else {
      for_each_posterior(matrix, mixture, ids, hints, log_negligible, add);
    }
    moments.finish();
  };
  const MomentLayout layout(mixture);
  const Buffer<double> sums =
      parallel_sum(matrix.rows, cycles_per_row(mixture), layout.length, sum_block);
  if (is_bounded) memory.finish(mixture);
  return layout.unpack(sums.data());
}

PassSums sum_clusters(const Matrix& matrix, const Mixture& shape, const Label* labels) {
  const std::vector<double> negligible(shape.components, 0.5);
  auto sum_block = [&](Index begin, Index end, double* sums) {
    MomentSums moments(matrix, shape, shape.means, negligible.data(), sums);
    Tile<double> rows(matrix.columns);
    Posterior posterior(shape, 0);
    const std::vector<RowId> ids = listed(begin, end, nullptr);
    for_each_tile<double>(begin, end, [&](Index first, int count) {
      if (sums_across_rows(shape)) rows.gather_run(matrix, first, count);
      posterior.assign(labels + first, count);
      moments.add(rows, &ids[first - begin], count, posterior);
    });
    moments.finish();
  };
  const MomentLayout layout(shape);
  const double cycles = cycles_per_row(shape) / shape.components + 30;
  return layout.unpack(parallel_sum(matrix.rows, cycles, layout.length, sum_block).data());
}

void score_rows(const Matrix& matrix, const Mixture& mixture, const MixtureScores& out) {
  auto write = [&](const Tile<double>&, const RowId* ids, int count, const Posterior& posterior) {
    const Index first = ids[0];
    if (out.log_densities) std::copy_n(posterior.log_densities(), count, out.log_densities + first);
    for (Index j = 0; out.shares && j < mixture.components; ++j) {
      for (int lane = 0; lane < count; ++lane)
        out.shares[(first + lane) * mixture.components + j] = posterior.shares(j)[lane];
    }
    const TwoLeast<double> best = posterior.likeliest();
    for (int lane = 0; lane < count; ++lane) {
      if (out.labels) out.labels[first + lane] = Label(best.point[lane]);
      if (out.best_shares) out.best_shares[first + lane] = -best.least[lane];
    }
  };
  const double cycles = cycles_per_row(mixture),
               log_negligible = out.shares ? -kInfinity<double> : -45;
  const Index block = std::max<Index>(block_length(matrix.rows, cycles), 192);
  parallel_blocks(matrix.rows, block, cycles, [&](Index begin, Index end) {
    for_each_posterior(matrix, mixture, listed(begin, end, nullptr), nullptr, log_negligible,
                       write);
  });
}

}  // namespace covey
