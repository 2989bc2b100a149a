// Searches within a fixed radius. None keeps a list of neighbours.
#include "neighbours/forest.hpp"
#include "neighbours/probe.hpp"
#include "neighbours/queries.hpp"

namespace covey {
namespace {

double just_above(double limit) { return std::nextafter(limit, kInfinity<double>); }

// Remembers the nodes whose members are known to be all in one group, so that dense regions are
// passed over in one step.
class Unions {
 public:
  static constexpr RowId kMixed = ~RowId(0), kEmpty = kMixed - 1;

  Unions(const Tree& tree, const bool* members)
      : forest(tree.size()),
        tree_(tree),
        members_(members),
        marks_(tree.summarise<RowId>(
            [&](Index place) { return members[place] ? RowId(place) : kEmpty; },
            [](RowId a, RowId b) { return a == kEmpty   ? b
                                          : b == kEmpty ? a
                                                        : kMixed; })) {}

  // A member that stands for the whole node, or kMixed, or kEmpty.
  RowId mark(Node node) const { return load_shared(marks_[node.id]); }

  void review(Node node) {
    if (mark(node) != kMixed) return;
    RowId common = kEmpty;
    auto agrees = [&](RowId member) {
      if (member >= kEmpty) return member == kEmpty;
      const RowId root = forest.root(member);
      if (common == kEmpty) common = root;
      return root == common;
    };
    if (node.is_leaf()) {
      for (Index place = tree_.begin(node); place < tree_.end(node); ++place) {
        if (members_[place] && !agrees(RowId(place))) return;
      }
    } else if (!agrees(mark(node.left())) || !agrees(mark(node.right()))) {
      return;
    }
    store_shared(marks_[node.id], common);
  }

  // Joins the members of each leaf that is no wider than the limit, which takes no search.
  void join_small_leaves(double limit, bool manhattan) {
    tree_.for_each_leaf(4, [&](Node leaf) {
      if (mark(leaf) != kMixed || tree_.diagonal(leaf, manhattan) > limit) return;
      RowId first = kEmpty;
      for (Index place = tree_.begin(leaf), end = tree_.end(leaf); place < end; ++place) {
        if (members_[place]) forest.attach(RowId(place), first = lesser(first, RowId(place)));
      }
      marks_[leaf.id] = first;
    });
  }

  Forest forest;

 private:
  const Tree& tree_;
  const bool* members_;
  Buffer<RowId> marks_;
};

}  // namespace

void weigh_neighbourhoods(const Space& space, double limit, const double* weights, double enough,
                          double* totals) {
  const Tree& tree = space.tree;
  const double beyond = just_above(limit);
  auto weight = [=](Index place) { return weights ? weights[place] : 1.0; };
  // Whole nodes are counted at once only where many places may have to be.
  const bool by_nodes = !space.screen && (weights || enough > 8 * tree.leaf_size());
  const Buffer<double> node_weights =
      by_nodes ? tree.summarise<double>(weight, std::plus{}) : Buffer<double>();

  // The places of a leaf that is no wider than the limit have each other, which may be enough.
  tree.for_each_leaf(4, [&](Node leaf) {
    double total = 0;
    if (!space.screen && tree.diagonal(leaf, space.manhattan) <= limit) {
      for (Index place = tree.begin(leaf); place < tree.end(leaf); ++place) total += weight(place);
    }
    std::fill(totals + tree.begin(leaf), totals + tree.end(leaf), total);
  });

  probe_all(
      space, [=](Index place) { return totals[place] <= enough; },
      [&]<class Probe>(Probe& probe, const RowId* places, int count) {
        typename Probe::Values found{};
        for (int lane = 0; lane < count; ++lane) probe.set_limit(lane, beyond);
        auto retire_satisfied = [&] {
          for_each_bit(found.above(enough) & probe.active(),
                       [&](int lane) { probe.set_limit(lane, 0); });
        };
        // Per lane, the leaves of the last node that it counted whole.
        typename Probe::Values counted_from{}, counted_to{};
        auto admit = [&](Node node) {
          if (!by_nodes) return kAllLanes;
          const Lanes open =
              counted_from.above(node.first_leaf) | ~counted_to.above(node.first_leaf);
          const Lanes whole = node.is_leaf() ? 0 : open & probe.covering(node);
          for_each_bit(whole, [&](int lane) {
            found[lane] += node_weights[node.id];
            counted_from[lane] = node.first_leaf, counted_to[lane] = node.end_leaf;
          });
          if (whole) retire_satisfied();
          return open & ~whole;
        };
        probe.walk(admit, [&](Node leaf, Lanes lanes) {
          probe.add_within(leaf, lanes, weight, found);
          retire_satisfied();
        });
        for (int lane = 0; lane < count; ++lane) totals[places[lane]] = found[lane];
      });
}

void connect_members(const Space& space, double limit, const bool* members, Label* groups) {
  const Tree& tree = space.tree;
  const double beyond = just_above(limit);
  Unions unions(tree, members);
  Forest& forest = unions.forest;
  if (!space.screen) unions.join_small_leaves(limit, space.manhattan);

  probe_all(
      space, [=](Index place) { return members[place]; },
      [&]<class Probe>(Probe& probe, const RowId* places, int count) {
        // A root may go stale when another thread joins sets, which only costs a needless join.
        typename Probe::Values roots;
        roots.fill(-1);
        for (int lane = 0; lane < count; ++lane)
          probe.set_limit(lane, beyond), roots[lane] = forest.root(places[lane]);
        const Lanes all = probe.active();

        auto admit = [&](Node node) -> Lanes {
          if (tree.begin(node) > places[count - 1])
            return 0;  // each pair is found from its later place
          if (!node.is_leaf()) unions.review(node);
          const RowId mark = unions.mark(node);
          return mark == Unions::kEmpty   ? 0
                 : mark == Unions::kMixed ? all
                                          : all & ~roots.equal_to(forest.root(mark));
        };
        auto link = [&](Index place, Lanes lanes) {
          if (!members[place]) return;
          for (RowId root = forest.root(place); (lanes &= ~roots.equal_to(root));) {
            const int lane = __builtin_ctzll(lanes);
            lanes &= lanes - 1;
            if (!Probe::kExact && probe.distance(lane, place) > limit) continue;
            const double ours = roots[lane], theirs = root;
            root = forest.join(RowId(ours), root).first;
            for (int v = 0; v < Probe::Values::kVectors; ++v) {
              const Doubles old = roots.vector(v);
              roots.set_vector(v, (old == ours) | (old == theirs) ? splat(double(root)) : old);
            }
          }
        };
        auto visit = [&](Node leaf, Lanes lanes) {
          const RowId mark = unions.mark(leaf);
          if (!Probe::kExact || mark == Unions::kMixed)
            return probe.scan(leaf, lanes, link), unions.review(leaf);
          Lanes reached = 0;
          probe.scan(leaf, lanes,
                     [&](Index place, Lanes near) { reached |= members[place] ? near : 0; });
          link(mark, reached);
        };
        probe.walk(admit, visit, [&](Node node) { unions.review(node); });
      });

  parallel_each(tree.size(), 4, [&](Index place) {
    groups[place] = members[place] ? Label(forest.root(place)) : -1;
  });
}

void find_nearest(const Space& space, double limit, const bool* seekers, const bool* sources,
                  Label* nearest, double* distances) {
  const Tree& tree = space.tree;
  const Matrix& matrix = space.matrix;
  const Buffer<bool> has_source =
      tree.summarise<bool>([=](Index place) { return sources[place]; }, std::logical_or{});
  auto sorts_before = [&](Index a, Index b) {
    std::vector<double> x(matrix.columns), y(matrix.columns);
    matrix.read(tree.order()[a], x.data());
    matrix.read(tree.order()[b], y.data());
    return x < y;
  };
  parallel_each(tree.size(), 4, [=](Index place) { nearest[place] = -1; });

  probe_all(
      space, [=](Index place) { return seekers[place]; },
      [&]<class Probe>(Probe& probe, const RowId* places, int count) {
        typename Probe::Values least;
        for (int lane = 0; lane < count; ++lane)
          probe.set_limit(lane, just_above(least[lane] = limit));
        auto offer = [&](Index place, Lanes lanes) {
          if (!sources[place]) return;
          for_each_bit(lanes, [&](int lane) {
            const double distance = probe.distance(lane, place);
            Label& best = nearest[places[lane]];
            if (distance > least[lane] ||
                (distance == least[lane] && best >= 0 && !sorts_before(place, best)))
              return;
            best = Label(place);
            // Sources at no distance are all the same row, so the search can end.
            probe.set_limit(lane, (least[lane] = distance) > 0 ? just_above(distance) : 0);
          });
        };
        probe.walk([&](Node node) { return has_source[node.id] ? kAllLanes : 0; },
                   [&](Node leaf, Lanes lanes) { probe.scan(leaf, lanes, offer); });
        for (int lane = 0; lane < count; ++lane) distances[places[lane]] = least[lane];
      });
}

}  // namespace covey
