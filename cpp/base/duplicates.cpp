#include "base/duplicates.hpp"

#include <atomic>

#include "base/grouping.hpp"

namespace covey {
namespace {

// A row's `key` is its hash until its kind is known, and then that.
struct Entry {
  RowId key, row;
};

struct Kind {
  RowId first;
  double weight;
};

constexpr RowId kNone = ~RowId(0);
constexpr Index kAhead = 48;

struct Slot {
  RowId hash = 0, kind = kNone;
};

// The slot that matches, or else a free one.
template <class Matches>
COVEY_INLINE Slot& find_slot(std::vector<Slot>& slots, RowId hash, Matches matches) {
  const std::size_t mask = slots.size() - 1;
  std::size_t at = hash & mask;
  while (slots[at].kind != kNone && !matches(slots[at])) at = (at + 1) & mask;
  return slots[at];
}

std::vector<Slot> doubled(const std::vector<Slot>& slots) {
  std::vector<Slot> larger(2 * slots.size());
  for (const Slot slot : slots) {
    if (slot.kind != kNone) find_slot(larger, slot.hash, [](Slot) { return false; }) = slot;
  }
  return larger;
}

void hash_rows(const Matrix& matrix, RowId* hashes) {
  parallel_blocks(matrix.rows, 4.0 * matrix.columns + 4, [&](Index begin, Index end) {
    matrix.with_rows([&](auto width, auto row_at) {
      for (Index row = begin; row < end; ++row) {
        const auto* const x = row_at(row);
        std::uint64_t hash = 0;
        // A sum, so that the columns need not wait for one another.
        for (Index c = 0; c < width; ++c) {
          // The addition makes -0 into 0.
          std::uint64_t bits = std::bit_cast<std::uint64_t>(x[c] + 0.0) + c * 0x2545f4914f6cdd1dull;
          bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
          hash += bits ^ bits >> 32;
        }
        hashes[row] = RowId(((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9) >> 32);
      }
    });
  });
}

// The kinds among some rows, by a hash table.
std::vector<Kind> find_kinds(const Matrix& matrix, std::span<Entry> entries) {
  const Index count = entries.size();
  // Sparse while it is small, as a probe that goes on costs a wrong guess of a branch.
  std::vector<Slot> slots(std::bit_ceil(std::size_t(lesser<Index>(4 * count, 16384))));
  std::vector<Kind> kinds;
  matrix.with_rows([&](auto width, auto row_at) {
    Buffer<std::remove_cvref_t<decltype(*row_at(0))>> x(width);
    for (Index i = 0; i < count; ++i) {
      if (i % 16384 == 0) check_interrupt();
      if (i + kAhead < count)
        matrix.prefetch(entries[i + kAhead].row, 0, lesser<Index>(width, 128));
      const RowId hash = entries[i].key, row = entries[i].row;
      auto holds_row = [&](Slot slot) {
        if (slot.hash != hash) return false;
        const auto* const own = row_at(row);
        for (Index c = 0; c < width; ++c) x[c] = own[c];
        const auto* const first = row_at(kinds[slot.kind].first);
        bool is_equal = true;
        for (Index c = 0; c < width; ++c) is_equal &= x[c] == first[c];
        return is_equal;
      };
      Slot& slot = find_slot(slots, hash, holds_row);
      if (slot.kind == kNone) slot = {hash, RowId(kinds.size())}, kinds.push_back({row, 0});
      kinds[entries[i].key = slot.kind].weight += matrix.weight(row);
      if (3 * kinds.size() > slots.size()) slots = doubled(slots);
    }
  });
  return kinds;
}

}  // namespace

Distinct find_distinct(const Matrix& matrix, Index most, RowId* kinds) {
  // Equal rows have equal hashes, so each range of hashes is searched by itself.
  const Index rows = matrix.rows, ranges = std::clamp<Index>(rows / 1024, 1, 256);
  hash_rows(matrix, kinds);
  const Groups<Entry> groups(rows, ranges, 4, [=](Index row, auto put) {
    put(kinds[row] * ranges >> 32, Entry{kinds[row], RowId(row)});
  });
  std::vector<std::vector<Kind>> found(ranges);
  std::atomic<Index> total = 0;
  const Buffer<bool> is_first = filled(rows, false);
  parallel_for(ranges, rows * (matrix.columns + 20.0), [&](Index range) {
    if (total > most) return;
    found[range] = find_kinds(matrix, groups[range]);
    total += found[range].size();
    for (const Kind& kind : found[range]) is_first[kind.first] = true;
  });
  if (total > most) return {};

  Distinct distinct{where<RowId>(rows, [marks = is_first.data()](Index row) { return marks[row]; }),
                    Buffer<double>(total)};
  parallel_each(total, 4, [&](Index kind) { kinds[distinct.firsts[kind]] = RowId(kind); });
  parallel_for(ranges, rows * 10.0, [&](Index range) {
    std::vector<RowId> numbers;
    for (const Kind& kind : found[range])
      distinct.weights[numbers.emplace_back(kinds[kind.first])] = kind.weight;
    for (const Entry entry : groups[range]) kinds[entry.row] = numbers[entry.key];
  });
  return distinct;
}

}  // namespace covey
