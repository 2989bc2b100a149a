#include "base/buffer.hpp"

#include <sys/mman.h>

#include <bit>
#include <new>

namespace covey {
namespace {

constexpr Index kMappedBytes = 4 << 20;
constexpr Index kAlignment = 64;

// Fresh pages cost more than most passes over them, so each thread keeps its last few blocks.
#if defined(COVEY_SANITIZED)
constexpr Index kKeptBytes = 0;
#else
constexpr Index kKeptBytes = 40 << 20;
#endif
constexpr Index kLeastKept = 2048, kSlots = 32;

struct Block {
  void* memory;
  Index bytes;
};

// In eighths of a power of two, so that a kept block often fits the next request.
Index rounded(Index bytes) {
  if (bytes < kLeastKept || bytes > kKeptBytes / 2) return bytes;
  return round_up(bytes, Index(std::bit_floor(std::size_t(bytes))) / 8);
}

// The allocator's own aligned blocks miss its quick path, which shows in a small fit.
void* aligned_block(Index bytes) {
  char* const start = static_cast<char*>(::operator new(bytes + kAlignment));
  void* const memory = start + (kAlignment - reinterpret_cast<std::uintptr_t>(start) % kAlignment);
  static_cast<void**>(memory)[-1] = start;
  return memory;
}

void give_back(Block block) {
  if (block.bytes >= kMappedBytes) {
    munmap(block.memory, block.bytes);
  } else {
    ::operator delete(static_cast<void**>(block.memory)[-1]);
  }
}

// Oldest first. It has no destructor, as buffers may be released after those have run.
struct Shelf {
  Block blocks[kSlots];
  Index count, bytes;
  bool is_closed;

  Block take(Index at) {
    const Block block = blocks[at];
    std::copy(blocks + at + 1, blocks + count--, blocks + at);
    bytes -= block.bytes;
    return block;
  }
};
thread_local Shelf shelf{};

struct Closer {
  ~Closer() {
    shelf.is_closed = true;
    while (shelf.count > 0) give_back(shelf.take(0));
  }
};

}  // namespace

void* acquire(Index bytes) {
  bytes = rounded(bytes);
  for (Index at = bytes < kLeastKept ? 0 : shelf.count; at-- > 0;) {
    if (shelf.blocks[at].bytes == bytes) return shelf.take(at).memory;
  }
  if (bytes < kMappedBytes) return aligned_block(bytes);
  // Mapped directly so that freeing returns the memory, and faults come a huge page at a time.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release(void* memory, Index bytes) {
  const Block block{memory, rounded(bytes)};
  if (bytes < kLeastKept || bytes > kKeptBytes / 2 || shelf.is_closed) return give_back(block);
  thread_local Closer closer;
  while (shelf.count == kSlots || shelf.bytes + block.bytes > kKeptBytes) give_back(shelf.take(0));
  shelf.blocks[shelf.count++] = block;
  shelf.bytes += block.bytes;
}

}  // namespace covey
