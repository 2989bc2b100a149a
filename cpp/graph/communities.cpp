#include "graph/communities.hpp"

#include <list>
#include <mutex>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr Index kNodesPerCheck = 1 << 14;
// Of a node's degree. Rounding must not move a node back and forth for ever.
constexpr double kLeastGain = 1e-9;

// While so many nodes wait, a share of them choose at once, each unaware of the others. That could
// go round in circles, so it ends after some visits to each node.
constexpr Index kCrowd = 1 << 13, kShares = 16, kMostVisits = 40, kPlans = 64;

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

// The weight of one node's links to each group. One per task.
struct Tally {
  explicit Tally(Index nodes) : links(nodes, 0), linked(nodes + 1) {}

  Buffer<double> links;  // all zero between nodes
  Buffer<std::int32_t> linked;
};

// As many tallies as there are tasks at once, as a new one takes longer to clear than a task to
// run.
class Tallies {
 public:
  template <class Use>
  void lend(Index nodes, Use use) {
    std::list<Tally> own;
    if (std::lock_guard lock(mutex_); !spare_.empty())
      own.splice(own.end(), spare_, spare_.begin());
    use(own.empty() ? own.emplace_back(nodes) : own.front());
    std::lock_guard lock(mutex_);
    spare_.splice(spare_.begin(), own);
  }

 private:
  std::mutex mutex_;
  std::list<Tally> spare_;
};

// A node's best group, and how much more it is linked to that than to its own.
struct Choice {
  std::int32_t group;
  double links;
};

// Nodes in labelled groups, with each group's total degree.
class Partition {
 public:
  Partition(const Graph& graph, double penalty, std::int32_t* labels)
      : graph_(graph), penalty_(penalty), labels_(labels), totals_(graph.nodes, 0) {
    for (Index node = 0; node < graph.nodes; ++node) totals_[labels[node]] += graph.degrees[node];
  }

  // Among the groups of its allowed neighbours.
  template <class Allowed>
  Choice choose(std::int32_t node, const Tally& tally, Allowed allowed) const {
    // Without branches, which would be guessed wrong half the time.
    const auto& [links, linked] = tally;
    Index count = 0;
    for (auto edge = graph_.starts[node], end = graph_.starts[node + 1]; edge < end; ++edge) {
      const std::int32_t other = graph_.neighbours[edge], group = linked[count] = labels_[other];
      const float weight = graph_.weights[edge] * ((other != node) & allowed(other));
      count += (links[group] == 0) & (weight > 0);
      links[group] += weight;
    }
    const double own = links[labels_[node]];
    double best = kLeastGain * graph_.degrees[node];
    Choice chosen{labels_[node], 0};
    for (const std::int32_t group : std::span(linked.data(), count)) {
      const Choice offer{group, std::exchange(links[group], 0) - own};
      const double offered = gain(node, offer);
      chosen.group = offered > best ? group : chosen.group;
      chosen.links = offered > best ? offer.links : chosen.links;
      best = greater(best, offered);
    }
    return chosen;
  }

  // Moves the node if it gains by that, as the groups' totals now are.
  bool move(std::int32_t node, Choice choice) {
    const double degree = graph_.degrees[node];
    if (!(gain(node, choice) > kLeastGain * degree)) return false;
    totals_[labels_[node]] -= degree;
    totals_[labels_[node] = choice.group] += degree;
    return true;
  }

 private:
  // Below zero for its own group.
  double gain(std::int32_t node, Choice choice) const {
    const double degree = graph_.degrees[node];
    return choice.links -
           penalty_ * degree * (totals_[choice.group] - totals_[labels_[node]] + degree);
  }

  const Graph& graph_;
  const double penalty_;
  std::int32_t* labels_;
  Buffer<double> totals_;
};

// The moves that some nodes have chosen, and after each the neighbours that it would unsettle.
struct Plan {
  struct Move {
    std::int32_t node;
    Choice choice;
    Index end;  // of its neighbours
  };
  std::vector<Move> moves;
  std::vector<std::int32_t> neighbours;
};

}  // namespace

void move_nodes(const Graph& graph, double penalty, const std::int32_t* order,
                std::int32_t* communities) {
  Partition partition(graph, penalty, communities);
  std::vector<std::int32_t> queue(order, order + graph.nodes);
  Buffer<std::uint8_t> is_queued(graph.nodes, 1);
  Index first = 0;
  const auto make = [&](Plan& plan, Index begin, Index end, const Tally& tally) {
    plan.moves.clear(), plan.neighbours.clear();
    for (Index at = first + begin; at < first + end; ++at) {
      if (at + 8 < Index(queue.size())) prefetch(graph, queue[at + 8], queue[at + 4]);
      const std::int32_t node = queue[at];
      const Choice choice = partition.choose(node, tally, [](std::int32_t) { return true; });
      if (choice.group == communities[node]) continue;
      for (auto edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge) {
        const std::int32_t other = graph.neighbours[edge];
        if (!is_queued[other] & (communities[other] != choice.group) & (other != node))
          plan.neighbours.push_back(other);
      }
      plan.moves.push_back({node, choice, Index(plan.neighbours.size())});
    }
  };
  const auto enqueue = [&](std::int32_t node) {
    if (!std::exchange(is_queued[node], 1)) queue.push_back(node);
  };
  const auto follow = [&](const Plan& plan) {
    for (auto next = plan.neighbours.begin(); const auto& [node, choice, end] : plan.moves) {
      const auto own = std::exchange(next, plan.neighbours.begin() + end);
      partition.move(node, choice) ? void(std::for_each(own, next, enqueue)) : enqueue(node);
    }
  };

  Tallies tallies;
  std::vector<Plan> plans(kPlans);
  for (Index waiting;
       (waiting = queue.size() - first) >= kCrowd && first < kMostVisits * graph.nodes;) {
    const Index count = waiting / kShares;
    for (Index at = first; at < first + count; ++at) is_queued[queue[at]] = 0;
    parallel_for(kPlans, 15.0 * count * graph.starts[graph.nodes] / graph.nodes, [&](Index i) {
      tallies.lend(graph.nodes, [&](const Tally& tally) {
        make(plans[i], count * i / kPlans, count * (i + 1) / kPlans, tally);
      });
    });
    std::for_each(plans.begin(), plans.end(), follow);
    first += count;
  }
  for (const Tally tally(graph.nodes); first < Index(queue.size()); ++first) {
    if (first % kNodesPerCheck == 0) check_interrupt();
    is_queued[queue[first]] = 0;
    make(plans[0], 0, 1, tally);
    follow(plans[0]);
  }
}

void refine_communities(const Graph& graph, double penalty, const std::int32_t* order,
                        const std::int32_t* communities, std::int32_t* pieces) {
  std::iota(pieces, pieces + graph.nodes, 0);
  Partition partition(graph, penalty, pieces);
  Buffer<std::uint8_t> is_joined(graph.nodes, 0);
  const Tally tally(graph.nodes);
  for (Index visit = 0; visit < graph.nodes; ++visit) {
    if (visit % kNodesPerCheck == 0) check_interrupt();
    const std::int32_t node = order[visit];
    if (visit + 8 < graph.nodes) prefetch(graph, order[visit + 8], order[visit + 4]);
    const auto is_fellow = [&](std::int32_t other) {
      return communities[other] == communities[node];
    };
    if (!is_joined[node] && partition.move(node, partition.choose(node, tally, is_fellow)))
      is_joined[pieces[node]] = 1;
  }
}

}  // namespace covey
