#include "base/duplicates.hpp"

#include <bit>

#include "base/pool.hpp"

namespace covey {
namespace {

struct Slot {
  RowId hash, kind;
};
constexpr Slot kFree{0, ~RowId(0)};

}  // namespace

std::vector<RowId> find_distinct(const Matrix& matrix, Index most, RowId* kinds) {
  // Until a row's turn comes, `kinds` holds its hash.
  parallel_blocks(matrix.rows, 4.0 * matrix.columns + 4, [&](Index begin, Index end) {
    Buffer<double> x(matrix.columns);
    with_width(matrix.columns, [&](auto width) {
      for (Index row = begin; row < end; ++row) {
        matrix.read(row, x.data(), width);
        std::uint64_t hash = 0;
        for (Index c = 0; c < width; ++c) {
          hash ^= std::bit_cast<std::uint64_t>(x[c] + 0.0);  // the addition makes -0 into 0
          hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
        }
        kinds[row] = RowId(((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9) >> 32);
      }
    });
  });

  Buffer<Slot> slots(1024, kFree);
  Index mask = slots.size() - 1;
  auto grow = [&] {
    Buffer<Slot> larger(slots.size() * (slots.size() < (1 << 18) ? 4 : 2), kFree);
    mask = larger.size() - 1;
    for (Index i = 0; i < slots.size(); ++i) {
      if (slots[i].kind == kFree.kind) continue;
      Index at = slots[i].hash & mask;
      while (larger[at].kind != kFree.kind) at = (at + 1) & mask;
      larger[at] = slots[i];
    }
    slots = std::move(larger);
  };

  std::vector<RowId> firsts;
  Buffer<double> x(matrix.columns), y(matrix.columns);
  with_width(matrix.columns, [&](auto width) {
    for (Index row = 0; row < matrix.rows && Index(firsts.size()) <= most; ++row) {
      if (row % 16384 == 0) check_interrupt();
      if (row + 16 < matrix.rows) {
        __builtin_prefetch(&slots[kinds[row + 16] & mask]);
        const Slot soon = slots[kinds[row + 8] & mask];
        if (soon.kind != kFree.kind) matrix.prefetch(firsts[soon.kind]);
      }
      auto holds_row = [&](Slot slot) {
        if (slot.hash != kinds[row]) return false;
        matrix.read(row, x.data(), width);
        matrix.read(firsts[slot.kind], y.data(), width);
        return std::equal(x.data(), x.data() + Index(width), y.data());
      };
      Index at = kinds[row] & mask;
      while (slots[at].kind != kFree.kind && !holds_row(slots[at])) at = (at + 1) & mask;
      if (slots[at].kind == kFree.kind) {
        slots[at] = {kinds[row], RowId(firsts.size())};
        firsts.push_back(RowId(row));
      }
      kinds[row] = slots[at].kind;
      if (2 * Index(firsts.size()) > slots.size()) grow();
    }
  });
  if (Index(firsts.size()) > most) firsts.clear();
  return firsts;
}

}  // namespace covey
