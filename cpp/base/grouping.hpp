// Selecting, grouping and sorting on all threads. Results are the same on any number of them.
#pragma once

#include <bit>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "base/pool.hpp"

namespace covey {

// Calls body(i) for each i below `count`.
template <class Body>
void parallel_each(Index count, double cycles_each, Body body) {
  const Index block = std::max(count / 256, Index(2e4 / cycles_each) + 1);
  parallel_blocks(count, block, cycles_each, [&](Index begin, Index end) {
    const Body own = body;  // a copy, whose captures the loop's stores cannot alias
    for (Index i = begin; i < end; ++i) own(i);
  });
}

// Fresh pages cost about a cycle a byte.
template <class T>
Buffer<T> filled(Index size, T value) {
  Buffer<T> values(size);
  parallel_each(size, sizeof(T), [=, out = values.data()](Index i) { out[i] = value; });
  return values;
}

// Items in numbered groups. Within a group they keep the order in which they were listed.
template <class Item>
class Groups {
 public:
  // list(i, put) calls put(group, item) for each item that i gives. It is called twice for each i.
  template <class List>
  Groups(Index count, Index groups, double cycles_each, List list) : starts_(groups + 1) {
    const Index block = std::max(count / 128, Index((64.0 * groups + 4096) / cycles_each) + 1);
    const Index blocks = divide_up(count, block), step = round_up(groups, 8);
    Buffer<Index> cursors = filled<Index>(blocks * step, 0);
    auto for_each_item = [&](auto use) {
      parallel_blocks(count, block, cycles_each, [&](Index begin, Index end) {
        Index* __restrict const own = &cursors[begin / block * step];
        const List own_list = list;
        for (Index i = begin; i < end; ++i)
          own_list(i, [=](Index group, Item item) { use(own[group]++, item); });
      });
    };
    for_each_item([](Index, Item) {});
    // Each block's counts become the places where its items go.
    for (Index at = 0; at < blocks * step; at += step) {
      for (Index group = 0; group < groups; ++group) starts_[group + 1] += cursors[at + group];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<Index> next(starts_);
    for (Index at = 0; at < blocks * step; at += step) {
      for (Index group = 0; group < groups; ++group)
        next[group] += std::exchange(cursors[at + group], next[group]);
    }
    items = Buffer<Item>(starts_.back());
    for_each_item([out = items.data()](Index at, Item item) { out[at] = item; });
  }

  std::span<Item> operator[](Index group) const {
    return {items.data() + starts_[group], items.data() + starts_[group + 1]};
  }

  Buffer<Item> items;  // group after group

 private:
  std::vector<Index> starts_;
};

// The numbers below `count` that pass the test, in order.
template <class T, class Test>
Buffer<T> where(Index count, Test test) {
  const Index block = std::max<Index>(count / 128, 4096);
  std::vector<Index> starts(divide_up(count, block) + 1);
  parallel_blocks(count, block, 1, [&](Index begin, Index end) {
    Index passed = 0;
    for (Index i = begin; i < end; ++i) passed += bool(test(i));
    starts[begin / block + 1] = passed;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Buffer<T> found(starts.back());
  parallel_blocks(count, block, 2, [&](Index begin, Index) {
    T* const out = found.data();
    for (Index at = starts[begin / block], end = starts[begin / block + 1], i = begin; at < end;
         ++i)
      out[at] = T(i), at += bool(test(i));
  });
  return found;
}

// A key that is ordered as the values are.
inline std::uint64_t ordered_bits(double value) {
  const auto bits = std::bit_cast<std::int64_t>(value + 0.0);  // the addition makes -0 into 0
  return std::uint64_t(bits) ^ (std::uint64_t(bits >> 63) | std::uint64_t(1) << 63);
}

// Sorts by 64-bit keys: into about a bin an item, and then within each bin.
template <class Item, class KeyOf>
void sort_by_bins(std::span<Item> items, KeyOf key_of) {
  if (items.empty()) return;
  const auto [least, most] = std::ranges::minmax(items, {}, key_of);
  const std::uint64_t low = key_of(least), range = key_of(most) - low;
  if (range == 0) return;
  const int shift = std::max(int(std::bit_width(range)) - int(std::bit_width(items.size())), 0);
  std::vector<RowId> ends((range >> shift) + 2);
  for (const Item& item : items) ++ends[((key_of(item) - low) >> shift) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Buffer<Item> copy(items.size());
  std::ranges::copy(items, copy.data());
  for (const Item& item : std::span(copy.data(), items.size()))
    items[ends[(key_of(item) - low) >> shift]++] = item;
  constexpr RowId kFew = 24;
  for (RowId begin = 0; const RowId end : ends) {
    if (end - begin > kFew) sort_by_bins(items.subspan(begin, end - begin), key_of);
    begin = end;
  }
  // What disorder is left lies within small bins, which suits insertion.
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Item item = items[i];
    std::size_t at = i;
    for (; at > 0 && key_of(item) < key_of(items[at - 1]); --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

// item_at(0) ... item_at(count - 1), in the order of their 64-bit keys. Equals keep their order.
template <class ItemAt, class KeyOf>
auto sorted(Index count, ItemAt item_at, KeyOf key_of) {
  using Item = decltype(item_at(0));
  constexpr Index kSampled = 8;  // for each group
  const Index groups = std::bit_floor(std::size_t(std::clamp<Index>(count / 1024, 1, 256)));
  std::vector<std::uint64_t> sample(groups > 1 ? groups * kSampled : 0);
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i] = key_of(item_at(i * count / sample.size()));
  std::ranges::sort(sample);
  const Buffer<std::uint8_t> group_of(count);
  parallel_blocks(count, 12, [&, cuts = sample.data()](Index begin, Index end) {
    // Several searches at a time, as each waits for its own last step.
    constexpr int kAtOnce = 8;
    for (Index first = begin; first < end; first += kAtOnce) {
      std::uint64_t keys[kAtOnce];
      Index found[kAtOnce] = {};
      for (int i = 0; i < kAtOnce; ++i) keys[i] = key_of(item_at(lesser(first + i, end - 1)));
      for (Index half = groups / 2; half > 0; half /= 2) {
        COVEY_UNROLL
        for (int i = 0; i < kAtOnce; ++i)
          found[i] += half & -Index(cuts[(found[i] + half) * kSampled] <= keys[i]);
      }
      for (int i = 0; i < lesser<Index>(kAtOnce, end - first); ++i)
        group_of[first + i] = std::uint8_t(found[i]);
    }
  });
  Groups<Item> parts(count, groups, 8,
                     [=, of = group_of.data()](Index i, auto put) { put(of[i], item_at(i)); });
  parallel_for(groups, 40.0 * count, [&](Index group) { sort_by_bins(parts[group], key_of); });
  return std::move(parts.items);
}

}  // namespace covey
