// Shares out per-cluster sums so that their bits do not depend on the thread count.
//
// The rows are cut into stripes by the problem's shape alone, each with sums of its own. Where
// those would be too large to have many, threads also divide the clusters. Either way, one
// cluster's rows in one stripe are added in row order.
#pragma once

#include "base/matrix.hpp"
#include "base/pool.hpp"

namespace covey {

class Stripes {
 public:
  struct Share {
    Index stripe, begin, end;
    Label first_cluster, end_cluster;

    bool owns(Label cluster) const {
      return std::uint32_t(cluster - first_cluster) < std::uint32_t(end_cluster - first_cluster);
    }
  };

  Stripes(Index rows, Index clusters, Index sums_per_cluster)
      : rows_(rows),
        clusters_(clusters),
        count_(std::clamp<Index>(std::min(rows / std::max<Index>(2048, 256 * clusters),
                                          (1 << 18) / (clusters * sums_per_cluster)),
                                 1, 128)) {}

  Index count() const { return count_; }

  // Whether a job of this cost would keep the threads evenly busy with a task for each stripe.
  bool suffice(double cycles) const {
    return cycles < kSerialCycles || count_ >= 3 * thread_count();
  }

  // Calls body(share) for each stripe, with all its clusters.
  template <class Body>
  void for_each_stripe(double cycles, Body body) const {
    for_each_slice(1, cycles, body);
  }

  // Each slice of the clusters must look at every label, so long rows afford more of them.
  template <class Body>
  void for_each_share(double cycles, Body body) const {
    const Index afforded =
        Index(std::min({cycles / rows_ / 40, cycles / kSerialCycles / count_, 64.0 / count_}));
    const Index needed = suffice(cycles) ? 1 : divide_up(thread_count(), count_);
    for_each_slice(std::min(clusters_, std::max(afforded, needed)), cycles, body);
  }

  // Calls visit(row, weight) for the share's rows that have weight and whose cluster is `chosen`.
  template <class Visit>
  static COVEY_INLINE void for_each_member(const Share share, const Matrix matrix,
                                           const Label* labels, const std::uint8_t* chosen,
                                           Visit visit) {
    constexpr Index kBatch = 1024;
    RowId members[kBatch];
    for (Index begin = share.begin; begin < share.end; begin += kBatch) {
      check_interrupt();
      const Index end = std::min(begin + kBatch, share.end);
      Index row = begin, owned = 0, count = 0;
      for (; row + kLanes<Label> <= end; row += kLanes<Label>) {
        const Vec<Label> some = load(labels + row);
        owned += list_lanes((some >= share.first_cluster) & (some < share.end_cluster), RowId(row),
                            members + owned);
      }
      for (; row < end; ++row) members[owned] = RowId(row), owned += share.owns(labels[row]);
      for (Index i = 0; i < owned; ++i)
        members[count] = members[i], count += chosen[labels[members[i]]] != 0;
      const bool long_rows = matrix.columns > 16;
      for (Index i = 0; i < count; ++i) {
        if (long_rows && i + 3 < count)
          matrix.prefetch(members[i + 3], 0, lesser<Index>(matrix.columns, 512));
        const double weight = matrix.weight(members[i]);
        if (weight > 0) visit(Index(members[i]), weight);
      }
    }
  }

 private:
  template <class Body>
  void for_each_slice(Index slices, double cycles, Body body) const {
    parallel_for(count_ * slices, cycles, [&](Index task) {
      const Index stripe = task / slices, slice = task % slices;
      body(Share{stripe, start(stripe), start(stripe + 1), Label(clusters_ * slice / slices),
                 Label(clusters_ * (slice + 1) / slices)});
    });
  }

  // On a whole tile at every SIMD level.
  Index start(Index stripe) const { return std::min(rows_, round_up(rows_ * stripe / count_, 48)); }

  Index rows_, clusters_, count_;
};

}  // namespace covey
