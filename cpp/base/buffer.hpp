// An aligned array that is left uninitialised unless a value is given.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/simd.hpp"

namespace covey {

template <class T>
class Buffer {
 public:
  Buffer() = default;

  explicit Buffer(Index size) : size_(size) {
    if (size == 0) return;
    const Index bytes = size * Index(sizeof(T));
    if (bytes >= kMappedBytes) {
      // Mapped directly so that freeing returns the memory, and faults come a huge page at a time.
      void* memory =
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
      madvise(memory, bytes, MADV_HUGEPAGE);
#endif
      data_ = Owner(static_cast<T*>(memory), Release{bytes});
    } else {
      data_ =
          Owner(static_cast<T*>(::operator new(round_up(bytes, 64), kAlignment)), Release{bytes});
    }
  }

  Buffer(Index size, T value) : Buffer(size) { fill(value); }

  void fill(T value) { std::fill_n(data(), size_, value); }
  T* data() const { return data_.get(); }
  T& operator[](Index i) const { return data_.get()[i]; }
  Index size() const { return size_; }
  explicit operator bool() const { return bool(data_); }

 private:
  static constexpr Index kMappedBytes = 4 << 20;
  static constexpr std::align_val_t kAlignment{64};

  struct Release {
    Index bytes;
    void operator()(T* memory) const {
      if (bytes >= kMappedBytes) {
        munmap(memory, bytes);
      } else {
        ::operator delete(memory, kAlignment);
      }
    }
  };
  using Owner = std::unique_ptr<T, Release>;

  Owner data_{nullptr, Release{0}};
  Index size_ = 0;
};

}  // namespace covey
