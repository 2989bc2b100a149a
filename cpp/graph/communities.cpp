#include "graph/communities.hpp"

#include <deque>
#include <numeric>
#include <span>

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr Index kNodesPerCheck = 1 << 14;
// Of a node's degree. Rounding must not move a node back and forth for ever.
constexpr double kLeastGain = 1e-9;

// Nodes are visited in random order, so their links are fetched ahead: where they lie, then them.
COVEY_INLINE void prefetch(const Graph& graph, std::int32_t later, std::int32_t soon) {
  __builtin_prefetch(graph.starts + later);
  __builtin_prefetch(graph.degrees + later);
  for (const Index ahead : {0, 16, 32}) {
    const Index edge = lesser<Index>(graph.starts[soon] + ahead, graph.starts[soon + 1]);
    __builtin_prefetch(graph.neighbours + edge);
    __builtin_prefetch(graph.weights + edge);
  }
}

// Nodes in labelled groups, with each group's total degree.
class Partition {
 public:
  Partition(const Graph& graph, double penalty, std::int32_t* labels)
      : graph_(graph),
        penalty_(penalty),
        labels_(labels),
        totals_(graph.nodes, 0),
        links_(graph.nodes, 0),
        linked_(graph.nodes + 1) {
    for (Index node = 0; node < graph.nodes; ++node) totals_[labels[node]] += graph.degrees[node];
  }

  // Moves the node to the best group among those of its allowed neighbours. True if it moved.
  template <class Allowed>
  bool move(std::int32_t node, Allowed allowed) {
    // Without branches, which would be guessed wrong half the time.
    Index count = 0;
    for (auto edge = graph_.starts[node], end = graph_.starts[node + 1]; edge < end; ++edge) {
      const std::int32_t other = graph_.neighbours[edge], group = linked_[count] = labels_[other];
      const float weight = graph_.weights[edge] * ((other != node) & allowed(other));
      count += (links_[group] == 0) & (weight > 0);
      links_[group] += weight;
    }
    const double degree = graph_.degrees[node];
    const auto gain = [&](std::int32_t group) {
      return links_[group] - penalty_ * degree * totals_[group];
    };
    const std::int32_t own = labels_[node];
    totals_[own] -= degree;
    double best = gain(own) + kLeastGain * degree;
    std::int32_t chosen = own;
    for (const std::int32_t group : std::span(linked_.data(), count)) {
      const double offered = gain(group);
      chosen = offered > best ? group : chosen;
      best = greater(best, offered);
      links_[group] = 0;
    }
    totals_[labels_[node] = chosen] += degree;
    return chosen != own;
  }

 private:
  const Graph& graph_;
  const double penalty_;
  std::int32_t* labels_;
  Buffer<double> totals_, links_;
  Buffer<std::int32_t> linked_;
};

}  // namespace

void move_nodes(const Graph& graph, double penalty, const std::int32_t* order,
                std::int32_t* communities) {
  Partition partition(graph, penalty, communities);
  std::deque<std::int32_t> queue(order, order + graph.nodes);
  Buffer<std::uint8_t> is_queued(graph.nodes, 1);
  for (Index visit = 0; !queue.empty(); ++visit) {
    if (visit % kNodesPerCheck == 0) check_interrupt();
    const std::int32_t node = queue.front();
    if (queue.size() > 8) prefetch(graph, queue[8], queue[4]);
    queue.pop_front();
    is_queued[node] = 0;
    if (!partition.move(node, [](std::int32_t) { return true; })) continue;
    for (auto edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge) {
      const std::int32_t other = graph.neighbours[edge];
      if (is_queued[other] | (communities[other] == communities[node])) continue;
      is_queued[other] = 1;
      queue.push_back(other);
    }
  }
}

void refine_communities(const Graph& graph, double penalty, const std::int32_t* order,
                        const std::int32_t* communities, std::int32_t* pieces) {
  std::iota(pieces, pieces + graph.nodes, 0);
  Partition partition(graph, penalty, pieces);
  Buffer<std::uint8_t> is_joined(graph.nodes, 0);
  for (Index visit = 0; visit < graph.nodes; ++visit) {
    if (visit % kNodesPerCheck == 0) check_interrupt();
    const std::int32_t node = order[visit];
    if (visit + 8 < graph.nodes) prefetch(graph, order[visit + 8], order[visit + 4]);
    const auto is_fellow = [&](std::int32_t other) {
      return communities[other] == communities[node];
    };
    if (!is_joined[node] && partition.move(node, is_fellow)) is_joined[pieces[node]] = 1;
  }
}

}  // namespace covey
