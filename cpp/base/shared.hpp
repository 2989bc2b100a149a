// Plain values that threads read and write at once.
#pragma once

#include "base/simd.hpp"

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

template <class T>
COVEY_INLINE void lower_shared(T& to, T value) {
  for (T seen = load_shared(to); value < seen && !replace_shared(to, seen, value);) {
  }
}

}  // namespace covey
