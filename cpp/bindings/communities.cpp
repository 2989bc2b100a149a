#include "bindings/arrays.hpp"
#include "graph/filter.hpp"
#include "graph/links.hpp"

namespace covey {
namespace {

using Nodes = In<std::int32_t>;

Graph graph_of(const In<std::int64_t>& starts, const Nodes& neighbours, const In<float>& weights,
               const In<double>& degrees) {
  const Index nodes = degrees.size(), edges = neighbours.size();
  const std::int64_t* first = shaped(starts, nodes + 1);
  require(first[0] == 0 && first[nodes] == edges && std::is_sorted(first, first + nodes + 1),
          "the nodes do not cover the edges");
  require_below(neighbours, nodes);
  return {nodes, first, neighbours.data(), shaped(weights, edges), degrees.data()};
}

// One node's number for each node.
const std::int32_t* for_each_node(const Nodes& numbers, const Graph& graph) {
  require_below(numbers, graph.nodes);
  return shaped(numbers, graph.nodes);
}

auto arrays_of(Links links) {
  const Index starts = links.starts.size(), edges = links.weights.size();
  return std::tuple(array_of(std::move(links.starts), starts),
                    array_of(std::move(links.neighbours), edges),
                    array_of(std::move(links.weights), edges));
}

}  // namespace

void bind_communities(nb::module_& module) {
  module.def("move_nodes", [](In<std::int64_t> starts, Nodes neighbours, In<float> weights,
                              In<double> degrees, double penalty, Nodes order, Nodes communities) {
    const Graph graph = graph_of(starts, neighbours, weights, degrees);
    auto moved = copy_array(for_each_node(communities, graph), graph.nodes);
    without_gil([&] { move_nodes(graph, penalty, for_each_node(order, graph), moved.data()); });
    return moved;
  });

  module.def("aggregate_graph", [](In<std::int64_t> starts, Nodes neighbours, In<float> weights,
                                   In<double> degrees, Nodes labels) {
    const Graph graph = graph_of(starts, neighbours, weights, degrees);
    const std::int32_t* const of = for_each_node(labels, graph);
    require(graph.nodes > 0, "the graph is empty");
    const Index count = *std::max_element(of, of + graph.nodes) + 1;
    return arrays_of(without_gil([&] { return aggregate(graph, of, count); }));
  });

  module.def("filter_vectors", [](In<std::int64_t> starts, Nodes neighbours, In<float> weights,
                                  In<double> even, double cut, int degree, In<double, 2> vectors) {
    const Graph graph = graph_of(starts, neighbours, weights, even);  // it needs no degrees
    const Index width = vectors.shape(1);
    require(width % kVectorsAtOnce == 0, "an array has the wrong shape");
    auto block = copy_array(shaped(vectors, graph.nodes, width), graph.nodes, width),
         images = new_array<double>(graph.nodes, width);
    without_gil([&] {
      filter_vectors(graph, even.data(), cut, degree, width, block.data(), images.data());
    });
    return std::tuple(block, images);
  });

  module.def("link_neighbours", [](In<std::int32_t, 2> nearest, In<float> weights) {
    const Index nodes = nearest.shape(0), each = nearest.shape(1);
    require(nodes > 0, "the graph is empty");
    require_below(nearest, nodes);
    return arrays_of(without_gil(
        [&] { return link_neighbours(nearest.data(), nodes, each, shaped(weights, each)); }));
  });

  module.def("refine_communities",
             [](In<std::int64_t> starts, Nodes neighbours, In<float> weights, In<double> degrees,
                double penalty, Nodes order, Nodes communities) {
               const Graph graph = graph_of(starts, neighbours, weights, degrees);
               auto pieces = new_array<std::int32_t>(graph.nodes);
               without_gil([&] {
                 refine_communities(graph, penalty, for_each_node(order, graph),
                                    for_each_node(communities, graph), pieces.data());
               });
               return pieces;
             });
}

}  // namespace covey
