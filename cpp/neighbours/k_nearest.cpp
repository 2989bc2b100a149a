#include "neighbours/probe.hpp"
#include "neighbours/queries.hpp"

namespace covey {
namespace {

struct Neighbour {
  double distance;
  RowId place;
};

// Each lane's k nearest so far, in a max-heap of its own.
template <class Probe>
class Heaps {
 public:
  explicit Heaps(Index k) : k_(k), heaps_(Probe::kCount * k, {kInfinity<double>, 0}) {}

  COVEY_INLINE void offer(Probe& probe, Index place, Lanes lanes, Index times) {
    for_each_bit(lanes, [&](int lane) {
      const Neighbour entry{probe.distance(lane, place), RowId(place)};
      Neighbour* heap = &heaps_[lane * k_];
      if (entry.distance >= heap->distance) return;
      for (Index copy = 0; copy < times && entry.distance < heap->distance; ++copy)
        replace_farthest(heap, entry);
      probe.set_limit(lane, heap->distance);
    });
  }

  void write(int lane, Index kept, bool in_order, RowId* out) {
    Neighbour* heap = &heaps_[lane * k_];
    auto nearer = [](Neighbour a, Neighbour b) { return a.distance < b.distance; };
    if (in_order) {
      std::sort(heap, heap + k_, nearer);
    } else if (kept < k_) {
      std::nth_element(heap, heap + kept, heap + k_, nearer);
    }
    for (Index i = 0; i < kept; ++i) out[i] = heap[i].place;
  }

 private:
  COVEY_INLINE void replace_farthest(Neighbour* heap, Neighbour entry) const {
    Index at = 0;
    for (Index child; (child = 2 * at + 1) < k_; at = child) {
      child += heap[lesser(child + 1, k_ - 1)].distance > heap[child].distance;
      if (heap[child].distance <= entry.distance) break;
      heap[at] = heap[child];
    }
    heap[at] = entry;
  }

  const Index k_;
  Buffer<Neighbour> heaps_;
};

// The same for a small k, in sorted lists that take a place into a vector of lanes at once.
template <class Probe>
class SortedLists {
 public:
  static constexpr Index kLongest = 8 * kLanes<double>;

  explicit SortedLists(Index k) : k_(k) {
    for (Index rank = 0; rank < k; ++rank)
      distances_[rank].fill(kInfinity<double>), places_[rank].fill(0);
  }

  COVEY_INLINE void offer(Probe& probe, Index place, Lanes, Index times) {
    const Index k = k_;
    for (int v = 0; v < Values::kVectors; ++v) {
      const Doubles offered = probe.distances(place).vector(v);
      for (Index copy = 0; copy < times; ++copy) {
        if (!sign_bits(Doubles(offered < probe.limits.vector(v)))) break;
        Doubles carried = splat(double(place)), before{};
        for (Index rank = 0; rank < k; ++rank) {
          const Doubles distance = distances_[rank].vector(v), holder = places_[rank].vector(v);
          const auto gives_way = offered < distance;
          distances_[rank].set_vector(v, lesser(distance, greater(before, offered)));
          places_[rank].set_vector(v, gives_way ? carried : holder);
          carried = gives_way ? holder : carried;
          before = distance;
        }
        probe.limits.set_vector(v, lesser(probe.limits.vector(v), distances_[k - 1].vector(v)));
      }
    }
  }

  void write(int lane, Index kept, bool, RowId* out) {
    for (Index rank = 0; rank < kept; ++rank) out[rank] = RowId(places_[rank][lane]);
  }

 private:
  using Values = typename Probe::Values;

  const Index k_;
  Values distances_[kLongest], places_[kLongest];
};

}  // namespace

void find_k_nearest(const Space& space, Index k, const double* copies, Index kept, bool in_order,
                    double* distances, RowId* neighbours) {
  probe_all(
      space, [](Index) { return true; },
      [&]<class Probe>(Probe& probe, const RowId* places, int count) {
        auto search = [&](auto&& lists) {
          for (int lane = 0; lane < count; ++lane) probe.set_limit(lane, kInfinity<double>);
          auto offer = [&](Index place, Lanes lanes) {
            lists.offer(probe, place, lanes, copies ? Index(copies[place]) : 1);
          };
          probe.walk([](Node) { return kAllLanes; },
                     [&](Node leaf, Lanes lanes) { probe.scan(leaf, lanes, offer); });
          for (int lane = 0; lane < count; ++lane) {
            distances[places[lane]] = probe.limits[lane];
            lists.write(lane, kept, in_order, neighbours + places[lane] * kept);
          }
        };
        if constexpr (Probe::kExact) {
          if (k <= SortedLists<Probe>::kLongest) return search(SortedLists<Probe>(k));
        }
        search(Heaps<Probe>(k));
      });
}

}  // namespace covey
