// The two loops over nodes of the Leiden algorithm (Traag, Waltman and van Eck 2019).
#pragma once

#include <cstdint>

#include "base/buffer.hpp"

namespace covey {

// A symmetric graph in compressed rows. A node's link to itself counts only in its degree.
struct Graph {
  Index nodes;
  const std::int64_t* starts;
  const std::int32_t* neighbours;
  const float* weights;
  const double* degrees;
};

// Both raise the weight inside communities, less `penalty` times the product of the degrees of each
// pair of nodes inside one. They visit the nodes in `order`, and their labels are below `nodes`.

// Moves nodes to a neighbour's community, and again those whose neighbours have moved.
void move_nodes(const Graph& graph, double penalty, const std::int32_t* order,
                std::int32_t* communities);

// Splits each community into connected pieces: a node that is still alone joins its best one.
void refine_communities(const Graph& graph, double penalty, const std::int32_t* order,
                        const std::int32_t* communities, std::int32_t* pieces);

}  // namespace covey
