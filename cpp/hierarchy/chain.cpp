// The chain of nearest neighbours (Murtagh 1983): follow each cluster to its nearest until two
// choose each other, merge those, and go on from what is left. A merge takes three searches.
#include <utility>

#include "hierarchy/merges.hpp"

namespace covey {
namespace {

struct Choice {
  RowId cluster;
  double cost;
};

// `clusters.nearest(a, rival)` is another only if that costs less than the rival.
template <class Clusters>
Merges follow_chain(Clusters&& clusters, Index size, Index count) {
  enum State : std::uint8_t { kFree, kChained, kGone };
  std::vector<State> states(size, kFree);
  std::vector<RowId> chain;
  Merges merges;
  for (RowId first = 0; merges.count() < count;) {
    if (size > 256 || merges.count() % 16 == 0) check_interrupt();
    if (chain.empty()) {
      while (states[first] == kGone) ++first;
      chain.push_back(first), states[first] = kChained;
    }
    const RowId last = chain.back();
    RowId rival = chain.size() > 1 ? chain.end()[-2] : last + 1;
    while (states[rival] == kGone) ++rival;
    const RowId nearest = clusters.nearest(last, {rival, clusters.cost(last, rival)});
    // Only rounding can lead back to an earlier link, and then the last link is as good.
    if (states[nearest] == kFree) {
      chain.push_back(nearest), states[nearest] = kChained;
      continue;
    }
    const RowId kept = std::max(last, rival), gone = std::min(last, rival);
    merges.add(kept, gone, clusters.cost(last, rival));
    clusters.merge(kept, gone);
    states[kept] = kFree, states[gone] = kGone;
    chain.resize(chain.size() - 2);
  }
  return merges;
}

// Centroids in a tree, whose boxes grow to follow the means. They are numbered by place.
class CentroidTree {
 public:
  explicit CentroidTree(Centroids clusters)
      : clusters_(clusters),
        tree_(Matrix::of(clusters.means, clusters.count, clusters.columns), kLeafSize),
        inverses_(clusters.count) {
    for (Index place = 0; place < clusters.count; ++place)
      inverses_[place] = 1 / clusters.weights[row(place)];
    node_inverses_ = tree_.summarise<double>([&](Index place) { return inverses_[place]; },
                                             [](double a, double b) { return greater(a, b); });
  }

  RowId row(Index place) const { return tree_.order()[place]; }
  double cost(RowId a, RowId b) const { return clusters_.cost(row(a), row(b)); }

  RowId nearest(RowId a, Choice rival) {
    seeker_ = a, best_ = rival, blur_ = clusters_.blur(row(a));
    reach_ = clusters_.reach(row(a), rival.cost, blur_);
    with_width(clusters_.columns, [&](auto width) { search(tree_.root(), width); });
    return best_.cluster;
  }

  void merge(RowId kept, RowId gone) {
    clusters_.merge(row(kept), row(gone));
    tree_.move(kept, clusters_.mean(row(kept)));
    inverses_[kept] = 1 / clusters_.weights[row(kept)], inverses_[gone] = 0;
    reweigh(tree_.root(), kept), reweigh(tree_.root(), gone);
  }

 private:
  static constexpr Index kLeafSize = 16;

  bool reaches(double square, double inverse) const {
    return inverse > 0 && square < reach_.base + reach_.slope * inverse;
  }

  template <class Width>
  double square_to_box(Node node, Width width) const {
    const double *x = tree_.point(seeker_), *low = tree_.box(node), *high = low + width;
    return sum_squares(width, [&](auto at) COVEY_INLINE_LAMBDA {
      return at(x) - lesser(greater(at(x), at(low)), at(high));
    });
  }

  template <class Width>
  void search(Node node, Width width) {
    if (node.is_leaf()) {
      for (Index place = tree_.begin(node), end = tree_.end(node); place < end; ++place) {
        if (inverses_[place] == 0 || place == seeker_) continue;
        const double square = sum_squares(width, [&](auto at) COVEY_INLINE_LAMBDA {
          return at(tree_.point(seeker_)) - at(tree_.point(place));
        });
        if (!reaches(square, inverses_[place])) continue;
        if (const double found = cost(seeker_, RowId(place)); found < best_.cost)
          best_ = {RowId(place), found}, reach_ = clusters_.reach(row(seeker_), found, blur_);
      }
      return;
    }
    const Node children[2] = {node.left(), node.right()};
    const double squares[2] = {square_to_box(children[0], width),
                               square_to_box(children[1], width)};
    for (const int side : {squares[1] < squares[0], squares[1] >= squares[0]}) {
      if (reaches(squares[side], node_inverses_[children[side].id])) search(children[side], width);
    }
  }

  void reweigh(Node node, Index place) {
    double& greatest = node_inverses_[node.id];
    if (node.is_leaf()) {
      greatest =
          *std::max_element(&inverses_[tree_.begin(node)], inverses_.data() + tree_.end(node));
      return;
    }
    reweigh(place < tree_.end(node.left()) ? node.left() : node.right(), place);
    greatest = greater(node_inverses_[node.left().id], node_inverses_[node.right().id]);
  }

  Centroids clusters_;
  Tree tree_;
  Buffer<double> inverses_, node_inverses_;  // of the weights, or the least; 0 for what is gone
  RowId seeker_ = 0;
  Choice best_{};
  double blur_ = 0;
  Centroids::Reach reach_{};
};

// A square matrix whose columns are never walked, as that would miss the cache at every step.
// Instead a row, when it is next read, catches up on the merges that it has missed.
template <Rule rule, bool IsWard = false>
class LazyMatrix {
 public:
  LazyMatrix(double* distances, std::vector<double> weights)
      : distances_(distances), size_(weights.size()), weights_(std::move(weights)), seen_(size_) {
    for (Index a = 0; a < size_; ++a) distances[a * size_ + a] = kInfinity<double>;
  }

  double cost(RowId a, RowId b) { return row(a)[b]; }

  RowId nearest(RowId a, Choice rival) {
    constexpr Index kStretch = 8 * kLanes<double>;
    const double* const from = row(a);
    for (Index begin = 0; begin < size_; begin += kStretch) {
      if (begin + kStretch <= size_) {
        Doubles least = load(from + begin);
        COVEY_UNROLL
        for (Index b = kLanes<double>; b < kStretch; b += kLanes<double>)
          least = lesser(least, load(from + begin + b));
        if (!sign_bits(Doubles(least < rival.cost))) continue;
      }
      for (Index b = begin, end = lesser(begin + kStretch, size_); b < end; ++b) {
        if (from[b] < rival.cost) rival = {RowId(b), from[b]};
      }
    }
    return rival.cluster;
  }

  void merge(RowId kept, RowId gone) {
    double* __restrict const to = row(kept);
    const double* __restrict const from = row(gone);
    const Shares shares = Shares::of(weights_[kept], weights_[gone]);
    weights_[kept] += weights_[gone];
    const Step step{kept, gone, shares, weights_[kept], to[gone]};
    for (Index b = 0; b < size_; ++b) to[b] = merged(to[b], from[b], step, weights_[b]);
    to[kept] = to[gone] = kInfinity<double>;
    history_.push_back(step);
    seen_[kept] = history_.size();
  }

 private:
  struct Step {
    RowId kept, gone;
    Shares shares;
    double weight, cost;
  };

  // For Ward's costs it is the formula of Lance and Williams, which starts from the average.
  static COVEY_INLINE double merged(double first, double second, const Step& step, double weight) {
    const double plain = merged_distance<rule>(first, second, step.shares);
    if constexpr (!IsWard) return plain;
    const double total = step.weight + weight;
    return plain * (step.weight / total) + (first + second - step.cost) * (weight / total);
  }

  double* row(RowId a) {
    double* const values = distances_ + a * size_;
    const auto missed = std::span(history_).subspan(std::exchange(seen_[a], history_.size()));
    // Memory is much quicker to read in order than at the places that merges name.
    if (Index(missed.size()) > size_ / 64) {
      for (Index b = 0; b < size_; b += 8) __builtin_prefetch(values + b, 1, 2);
    }
    for (const Step& step : missed) {
      values[step.kept] = merged(values[step.kept], values[step.gone], step, weights_[a]);
      values[step.gone] = kInfinity<double>;
    }
    return values;
  }

  double* const distances_;
  const Index size_;
  std::vector<double> weights_;
  std::vector<Step> history_;
  std::vector<std::size_t> seen_;  // how much of the history each row reflects
};

}  // namespace

Merges chain_centroids(Centroids clusters, Index count) {
  CentroidTree tree(clusters);
  Merges merges = follow_chain(tree, clusters.count, count);
  for (RowId& end : merges.ends) end = tree.row(end);
  return merges;
}

Merges chain_matrix(double* distances, std::vector<double> weights, Rule rule) {
  const Index size = weights.size();
  return with_rule(rule, [&]<Rule known>() {
    return follow_chain(LazyMatrix<known>(distances, std::move(weights)), size, size - 1);
  });
}

Merges chain_ward_matrix(double* distances, std::vector<double> weights) {
  const Index size = weights.size();
  std::vector<double> inverses(size);
  for (Index a = 0; a < size; ++a) inverses[a] = 1 / weights[a];
  for (Index a = 0; a < size; ++a) {
    double* const row = distances + a * size;
    for (Index b = 0; b < size; ++b) row[b] = row[b] * row[b] / (inverses[a] + inverses[b]);
  }
  return follow_chain(LazyMatrix<Rule::kAverage, true>(distances, std::move(weights)), size,
                      size - 1);
}

}  // namespace covey
