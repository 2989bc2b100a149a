#include "graph/links.hpp"

#include "base/grouping.hpp"

namespace covey {
namespace {

struct Link {
  std::int32_t node;
  float weight;
};

Index block_of(Index nodes) { return divide_up(nodes, 128); }

// lister(first) gives a function for the block of nodes from `first` on. That takes a node and
// `add`, and calls add(link) for each of its links. Those to the same neighbour are summed.
template <class Lister>
Links summed(Index nodes, double cycles, Lister lister) {
  const Index block = block_of(nodes);
  std::vector<std::vector<Link>> found(divide_up(nodes, block));
  Links links{Buffer<std::int64_t>(nodes + 1, 0), {}, {}};
  parallel_blocks(nodes, block, cycles / nodes, [&](Index begin, Index end) {
    Buffer<float> sums(nodes, 0);
    Buffer<std::int32_t> linked(nodes + 1);
    const auto list = lister(begin);
    for (Index node = begin; node < end; ++node) {
      Index size = 0;
      list(node, [&](Link link) {
        linked[size] = link.node;
        size += (sums[link.node] == 0) & (link.weight > 0);
        sums[link.node] += link.weight;
      });
      links.starts[node + 1] = size;
      while (size-- > 0)
        found[begin / block].push_back({linked[size], std::exchange(sums[linked[size]], 0)});
    }
  });
  std::partial_sum(links.starts.data(), links.starts.data() + nodes + 1, links.starts.data());
  links.neighbours = Buffer<std::int32_t>(links.starts[nodes]);
  links.weights = Buffer<float>(links.starts[nodes]);
  parallel_for(found.size(), 8.0 * links.starts[nodes], [&](Index part) {
    for (Index at = links.starts[part * block]; const Link link : std::exchange(found[part], {}))
      links.neighbours[at] = link.node, links.weights[at++] = link.weight;
  });
  return links;
}

}  // namespace

Links link_neighbours(const std::int32_t* nearest, Index nodes, Index each, const float* weights) {
  // The entries of `nearest` are grouped by the block that they name, and later by the node.
  const RowId block = RowId(block_of(nodes));
  const Groups<Index> by_block(nodes * each, divide_up(nodes, block), 8,
                               [=](Index entry, auto put) { put(nearest[entry] / block, entry); });
  return summed(nodes, 60.0 * nodes * each, [&](Index first) {
    const std::span<const Index> entries = by_block[first / block];
    Groups<Link> incoming(entries.size(), block, 8, [=](Index i, auto put) {
      const Index entry = entries[i];
      put(nearest[entry] - first, Link{std::int32_t(entry / each), weights[entry % each]});
    });
    return [=, incoming = std::move(incoming)](Index node, auto add) {
      for (Index rank = 0; rank < each; ++rank) add({nearest[node * each + rank], weights[rank]});
      for (const Link link : incoming[node - first]) add(link);
    };
  });
}

Links aggregate(const Graph& graph, const std::int32_t* labels, Index count) {
  const Groups<std::int32_t> members(
      graph.nodes, count, 4, [=](Index node, auto put) { put(labels[node], std::int32_t(node)); });
  return summed(count, 12.0 * graph.starts[graph.nodes], [&](Index) {
    return [&](Index label, auto add) {
      for (const std::int32_t node : members[label]) {
        for (Index edge = graph.starts[node]; edge < graph.starts[node + 1]; ++edge)
          add({labels[graph.neighbours[edge]], graph.weights[edge]});
      }
    };
  });
}

}  // namespace covey
