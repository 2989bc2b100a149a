// Disjoint sets that any number of threads may join and query at once.
#pragma once

#include "base/grouping.hpp"
#include "base/shared.hpp"

namespace covey {

// A set's root is its least member. Parents only ever fall, so a stale one is still an ancestor.
class Forest {
 public:
  explicit Forest(Index size) : parents_(size) {
    parallel_each(size, 4, [out = parents_.data()](Index member) { out[member] = RowId(member); });
  }

  COVEY_INLINE RowId root(Index member) const {
    for (RowId at = RowId(member);;) {
      const RowId parent = load_shared(parents_[at]), grandparent = load_shared(parents_[parent]);
      if (parent == grandparent) return parent;
      store_shared(parents_[at], grandparent);
      at = grandparent;
    }
  }

  // A join for a member that is alone, and that no other thread is using, with a lesser one.
  void attach(RowId member, RowId parent) { parents_[member] = parent; }

  // Returns the two sets' roots. The first stays one, and both are the same if the sets were.
  std::pair<RowId, RowId> join(RowId a, RowId b) {
    for (;;) {
      a = root(a), b = root(b);
      if (a > b) std::swap(a, b);
      RowId expected = b;
      if (a == b || replace_shared(parents_[b], expected, a)) return {a, b};
    }
  }

 private:
  Buffer<RowId> parents_;
};

}  // namespace covey
