// Disjoint sets that any number of threads may join and query at once.
#pragma once

#include <numeric>

#include "base/buffer.hpp"

namespace covey {

template <class T>
COVEY_INLINE T load_shared(const T& value) {
  T copy;
  __atomic_load(&value, &copy, __ATOMIC_RELAXED);
  return copy;
}

template <class T>
COVEY_INLINE void store_shared(T& to, T value) {
  __atomic_store(&to, &value, __ATOMIC_RELAXED);
}

// Fails, and updates `expected`, if `to` no longer holds it.
template <class T>
COVEY_INLINE bool replace_shared(T& to, T& expected, T value) {
  return __atomic_compare_exchange(&to, &expected, &value, false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED);
}

// A set's root is its least member. Parents only ever fall, so a stale one is still an ancestor.
class Forest {
 public:
  explicit Forest(Index size) : parents_(size) {
    std::iota(parents_.data(), parents_.data() + size, RowId(0));
  }

  COVEY_INLINE RowId root(Index member) const {
    for (RowId at = RowId(member);;) {
      const RowId parent = load_shared(parents_[at]), grandparent = load_shared(parents_[parent]);
      if (parent == grandparent) return parent;
      store_shared(parents_[at], grandparent);
      at = grandparent;
    }
  }

  void prefetch(Index member) const { __builtin_prefetch(&parents_[member]); }

  // Returns the joined set's root.
  RowId join(RowId a, RowId b) {
    for (;;) {
      a = root(a), b = root(b);
      if (a > b) std::swap(a, b);
      RowId expected = b;
      if (a == b || replace_shared(parents_[b], expected, a)) return a;
    }
  }

 private:
  Buffer<RowId> parents_;
};

}  // namespace covey
