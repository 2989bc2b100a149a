// Makes the links of graphs.
#pragma once

#include "graph/communities.hpp"

namespace covey {

// As in a `Graph`.
struct Links {
  Buffer<std::int64_t> starts;
  Buffer<std::int32_t> neighbours;
  Buffer<float> weights;
};

// Links each node both ways with its `each` nearest, by the weight of their rank.
Links link_neighbours(const std::int32_t* nearest, Index nodes, Index each, const float* weights);

// The graph with one node for each of `count` labels, and the summed links of those that have it.
Links aggregate(const Graph& graph, const std::int32_t* labels, Index count);

}  // namespace covey
