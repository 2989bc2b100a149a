// The one neighbour search. A probe holds a few places, one per lane, each with a limit, and walks
// the tree outwards from them to find the places nearer than that limit.
#pragma once

#include <utility>

#include "neighbours/space.hpp"

namespace covey {

using Lanes = std::uint64_t;
using Hit = ScreenTile::Hit;

constexpr Lanes kAllLanes = ~Lanes(0);
constexpr int kDeepest = 48;  // of a tree, with room to spare

template <int Count>
struct LaneValues {
  static constexpr int kVectors = Count / kLanes<double>;

  alignas(64) double values[Count];

  double& operator[](int lane) { return values[lane]; }
  Doubles vector(int v) const { return load(values + v * kLanes<double>); }
  void set_vector(int v, Doubles value) { store(values + v * kLanes<double>, value); }
  void fill(double value) { std::fill_n(values, Count, value); }

  // The lanes where test(v), a comparison of vectors, is true.
  template <class Test>
  static COVEY_INLINE Lanes where(Test test) {
    Lanes lanes = 0;
    COVEY_UNROLL
    for (int v = 0; v < kVectors; ++v) lanes |= sign_bits(Doubles(test(v))) << (v * kLanes<double>);
    return lanes;
  }
  COVEY_INLINE Lanes equal_to(double value) const {
    return where([&](int v) COVEY_INLINE_LAMBDA { return vector(v) == value; });
  }
  COVEY_INLINE Lanes above(double value) const {
    return where([&](int v) COVEY_INLINE_LAMBDA { return vector(v) > value; });
  }
};

// What both kinds of probe share: their lanes' coordinates in the tree, and the walk.
template <int Count, class Width, bool Manhattan>
class ProbeBase {
 public:
  static constexpr int kCount = Count;
  using Values = LaneValues<Count>;

  // Only places strictly nearer than this are found, so zero retires a lane.
  Values limits;

  Lanes active() const { return limits.above(0); }

  // Calls visit(leaf, lanes) for the leaves that lanes may find something in, nearby ones first.
  // admit(node) says which lanes care about a node at all, and leave(node) follows its children.
  template <class Admit, class Visit, class Leave>
  void walk(Admit admit, Visit visit, Leave leave) {
    find_home();
    Node pending[2 * kDeepest];
    std::copy_n(beside_, depth_, pending);
    Index count = depth_;
    pending[count++] = path_[depth_];
    while (count > 0) {
      const Node node = pending[--count];
      if (node.id < 0) {
        leave(Node{~node.id, node.first_leaf, node.end_leaf});
        continue;
      }
      Lanes lanes = admit(node);
      if (!lanes || !(lanes &= near(node))) continue;
      if (node.is_leaf()) {
        if (++leaves_visited_ % 256 == 0) check_interrupt();
        visit(node, lanes);
        if (!active()) return;
        continue;
      }
      if constexpr (!std::is_same_v<Leave, Ignore>)
        pending[count++] = {~node.id, node.first_leaf, node.end_leaf};
      const Index c = tree_.split_column(node);
      const Node children[2] = {node.left(), node.right()};
      const bool goes_left =
          columns_[c][__builtin_ctzll(lanes)] <= tree_.box(children[0])[width_ + c];
      pending[count++] = children[goes_left];
      pending[count++] = children[!goes_left];
    }
  }

  template <class Admit, class Visit>
  void walk(Admit admit, Visit visit) {
    walk(admit, visit, Ignore{});
  }

 protected:
  struct Ignore {
    void operator()(Node) const {}
  };

  ProbeBase(const Tree& tree, Width width, Values& box_limits)
      : tree_(tree), width_(width), columns_(Index(width)), box_limits_(box_limits) {
    path_[0] = tree.root();
  }

  // Mends the path from the root to the lanes' leaf, which is seldom far from the last one.
  void find_home() {
    while (home_ < tree_.begin(path_[depth_]) || home_ >= tree_.end(path_[depth_])) --depth_;
    for (Node node = path_[depth_]; !node.is_leaf(); path_[++depth_] = node) {
      const bool goes_left = home_ < tree_.begin(node.right());
      beside_[depth_] = goes_left ? node.right() : node.left();
      node = goes_left ? node.left() : node.right();
    }
  }

  void load_columns(const RowId* places, int count) {
    home_ = places[count / 2];
    for (int lane = 0; lane < Count; ++lane) {
      const double* point = tree_.point(places[lesser(lane, count - 1)]);
      for (Index c = 0; c < width_; ++c) columns_[c][lane] = point[c];
    }
    limits.fill(0);
  }

  // Sums gap(c, values) over the columns. Boxes and points round alike, so boxes need no margin.
  template <class Gap>
  COVEY_INLINE void sum_gaps(Doubles (&sums)[Values::kVectors], Gap gap) const {
    auto term = [&](Index c, int v) COVEY_INLINE_LAMBDA {
      const Doubles length = gap(c, columns_[c].vector(v));
      return Manhattan ? greater(-length, length) : length * length;
    };
    COVEY_UNROLL
    for (int v = 0; v < Values::kVectors; ++v) sums[v] = term(0, v);
    for (Index c = 1; c < width_; ++c) {
      COVEY_UNROLL
      for (int v = 0; v < Values::kVectors; ++v) sums[v] += term(c, v);
    }
  }

  COVEY_INLINE Lanes near(Node node) const {
    const double* box = tree_.box(node);
    Doubles sums[Values::kVectors];
    sum_gaps(sums, [&](Index c, Doubles x) COVEY_INLINE_LAMBDA {
      return x - lesser(greater(x, splat(box[c])), splat(box[width_ + c]));
    });
    return Values::where([&](int v)
                             COVEY_INLINE_LAMBDA { return sums[v] < box_limits_.vector(v); });
  }

  const Tree& tree_;
  const Width width_;
  Buffer<Values> columns_;
  Values& box_limits_;
  Index home_ = 0, depth_ = 0, leaves_visited_ = 0;
  Node path_[kDeepest], beside_[kDeepest];
};

template <class Width, bool Manhattan>
class ExactProbe : public ProbeBase<kExactLanes, Width, Manhattan> {
  using Base = ProbeBase<kExactLanes, Width, Manhattan>;
  using Base::tree_, Base::width_;

 public:
  using Base::limits;
  using typename Base::Values;
  static constexpr bool kExact = true;

  ExactProbe(const Space& space, Width width) : Base(space.tree, width, limits) {}

  // All lanes start retired.
  void load(const RowId* places, int count) { this->load_columns(places, count); }
  void set_limit(int lane, double limit) { limits[lane] = limit; }
  void set_limits(const Values& bases, const Values& slopes, double span) {
    for (int v = 0; v < Values::kVectors; ++v)
      limits.set_vector(v, bases.vector(v) + slopes.vector(v) * span);
  }

  // Calls visit(place, lanes) for the leaf's places that were within some lane's limit at the
  // start.
  template <class Visit>
  COVEY_INLINE void scan(Node leaf, Lanes lanes, Visit visit) {
    first_ = tree_.begin(leaf);
    Hit hits[kExactLanes + 1];
    Index count = 0;
    for (Index place = first_, end = tree_.end(leaf); place < end; ++place) {
      Doubles sums[Values::kVectors];
      measure(place, sums);
      COVEY_UNROLL
      for (int v = 0; v < Values::kVectors; ++v) distances_[place - first_].set_vector(v, sums[v]);
      const Lanes within = lanes & Values::where([&](int v) COVEY_INLINE_LAMBDA {
                             return sums[v] < limits.vector(v);
                           });
      hits[count] = {place, within};
      count += within != 0;
    }
    for (Index h = 0; h < count; ++h) visit(hits[h].point, hits[h].lanes);
  }

  // A scan that may leave out what is beyond bases[lane] + slopes[lane] * spans[place], where
  // spans are at most 1. Here that would save nothing, as distances are known.
  template <class Visit>
  COVEY_INLINE void scan(Node leaf, Lanes lanes, const Values&, const Values&, const double*,
                         Visit visit) {
    scan(leaf, lanes, visit);
  }

  // For a place that `scan` is visiting.
  double distance(int lane, Index place) { return distances_[place - first_][lane]; }
  const Values& distances(Index place) const { return distances_[place - first_]; }

  // Adds weight(place) to the total of each of `lanes` that has it within its limit.
  template <class Weight>
  COVEY_INLINE void add_within(Node leaf, Lanes lanes, Weight weight, Values& totals) const {
    Values added{};
    for (Index place = tree_.begin(leaf), end = tree_.end(leaf); place < end; ++place) {
      Doubles sums[Values::kVectors];
      measure(place, sums);
      COVEY_UNROLL
      for (int v = 0; v < Values::kVectors; ++v) {
        added.set_vector(
            v, added.vector(v) + (sums[v] < limits.vector(v) ? splat(weight(place)) : Doubles{}));
      }
    }
    for (int lane = 0; lane < kExactLanes; ++lane)
      totals[lane] += lanes >> lane & 1 ? added[lane] : 0;
  }

  // The lanes that have all of a node within their limit.
  COVEY_INLINE Lanes covering(Node node) const {
    const double* box = tree_.box(node);
    Doubles sums[Values::kVectors];
    this->sum_gaps(sums, [&](Index c, Doubles x) COVEY_INLINE_LAMBDA {
      return greater(x - box[c], box[width_ + c] - x);
    });
    return Values::where([&](int v) COVEY_INLINE_LAMBDA { return sums[v] < limits.vector(v); });
  }

 private:
  COVEY_INLINE void measure(Index place, Doubles (&sums)[Values::kVectors]) const {
    const double* point = tree_.point(0) + place * width_;
    this->sum_gaps(sums, [&](Index c, Doubles x) COVEY_INLINE_LAMBDA { return x - point[c]; });
  }

  Values distances_[kExactLanes];
  Index first_ = 0;
};

// As ExactProbe, but `scan` also lets through some places beyond the limit.
class ScreenedProbe : public ProbeBase<kScreenRows, Index, false> {
 public:
  static constexpr bool kExact = false;

  explicit ScreenedProbe(const Space& space)
      : ProbeBase(space.tree, space.tree.columns(), guide_limits_),
        space_(space),
        scale_(space.screen->scale()),
        tile_(*space.screen),
        rows_((kScreenRows + 1) * space.matrix.columns) {}

  void load(const RowId* places, int count) {
    load_columns(places, count);
    guide_limits_.fill(0);
    std::fill_n(screen_limits_, kScreenRows, 0.0f);
    RowId rows[kScreenRows];
    for (int lane = 0; lane < count; ++lane) {
      rows[lane] = tree_.order()[places[lane]];
      space_.matrix.read(rows[lane], &rows_[lane * space_.matrix.columns]);
    }
    tile_.load_rows(rows, count);
    // The guide's coordinates err by a tiny share of the row's distance from the origin.
    for (int lane = 0; lane < kScreenRows; ++lane)
      guide_errors_[lane] = 1e-9 * std::sqrt(tile_.norm(lane)) / scale_;
  }

  COVEY_INLINE void set_limit(int lane, double limit) {
    const double reach = std::sqrt(limit) * (1 + 1e-9) + guide_errors_[lane];
    limits[lane] = limit;
    guide_limits_[lane] = limit > 0 ? greater(reach * reach, limit) : 0;
    screen_limits_[lane] = screened(limit, 0x1p100);
  }

  void set_limits(const Values& bases, const Values& slopes, double span) {
    for (int lane = 0; lane < kScreenRows; ++lane)
      set_limit(lane, bases.values[lane] + slopes.values[lane] * span);
  }

  template <class Visit>
  COVEY_INLINE void scan(Node leaf, Lanes lanes, Visit visit) {
    Hit hits[kScreenRows + 1];
    const Index count =
        tile_.find_within(*space_.points, places_in(leaf), screen_limits_, hits, nullptr);
    visit_hits({hits, hits + count}, lanes, visit);
  }

  template <class Visit>
  COVEY_INLINE void scan(Node leaf, Lanes lanes, const Values& bases, const Values& slopes,
                         const double* spans, Visit visit) {
    alignas(64) float own_bases[kScreenRows], own_slopes[kScreenRows], own_spans[kScreenRows];
    for (int lane = 0; lane < kScreenRows; ++lane) {
      own_bases[lane] = screened(bases.values[lane], 0x1p100);
      own_slopes[lane] = screened(slopes.values[lane], kInfinity<double>);
    }
    const std::span<const Label> places = places_in(leaf);
    for (std::size_t i = 0; i < places.size(); ++i)
      own_spans[i] = greater(float(spans[places[0] + i]), kUnderflow) * kRoundUp;
    Hit hits[kScreenRows + 1];
    const Index count =
        tile_.find_within(*space_.points, places, own_bases, own_slopes, own_spans, hits);
    visit_hits({hits, hits + count}, lanes, visit);
  }

  double distance(int lane, Index place) {
    const Index columns = space_.matrix.columns;
    double* other = &rows_[kScreenRows * columns];
    if (place != other_place_) space_.matrix.read(tree_.order()[other_place_ = place], other);
    return squared_distance(&rows_[lane * columns], other, columns);
  }

  template <class Weight>
  void add_within(Node leaf, Lanes lanes, Weight weight, Values& totals) {
    scan(leaf, lanes, [&](Index place, Lanes near) {
      for_each_bit(near, [&](int lane) {
        totals[lane] += distance(lane, place) < limits[lane] ? weight(place) : 0;
      });
    });
  }

  Lanes covering(Node) const { return 0; }

 private:
  COVEY_INLINE float screened(double square, double most) const {
    return float(lesser(square * scale_ * scale_, most)) * kRoundUp;
  }

  std::span<const Label> places_in(Node leaf) const {
    return std::span(space_.places).subspan(tree_.begin(leaf), tree_.end(leaf) - tree_.begin(leaf));
  }

  template <class Visit>
  COVEY_INLINE void visit_hits(std::span<const Hit> hits, Lanes lanes, Visit& visit) {
    for (const Hit& hit : hits) space_.matrix.prefetch(tree_.order()[hit.point]);
    for (const Hit& hit : hits) {
      if (hit.lanes & lanes) visit(hit.point, hit.lanes & lanes);
    }
  }

  const Space& space_;
  const double scale_;
  ScreenTile tile_;
  Buffer<double> rows_;  // the lanes' own, then the last one that they were measured against
  Index other_place_ = -1;
  Values guide_limits_, guide_errors_;
  alignas(64) float screen_limits_[kScreenRows];
};

// Calls search(probe, places, count) with each probe-load of the places that `wanted` accepts.
// If that is known to be only `expected` of them, blocks are longer, so that probes still fill up.
template <class Wanted, class Search>
void probe_all(const Space& space, Wanted wanted, Search search, Index expected = 0) {
  const Tree& tree = space.tree;
  const Index usual = std::clamp<Index>(tree.size() / 64, 96, 3072);
  const Index block =
      round_up(expected ? std::max(usual, 180 * tree.size() / expected) : usual, 48);
  parallel_blocks(tree.size(), block, 100.0 * space.matrix.columns, [&](Index begin, Index end) {
    auto run = [&]<class Probe>(Probe&& probe) {
      RowId places[Probe::kCount];
      int count = 0;
      for (Index place = begin; place < end; ++place) {
        places[count] = RowId(place);
        count += wanted(place);
        if (count < Probe::kCount && (place + 1 < end || count == 0)) continue;
        probe.load(places, count);
        search(probe, static_cast<const RowId*>(places), std::exchange(count, 0));
      }
    };
    using Two = std::integral_constant<Index, 2>;
    using Three = std::integral_constant<Index, 3>;
    if (space.screen) return run(ScreenedProbe(space));
    if (space.manhattan) return run(ExactProbe<Index, true>(space, tree.columns()));
    if (tree.columns() == 2) return run(ExactProbe<Two, false>(space, {}));
    if (tree.columns() == 3) return run(ExactProbe<Three, false>(space, {}));
    run(ExactProbe<Index, false>(space, tree.columns()));
  });
}

}  // namespace covey
