// The kernels of agglomerative clustering. A merge names one part of each of its two clusters.
#pragma once

#include <span>
#include <vector>

#include "hierarchy/centroids.hpp"
#include "neighbours/space.hpp"

namespace covey {

struct Merges {
  std::vector<RowId> ends;  // the merged cluster lives on under the first of each pair
  std::vector<double> costs;

  void add(RowId kept, RowId gone, double cost) {
    ends.push_back(kept), ends.push_back(gone), costs.push_back(cost);
  }
  Index count() const { return costs.size(); }
};

enum class Rule { kSingle, kAverage, kComplete };

// Each part's share of a merged cluster's weight. Neither rounds to zero, as 1 - the other could.
struct Shares {
  double first, second;

  static Shares of(double first, double second) {
    return {first / (first + second), second / (first + second)};
  }
};

// The distance to a merged cluster, from those to its parts.
template <Rule rule>
COVEY_INLINE double merged_distance(double first, double second, Shares shares) {
  if constexpr (rule == Rule::kAverage) return first * shares.first + second * shares.second;
  return rule == Rule::kSingle ? lesser(first, second) : greater(first, second);
}

template <class Body>
auto with_rule(Rule rule, Body body) {
  if (rule == Rule::kSingle) return body.template operator()<Rule::kSingle>();
  if (rule == Rule::kAverage) return body.template operator()<Rule::kAverage>();
  return body.template operator()<Rule::kComplete>();
}

// For each seeker, writes the cluster that Ward's method would soonest merge it with. `space` is
// of the means. On entry, a seeker's partner is a guess, or else itself.
void find_partners(const Space& space, const Centroids& clusters, const bool* seekers,
                   RowId* partners);

// The first `count` merges that a chain of nearest neighbours finds, which are in no order of cost.
Merges chain_centroids(Centroids clusters, Index count);

// All merges of a symmetric matrix of finite distances, in no order of cost. It is overwritten.
Merges chain_matrix(double* distances, std::vector<double> weights, Rule rule);
Merges chain_ward_matrix(double* distances, std::vector<double> weights);

// The merges in turn, each the cheapest between two clusters that an edge joins. No edge repeats.
Merges merge_along_edges(Centroids clusters, std::span<const RowId> edges);
Merges merge_along_edges(Index size, std::span<const RowId> edges, const double* lengths,
                         Rule rule);

// Writes SciPy's rows for edges taken in order, less those within a cluster. Returns how many.
Index write_linkage(Index size, std::span<const RowId> edges, const double* heights, double* out);

}  // namespace covey
