// Merging that is confined to the edges of a graph. A merge may then make a cheaper one possible,
// so they are made strictly in turn.
#include <queue>
#include <tuple>
#include <utility>

#include "hierarchy/merges.hpp"
#include "neighbours/forest.hpp"

namespace covey {
namespace {

// Clusters are numbered as in SciPy: the rows, and then one for each merge.
class Graph {
 public:
  template <class Cost>
  Graph(Index size, std::span<const RowId> edges, Cost cost_of_edge)
      : links_(2 * size - 1), rows_(size), is_gone_(2 * size - 1), slots_(2 * size - 1, -1) {
    std::iota(rows_.begin(), rows_.end(), RowId(0));
    for (std::size_t edge = 0; 2 * edge < edges.size(); ++edge) {
      const RowId a = edges[2 * edge], b = edges[2 * edge + 1];
      if (edge % 4096 == 0) check_interrupt();
      if (a == b) continue;
      const double cost = cost_of_edge(edge);
      links_[a].push_back({b, cost}), links_[b].push_back({a, cost});
    }
    for (Index cluster = 0; cluster < size; ++cluster) offer(RowId(cluster));
  }

  // merge(kept, gone) returns the cost for a neighbour of both, given its two costs.
  // reprice(kept, neighbour, cost) then has the last word on every neighbour. All go by rows.
  template <class Merge, class Reprice>
  Merges run(Merge merge, Reprice reprice) {
    Merges merges;
    while (!offers_.empty()) {
      check_interrupt();
      const auto [cost, a, b] = offers_.top();
      offers_.pop();
      if (is_gone_[a]) continue;
      if (is_gone_[b]) {
        offer(a);
        continue;
      }
      const RowId merged = RowId(rows_.size()), kept = rows_[a], gone = rows_[b];
      merges.add(kept, gone, cost);
      rows_.push_back(kept);
      is_gone_[a] = is_gone_[b] = true;
      links_[merged] = united(a, b, merge(kept, gone));
      for (Link& link : links_[merged]) {
        link.cost = reprice(kept, rows_[link.to], link.cost);
        add_link(link.to, {merged, link.cost});
      }
      offer(merged);
    }
    return merges;
  }

 private:
  struct Link {
    RowId to;
    double cost;
  };
  using Offer = std::tuple<double, RowId, RowId>;

  // Each cluster offers its cheapest link to an older one. Those can vanish, but never change.
  void offer(RowId cluster) {
    Offer best{kInfinity<double>, cluster, cluster};
    for (const Link link : links_[cluster]) {
      if (link.to < cluster && !is_gone_[link.to])
        best = std::min(best, {link.cost, cluster, link.to});
    }
    if (std::get<2>(best) != cluster) offers_.push(best);
  }

  template <class Both>
  std::vector<Link> united(RowId a, RowId b, Both both) {
    std::vector<Link> all;
    for (const RowId part : {a, b}) {
      for (const Link link : std::exchange(links_[part], {})) {
        if (is_gone_[link.to]) continue;
        if (Index& slot = slots_[link.to]; slot < 0) {
          slot = all.size(), all.push_back(link);
        } else {
          all[slot].cost = both(all[slot].cost, link.cost);
        }
      }
    }
    for (const Link link : all) slots_[link.to] = -1;
    return all;
  }

  void add_link(RowId cluster, Link link) {
    std::vector<Link>& links = links_[cluster];
    if (links.size() == links.capacity()) {
      std::erase_if(links, [&](Link old) { return is_gone_[old.to]; });
      links.reserve(links.size() * 3 / 2);
    }
    links.push_back(link);
  }

  std::vector<std::vector<Link>> links_;
  std::vector<RowId> rows_;  // the one that stands for each cluster
  std::vector<std::uint8_t> is_gone_;
  std::vector<Index> slots_;  // where each neighbour is in the list being united
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers_;
};

}  // namespace

Merges merge_along_edges(Centroids clusters, std::span<const RowId> edges) {
  Graph graph(clusters.count, edges,
              [&](Index edge) { return clusters.cost(edges[2 * edge], edges[2 * edge + 1]); });
  return graph.run(
      [&](RowId kept, RowId gone) {
        clusters.merge(kept, gone);
        return [](double either, double) { return either; };
      },
      [&](RowId kept, RowId neighbour, double) { return clusters.cost(kept, neighbour); });
}

Merges merge_along_edges(Index size, std::span<const RowId> edges, const double* lengths,
                         Rule rule) {
  Graph graph(size, edges, [&](Index edge) { return lengths[edge]; });
  std::vector<double> sizes(size, 1);
  return with_rule(rule, [&]<Rule known>() {
    return graph.run(
        [&](RowId kept, RowId gone) {
          const Shares shares = Shares::of(sizes[kept], sizes[gone]);
          sizes[kept] += sizes[gone];
          return [shares](double a, double b) { return merged_distance<known>(a, b, shares); };
        },
        [](RowId, RowId, double cost) { return cost; });
  });
}

Index write_linkage(Index size, std::span<const RowId> edges, const double* heights, double* out) {
  Forest forest(size);
  std::vector<double> numbers(size), sizes(size, 1);
  std::iota(numbers.begin(), numbers.end(), 0.0);
  Index count = 0;
  for (std::size_t edge = 0; 2 * edge < edges.size(); ++edge) {
    if (edge % 65536 == 0) check_interrupt();
    const RowId a = forest.root(edges[2 * edge]), b = forest.root(edges[2 * edge + 1]);
    if (a == b) continue;
    double* const row = out + 4 * count;
    row[0] = lesser(numbers[a], numbers[b]), row[1] = greater(numbers[a], numbers[b]);
    row[2] = heights[edge], row[3] = sizes[a] + sizes[b];
    const RowId root = forest.join(a, b).first;
    numbers[root] = double(size + count++), sizes[root] = row[3];
  }
  return count;
}

}  // namespace covey
