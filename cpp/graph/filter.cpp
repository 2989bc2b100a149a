#include "graph/filter.hpp"

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr int kStep = kLanes<double>, kParts = kVectorsAtOnce / kStep;

// to = scale * (operator - shift) * from - last * to, on kVectorsAtOnce columns.
void step(const Graph& graph, const double* even, double scale, double shift, double last,
          const double* from, double* to) {
  Doubles along[kParts] = {};
  for (Index node = 0; node < graph.nodes; ++node) {
    for (int v = 0; v < kParts; ++v)
      along[v] += even[node] * load(from + node * kVectorsAtOnce + v * kStep);
  }
  for (Index node = 0; node < graph.nodes; ++node) {
    Doubles sums[2][kParts] = {};  // two, so that one need not wait for the other
    auto add = [&](Index edge, int slot) COVEY_INLINE_LAMBDA {
      const double* const other = from + Index(graph.neighbours[edge]) * kVectorsAtOnce;
      const Doubles weight = splat<double>(graph.weights[edge]);
      for (int v = 0; v < kParts; ++v)
        sums[slot][v] = mul_add(weight, load(other + v * kStep), sums[slot][v]);
    };
    Index edge = graph.starts[node];
    for (; edge + 1 < graph.starts[node + 1]; edge += 2) add(edge, 0), add(edge + 1, 1);
    if (edge < graph.starts[node + 1]) add(edge, 0);
    for (int v = 0; v < kParts; ++v) {
      const Index at = node * kVectorsAtOnce + v * kStep;
      const Doubles image = sums[0][v] + sums[1][v] + even[node] * along[v];
      store(to + at, scale * (image - shift * load(from + at)) - last * load(to + at));
    }
  }
}

}  // namespace

void filter_vectors(const Graph& graph, const double* even, double cut, int degree, Index width,
                    double* block, double* images) {
  const double middle = (cut - 1) / 2, radius = (cut + 1) / 2;
  const Index parts = width / kVectorsAtOnce, size = graph.nodes * kVectorsAtOnce;
  parallel_for(parts, 2.0 * parts * (degree + 1) * graph.starts[graph.nodes], [&](Index part) {
    Buffer<double> now(size), other(size, 0);
    const auto place = [&](Index i) {
      return i / kVectorsAtOnce * width + part * kVectorsAtOnce + i % kVectorsAtOnce;
    };
    for (Index i = 0; i < size; ++i) now[i] = block[place(i)];
    for (int done = 0; done < degree; ++done, std::swap(now, other)) {
      check_interrupt();
      step(graph, even, (done ? 2 : 1) / radius, middle, 1, now.data(), other.data());
    }
    step(graph, even, 1, 0, 0, now.data(), other.data());
    for (Index i = 0; i < size; ++i) block[place(i)] = now[i], images[place(i)] = other[i];
  });
}

}  // namespace covey
