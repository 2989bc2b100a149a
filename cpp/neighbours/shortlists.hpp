// For each row, the nearest of the targets that it has been compared with so far.
//
// A pair's distance has the same bits wherever it is computed, and ties have a fixed order. So a
// list depends on which pairs were compared, but not on when or by which thread.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "neighbours/float_rows.hpp"

namespace covey {

class Shortlists {
 public:
  // If the targets are the rows themselves, no row lists itself.
  Shortlists(const FloatRows& rows, const FloatRows& targets, Index length);

  Index count() const { return rows_.count(); }
  Index length() const { return length_; }
  bool is_among_rows() const { return &rows_ == &targets_; }

  // Compares these rows with every target.
  void search(std::span<const RowId> rows);

  // Each row lives in one of `cells` cells. This compares the rows that share a home.
  void compare_within(const Label* homes, Index cells);

  // Compares each row with those living in `each` other cells, where -1 is none. Both sides gain.
  void visit(const Label* homes, Index cells, const Label* visits, Index each);

  // For each row, the `each` cells that are most often home to its neighbours' neighbours, apart
  // from the `known` that it has seen. Where there are too few, the rest are -1.
  void suggest(const Label* homes, Index cells, const Label* seen, Index known, Index each,
               Label* out) const;

  // Nearest first; -1 where a list is not yet full.
  void write_nearest(Label* out) const;
  void write_squares(Index row, float* out) const;

 private:
  // A squared distance in the high half, and a scrambled target in the low half.
  using Entry = std::uint64_t;
  static constexpr Entry kEmpty = ~Entry(0);

  struct Gate {
    std::atomic<float> limit{kInfinity<float>};  // the last entry's squared distance
    std::atomic<bool> is_locked{false};
  };

  struct Meeting {
    std::span<const RowId> hosts, guests;
  };

  Entry* list(Index row) const { return &entries_[row * length_]; }
  float limit(Index row) const { return gates_[row].limit.load(std::memory_order_relaxed); }
  Label target(Index row, Index rank) const;
  void offer(RowId row, RowId target, float square);
  void hold(const std::vector<Meeting>& meetings, bool is_mutual);
  void compare(Meeting meeting, bool is_mutual);

  const FloatRows &rows_, &targets_;
  Index length_;
  Buffer<Entry> entries_;
  std::vector<Gate> gates_;
};

}  // namespace covey
