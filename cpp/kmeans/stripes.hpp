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
                                 1, 32)) {}

  Index count() const { return count_; }

  template <class Body>
  void for_each_share(double cycles, Body body) const {
    const Index slices = cycles < 1e5 ? 1 : std::min(clusters_, divide_up(thread_count(), count_));
    parallel_for(count_ * slices, cycles, [&](Index task) {
      const Index stripe = task / slices, slice = task % slices;
      body(Share{stripe, rows_ * stripe / count_, rows_ * (stripe + 1) / count_,
                 Label(clusters_ * slice / slices), Label(clusters_ * (slice + 1) / slices)});
    });
  }

  // Calls visit(row) for the share's rows that have weight and whose cluster is `chosen`.
  template <class Visit>
  static COVEY_INLINE void for_each_member(const Share& share, const Matrix& matrix,
                                           const Label* labels, const std::uint8_t* chosen,
                                           Visit visit) {
    constexpr Index kBatch = 1024;
    RowId members[kBatch];
    for (Index begin = share.begin; begin < share.end; begin += kBatch) {
      check_interrupt();
      Index count = 0;
      for (Index row = begin, end = std::min(begin + kBatch, share.end); row < end; ++row) {
        members[count] = RowId(row);
        count += share.owns(labels[row]) & (chosen[labels[row]] != 0);
      }
      const bool long_rows = matrix.columns > 16;
      for (Index i = 0; i < count; ++i) {
        if (long_rows && i + 4 < count) matrix.prefetch(members[i + 4]);
        if (matrix.weight(members[i]) > 0) visit(Index(members[i]));
      }
    }
  }

 private:
  Index rows_, clusters_, count_;
};

}  // namespace covey
