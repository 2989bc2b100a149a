// Boruvka's algorithm: in each round, every group finds its shortest edge to another and joins it.
//
// Which of several equal edges is taken depends on the threads' timing. The groups that are joined
// at each length do not.
#include <atomic>
#include <stdexcept>

#include "neighbours/forest.hpp"
#include "neighbours/probe.hpp"
#include "neighbours/queries.hpp"

namespace covey {
namespace {

constexpr RowId kNone = ~RowId(0);

class Boruvka {
 public:
  Boruvka(const Space& space, const double* floors, const RowId* neighbours, Index kept)
      : space_(space),
        size_(space.tree.size()),
        floors_(floors),
        neighbours_(neighbours),
        kept_(kept),
        node_floors_(space.tree.summarise<double>([=](Index place) { return floors[place]; },
                                                  [](double a, double b) { return lesser(a, b); })),
        forest_(size_),
        groups_(size_),
        partners_(size_),
        lengths_(size_),
        at_least_(size_),
        shortest_(size_),
        has_listed_(size_) {
    parallel_each(size_, 4, [&](Index place) {
      partners_[place] = kNone, at_least_[place] = floors[place], has_listed_[place] = true;
    });
  }

  void run(RowId* ends, double* lengths) {
    for (Index groups = size_; groups > 1;) {
      parallel_each(size_, 8, [&](Index place) {
        groups_[place] = forest_.root(place), shortest_[place] = kInfinity<double>;
      });
      parallel_each(size_, kept_ + 8, [&](Index place) { reuse_known_edges(place); });
      search();
      std::atomic<Index> joins = 0;
      parallel_blocks(size_, 8, [&](Index begin, Index end) {
        Index own = 0;
        for (Index place = begin; place < end; ++place) own += take_edge(place, ends, lengths);
        joins += own;
      });
      if (joins == 0)
        throw std::invalid_argument("distances between rows are too large for float64");
      groups -= joins;
    }
  }

 private:
  // Adds the place's edge to the tree, if it is the one for its group.
  bool take_edge(Index place, RowId* ends, double* lengths) {
    if (partners_[place] == kNone) return false;
    double &shortest = shortest_[groups_[place]], length = lengths_[place];
    if (length != load_shared(shortest) || !replace_shared(shortest, length, -1.0)) return false;
    const auto [root, former_root] = forest_.join(RowId(place), partners_[place]);
    // Equal edges can close a cycle, and then the last is not needed.
    if (root == former_root) return false;
    const Index edge = former_root - 1;  // every place but the first stops being a root once
    ends[2 * edge] = RowId(place), ends[2 * edge + 1] = partners_[place], lengths[edge] = length;
    return true;
  }

  void offer(Index place, RowId partner, double length) {
    partners_[place] = partner, lengths_[place] = length;
    lower_shared(shortest_[groups_[place]], length);
  }

  // The last round's edge, if it still leads out of the group, or a better one to a listed
  // neighbour.
  void reuse_known_edges(Index place) {
    const RowId group = groups_[place];
    RowId partner = std::exchange(partners_[place], kNone);
    double length =
        partner != kNone && groups_[partner] != group ? lengths_[place] : kInfinity<double>;
    if (has_listed_[place] && length > at_least_[place]) {
      bool any = false;
      for (const RowId other : std::span(neighbours_ + place * kept_, kept_)) {
        const bool foreign = groups_[other] != group;
        const double through =
            foreign ? greater(floors_[place], floors_[other]) : kInfinity<double>;
        any |= foreign;
        partner = through < length ? other : partner;
        length = lesser(through, length);
      }
      has_listed_[place] = any;
    }
    if (length < kInfinity<double>) offer(place, partner, length);
  }

  void search() {
    const Tree& tree = space_.tree;
    const Buffer<RowId> node_groups =
        tree.summarise<RowId>([&](Index place) { return groups_[place]; },
                              [](RowId a, RowId b) { return a == b ? a : kNone; });
    auto may_improve = [&](Index place) {
      return at_least_[place] < load_shared(shortest_[groups_[place]]);
    };

    probe_all(space_, may_improve, [&]<class Probe>(Probe& probe, const RowId* places, int count) {
      typename Probe::Values groups, bounds;
      groups.fill(-1);
      auto tighten = [&](int lane, double bound) {
        bounds[lane] = bound;
        probe.set_limit(lane, bound > at_least_[places[lane]] ? bound : 0);
      };
      for (int lane = 0; lane < count; ++lane) {
        groups[lane] = groups_[places[lane]];
        tighten(lane, load_shared(shortest_[groups_[places[lane]]]));
      }
      auto admit = [&](Node node) {
        return probe.limits.above(node_floors_[node.id]) & ~groups.equal_to(node_groups[node.id]);
      };
      auto consider = [&](Index other, Lanes lanes) {
        for_each_bit(lanes & probe.limits.above(floors_[other]) & ~groups.equal_to(groups_[other]),
                     [&](int lane) {
                       const double length =
                           greater(probe.distance(lane, other),
                                   greater(floors_[other], floors_[places[lane]]));
                       if (length >= bounds[lane]) return;
                       offer(places[lane], RowId(other), length);
                       for_each_bit(groups.equal_to(groups[lane]),
                                    [&](int mate) { tighten(mate, lesser(bounds[mate], length)); });
                     });
      };
      probe.walk(admit, [&](Node leaf, Lanes lanes) { probe.scan(leaf, lanes, consider); });
      // Groups only grow, so no later round will find a shorter way out from here.
      for (int lane = 0; lane < count; ++lane)
        at_least_[places[lane]] = greater(at_least_[places[lane]], bounds[lane]);
    });
  }

  const Space& space_;
  const Index size_;
  const double* floors_;
  const RowId* neighbours_;
  const Index kept_;
  const Buffer<double> node_floors_;
  Forest forest_;
  Buffer<RowId> groups_, partners_;
  Buffer<double> lengths_;   // of the edge to a place's partner
  Buffer<double> at_least_;  // no edge from a place out of its group is shorter
  Buffer<double> shortest_;  // per group, in this round
  Buffer<bool> has_listed_;  // whether a listed neighbour may still be in another group
};

}  // namespace

void find_spanning_tree(const Space& space, const double* floors, const RowId* neighbours,
                        Index kept, RowId* ends, double* lengths) {
  Boruvka(space, floors, neighbours, kept).run(ends, lengths);
}

}  // namespace covey
