#include "hierarchy/merges.hpp"
#include "neighbours/probe.hpp"

namespace covey {
namespace {

// An order for pairs of equal cost that both ends agree on. It is scrambled, so that on a grid
// many pairs choose each other, and do not all point the same way.
std::uint64_t tie_rank(RowId a, RowId b) {
  std::uint64_t rank = std::uint64_t(std::min(a, b)) << 32 | std::max(a, b);
  rank = (rank ^ rank >> 32) * 0x9e3779b97f4a7c15;
  return (rank ^ rank >> 29) * 0xbf58476d1ce4e5b9;
}

}  // namespace

void find_partners(const Space& space, const Centroids& clusters, const bool* seekers,
                   RowId* partners) {
  const Tree& tree = space.tree;
  const RowId* const order = tree.order();
  // A place's span is its inverse weight, as a share of the greatest.
  const double lightest = *std::min_element(clusters.weights, clusters.weights + clusters.count);
  Buffer<double> spans(tree.size());
  for (Index place = 0; place < tree.size(); ++place)
    spans[place] = lightest / clusters.weights[order[place]];
  const Buffer<double> node_spans = tree.summarise<double>(
      [&](Index place) { return spans[place]; }, [](double a, double b) { return greater(a, b); });
  const Index wanted = std::count(seekers, seekers + clusters.count, true);

  auto search = [&]<class Probe>(Probe& probe, const RowId* places, int count) {
    typename Probe::Values bases{}, slopes{}, costs, blurs;
    RowId best[Probe::kCount];
    double limits_span = 0;  // for which the probe's limits hold
    auto adopt = [&](int lane, RowId partner, double cost) {
      const auto [base, slope] = clusters.reach(order[places[lane]], cost, blurs[lane]);
      best[lane] = partner, costs[lane] = cost, limits_span = -1;
      bases[lane] = base, slopes[lane] = slope / lightest;
    };
    // A fair first guess spares the first leaves many measurements.
    for (int lane = 0; lane < count; ++lane) {
      const RowId own = order[places[lane]], next = order[places[lane] ? places[lane] - 1 : 1];
      const RowId guess = partners[own] == own ? next : partners[own];
      blurs[lane] = clusters.blur(own);
      adopt(lane, guess, clusters.cost(own, guess));
    }
    auto admit = [&](Node node) {
      const double span = node_spans[node.id];
      if (std::exchange(limits_span, span) != span) probe.set_limits(bases, slopes, span);
      return kAllLanes;
    };
    auto consider = [&](Index place, Lanes lanes) {
      for_each_bit(lanes, [&](int lane) {
        const RowId own = order[places[lane]], other = order[place];
        if (own == other) return;
        const double square =
            Probe::kExact ? probe.distance(lane, place) : clusters.rounded_square(own, other);
        if (square >= bases[lane] + slopes[lane] * spans[place]) return;
        const double cost = clusters.cost(own, other);
        if (cost < costs[lane] ||
            (cost == costs[lane] && tie_rank(own, other) < tie_rank(own, best[lane])))
          adopt(lane, other, cost);
      });
    };
    probe.walk(admit, [&](Node leaf, Lanes lanes) {
      probe.scan(leaf, lanes, bases, slopes, spans.data(), consider);
    });
    for (int lane = 0; lane < count; ++lane) partners[order[places[lane]]] = best[lane];
  };
  probe_all(space, [&](Index place) { return seekers[order[place]]; }, search, wanted);
}

}  // namespace covey
