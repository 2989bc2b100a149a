// Edges are taken one at a time, shortest first. That makes a binary tree of clusters, and those in
// it that last for no range of lengths are then taken out, as equal edges are cut together.
#include "neighbours/condense.hpp"

#include <tuple>

#include "base/grouping.hpp"
#include "base/shared.hpp"

namespace covey {
namespace {

constexpr Label kNone = -1;

struct Edge {
  double length;
  RowId a, b;
};

// A set of points that grows until it first belongs to a cluster. Its root is its least point.
struct Group {
  RowId parent;
  Label size;  // or, once it is in a cluster, ~cluster
};

struct Cluster {
  double start;  // the length at which it forms
  RowId least;   // of the points that formed it or its descendants
  Label top;     // an ancestor or itself
  Label parent = kNone;
};

class BinaryTree {
 public:
  BinaryTree(Index points, Index least_size, double* exits)
      : groups(points), least_size_(std::min(least_size, points)), exits_(exits) {
    parallel_each(points, 2, [&](Index point) { groups[point] = {RowId(point), 1}; });
  }

  void add(std::span<const Edge> edges) {
    for (std::size_t i = 0; i < edges.size(); ++i) {
      if (i % 65536 == 0) check_interrupt();
      if (i + 32 < edges.size()) {
        for (const RowId end : {edges[i + 32].a, edges[i + 32].b}) __builtin_prefetch(&groups[end]);
        for (const RowId end : {edges[i + 16].a, edges[i + 16].b}) {
          __builtin_prefetch(&groups[groups[end].parent]);
          __builtin_prefetch(&exits_[groups[end].parent]);
        }
      }
      join(root(edges[i].a), root(edges[i].b), edges[i].length);
    }
  }

  // Any number of threads may ask at once.
  RowId root(RowId at) {
    for (;;) {
      const RowId parent = load_shared(groups[at].parent),
                  above = load_shared(groups[parent].parent);
      if (parent == above) return parent;
      store_shared(groups[at].parent, above);
      at = above;
    }
  }

  Buffer<Group> groups;
  std::vector<Cluster> clusters;

 private:
  Label cluster_of(RowId group) {
    Label at = ~groups[group].size;
    while (clusters[at].top != at) at = clusters[at].top = clusters[clusters[at].top].top;
    return at;
  }

  Label new_cluster(double length, RowId least) {
    clusters.push_back({length, least, Label(clusters.size())});
    return clusters.back().top;
  }

  void enter(RowId group, Label cluster, double length) {
    groups[group].size = ~cluster, exits_[group] = length;
    if (clusters[cluster].start == length)
      clusters[cluster].least = lesser(clusters[cluster].least, group);
  }

  void join(RowId a, RowId b, double length) {
    const RowId low = lesser(a, b), high = greater(a, b);
    const bool a_is_in = groups[a].size < 0, b_is_in = groups[b].size < 0;
    if (!a_is_in && !b_is_in) {
      groups[high].parent = low;
      if ((groups[low].size += groups[high].size) >= least_size_)
        enter(low, new_cluster(length, low), length);
    } else if (a_is_in != b_is_in) {
      enter(a_is_in ? b : a, cluster_of(a_is_in ? a : b), length);
    } else {
      const Label left = cluster_of(a), right = cluster_of(b);
      const Label both = new_cluster(length, lesser(clusters[left].least, clusters[right].least));
      for (const Label child : {left, right}) clusters[child].parent = clusters[child].top = both;
    }
  }

  const Index least_size_;
  double* const exits_;
};

// Keeps the clusters that last, and gives each one of the binary tree its number among those.
// Their order does not depend on which of several equal edges came first.
Condensed lasting(std::vector<Cluster>& clusters, std::vector<Label>& numbers) {
  const Label count = Label(clusters.size());
  std::vector<Label> order, children(count), child(count, kNone);
  for (Label at = count; at-- > 0;) {
    Cluster& cluster = clusters[at];
    const bool lasts = cluster.parent == kNone || cluster.start < clusters[cluster.parent].start;
    cluster.top = lasts ? at : clusters[cluster.parent].top;
    if (lasts) order.push_back(at);
  }
  std::ranges::reverse(order);
  auto parent_of = [&](Label at) { return clusters[clusters[at].parent].top; };
  const auto below_root = [&] { return std::span(order).first(order.size() - 1); };
  for (const Label at : below_root()) {
    const Label parent = parent_of(at);
    if (children[parent]++ == 0 || clusters[at].least < clusters[parent].least)
      clusters[parent].least = clusters[at].least, child[parent] = at;
  }
  std::ranges::sort(order, {},
                    [&](Label at) { return std::tuple(clusters[at].start, clusters[at].least); });

  // One with a single child is that child, grown.
  Label kept = 0;
  for (const Label at : order) numbers[at] = children[at] == 1 ? numbers[child[at]] : kept++;
  Condensed tree{std::vector(kept, kNone), std::vector(kept, kInfinity<double>)};
  for (const Label at : below_root()) {
    if (children[parent_of(at)] == 1) continue;
    tree.parents[numbers[at]] = numbers[parent_of(at)];
    tree.births[numbers[at]] = clusters[parent_of(at)].start;
  }
  for (Label at = 0; at < count; ++at) numbers[at] = numbers[clusters[at].top];
  return tree;
}

}  // namespace

Condensed condense(Index points, const RowId* ends, const double* lengths, Index least_size,
                   Label* homes, double* exits) {
  const Buffer<Edge> edges = sorted(
      points - 1, [=](Index i) { return Edge{std::abs(lengths[i]), ends[2 * i], ends[2 * i + 1]}; },
      [](const Edge& edge) { return std::bit_cast<std::uint64_t>(edge.length); });
  BinaryTree binary(points, least_size, exits);
  binary.add({edges.data(), std::size_t(edges.size())});
  std::vector<Label> numbers(binary.clusters.size());
  Condensed tree = lasting(binary.clusters, numbers);
  parallel_each(points, 20, [&](Index point) {
    const RowId root = binary.root(RowId(point));
    if (root != point) exits[point] = exits[root];
    const Label entered = ~binary.groups[root].size, parent = binary.clusters[entered].parent;
    const bool is_late = parent != kNone && binary.clusters[parent].start == exits[root];
    homes[point] = numbers[is_late ? parent : entered];
  });
  return tree;
}

}  // namespace covey
