#include "kmeans/assigner.hpp"

#include <numeric>
#include <utility>

namespace covey {
namespace {

// Centres within this many root-mean-square radii of a cluster count as nearby. Any value is safe.
constexpr double kNearbyRadii = 4.5;
// Moves that wait for the sums are kept for about this many rows at a time.
constexpr Index kWaveRows = 1 << 20;
constexpr Index kCachedBytes = 400'000;

// `changed` is scratch for `count` rows.
Moves list_moves(Index first, Index count, const Label* before, const Label* after,
                 RowId* changed) {
  Index at = 0, found = 0;
  for (; at + kLanes<Label> <= count; at += kLanes<Label>)
    found += list_lanes(load(before + at) != load(after + at), RowId(at), changed + found);
  for (; at < count; ++at) changed[found] = RowId(at), found += before[at] != after[at];
  Moves moves(found);
  for (Index i = 0; i < found; ++i)
    moves[i] = {RowId(first + changed[i]), before[changed[i]], after[changed[i]]};
  return moves;
}

}  // namespace

Assigner::Assigner(const Screen& screen, Index clusters, Label* labels, bool keep_bounds,
                   bool keep_sums, bool keep_lower_bounds, std::optional<Index> line_column)
    : screen_(screen),
      clusters_(clusters),
      labels_(labels),
      own_bounds_(keep_bounds && keep_sums ? screen.matrix().rows : 0),
      other_bounds_(own_bounds_.size()),
      centres_(clusters * screen.matrix().columns),
      inertias_(clusters, 0),
      points_(screen, clusters),
      outlooks_(clusters),
      all_(all_of(clusters)) {
  if (line_column) line_.emplace(screen, clusters, *line_column);
  if (keep_sums) running_sums_.emplace(screen.matrix(), clusters);
  if (keep_lower_bounds && own_bounds_ && clusters > 2 && screen.suits_row_order(clusters))
    lower_bounds_ = LowerBounds(screen.matrix().rows, clusters);
}

void Assigner::take_centres(const double* centres) {
  const Index columns = matrix().columns;
  parallel_blocks(clusters_, columns, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      const double* next = centres + j * columns;
      double* last = &centres_[j * columns];
      float& drift = outlooks_[j].own_drift = 0;
      if (started_ && std::memcmp(next, last, columns * sizeof(double)) == 0) continue;
      const double distance =
          started_ ? std::sqrt(squared_distance<double>(next, last, columns)) : 0;
      drift = float(lesser(distance * screen_.scale(), 0x1p101)) * kRoundUp + kUnderflow;
      std::copy_n(next, columns, last);
    }
  });
  moved_.clear();
  for (Label j : all_) {
    if (outlooks_[j].own_drift == 0) continue;
    moved_.push_back(j);
    if (running_sums_) running_sums_->changed[j] = true;
    if (lower_bounds_) lower_bounds_.add_travel(j, outlooks_[j].own_drift);
  }
  points_.set(centres_.data(), moved_);
  if (line_) line_->set(points_);
}

void Assigner::survey() {
  if (clusters_ > matrix().rows / 8) {
    // Comparing all pairs of centres would cost more than it saves.
    float most = 0;
    for (Label j : moved_) most = greater(most, outlooks_[j].own_drift);
    for (Label j : all_) outlooks_[j] = {outlooks_[j].own_drift, most, kInfinity<float>, 0};
    return;
  }
  parallel_blocks(clusters_, clusters_ * (screen_.width() / 16.0 + 1), [&](Index begin, Index end) {
    ScreenTile tile(screen_);
    for_each_tile<float>(begin, end, [&](Index first, int size) {
      tile.load_points(points_, first, size);
      alignas(64) float reach[kScreenRows] = {}, drift[kScreenRows] = {}, far[kScreenRows],
                        nearest[kScreenRows];
      alignas(64) Label own[kScreenRows];
      std::iota(own, own + kScreenRows, Label(first));
      std::fill_n(far, kScreenRows, kInfinity<float>);
      std::fill_n(nearest, kScreenRows, kInfinity<float>);
      for (int lane = 0; lane < size; ++lane) {
        const double weight = running_sums_->weights[first + lane];
        const double radius =
            weight > 0 ? std::sqrt(running_sums_->scatters[first + lane] / weight) * screen_.scale()
                       : 0;
        reach[lane] = float(radius * radius * kNearbyRadii * kNearbyRadii) - tile.offset(lane);
      }
      const Floats infinity = splat(kInfinity<float>);
      tile.bounds(points_, [&](Index j, const Floats(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
        const float moved = outlooks_[j].own_drift;
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          const int at = v * kLanes<float>;
          const Floats square = load(own + at) == Label(j) ? infinity : sums[v];
          store(nearest + at, lesser(load(nearest + at), square));
          if (moved == 0) continue;
          const auto nearby = square < load(reach + at);
          store(drift + at, greater(load(drift + at), nearby ? splat(moved) : Floats{}));
          store(far + at, lesser(load(far + at), nearby ? infinity : square));
        }
      });
      for (int lane = 0; lane < size; ++lane) {
        auto length = [&](float sum) {
          return std::sqrt(greater(sum + tile.offset(lane), 0.0f)) * kRoundDown;
        };
        Outlook& outlook = outlooks_[first + lane];
        outlook.near_drift = drift[lane];
        outlook.far = length(far[lane]);
        outlook.nearest = length(nearest[lane]);
      }
    });
  });
}

// Loosens each row's bounds by the triangle inequality, and lists the rows where they cross.
// Those keep their old bound on other centres, which still holds for the ones that stayed put.
Index Assigner::list_unsure(Index begin, Index end, RowId* __restrict unsure) {
  const Outlook* const outlooks = outlooks_.data();
  Index count = 0;
  const Label* const labels = labels_;
  float *const owns = own_bounds_.data(), *const others = other_bounds_.data();
  for (; begin + kLanes<float> <= end; begin += kLanes<float>) {
    Floats fields[4];
    read_columns(
        [&](int lane)
            COVEY_INLINE_LAMBDA { return load_four(&outlooks[labels[begin + lane]].own_drift); },
        fields);
    const auto& [own_drift, near_drift, far, nearest] = fields;
    const Floats own = (load(owns + begin) + own_drift) * kRoundUp, old = load(others + begin);
    const Floats loosened =
        greater(lesser(old - near_drift, far - own), nearest - own) * kRoundDown;
    const auto sure = own < loosened;
    store(owns + begin, own);
    store(others + begin, sure ? loosened : old);
    count += list_lanes(~sure, RowId(begin), unsure + count);
  }
  // The last few rows of all are simply searched; only their own distance needs loosening.
  for (; begin < end; ++begin) {
    owns[begin] = (owns[begin] + outlooks[labels[begin]].own_drift) * kRoundUp;
    unsure[count++] = RowId(begin);
  }
  return count;
}

// Keeps the listed rows that the bounds for each centre cannot clear either.
Index Assigner::keep_unsure(RowId* ids, Index count) {
  Index kept = 0;
  for (Index i = 0; i < count; ++i) {
    const RowId row = ids[kept] = ids[i];
    other_bounds_[row] = lower_bounds_.least(row, labels_[row]);
    kept += !(own_bounds_[row] < lesser(other_bounds_[row], kTrusted));
  }
  return kept;
}

bool Assigner::have_few_moved() const {
  return started_ && own_bounds_ && !lower_bounds_ && matrix().columns > kNarrow &&
         3 * Index(moved_.size()) < clusters_;
}

// Returns the moves, if there are sums to keep.
Moves Assigner::assign_block(Index begin, Index end) {
  Index count = end - begin;
  Buffer<RowId> ids(count);
  const bool bounded = started_ && own_bounds_;
  if (bounded) {
    count = list_unsure(begin, end, ids.data());
    if (lower_bounds_) count = keep_unsure(ids.data(), count);
    if (count == 0) return {};
  } else {
    std::iota(ids.data(), ids.data() + count, RowId(begin));
    if (!started_) std::fill(labels_ + begin, labels_ + end, kNoLabel);
  }
  Buffer<Label> before(running_sums_ ? end - begin : 0);
  std::copy_n(labels_ + begin, before.size(), before.data());

  Buffer<float> unkept(own_bounds_ ? 0 : 2 * count);
  NearestSearch search(screen_, centres_.data(), points_, all_, line_ ? &*line_ : nullptr, begin,
                       labels_ + begin,
                       own_bounds_ ? Bounds{&own_bounds_[begin], &other_bounds_[begin]}
                                   : Bounds{&unkept[0], &unkept[count]});
  if (screen_.is_sketched() || have_few_moved()) {
    // A row whose own centre stayed put can only be taken by one that moved.
    Buffer<RowId> stayed(count);
    Index left = bounded ? 0 : count, kept = 0;
    for (Index i = left; i < count; ++i) {
      const bool has_moved = outlooks_[labels_[ids[i]]].own_drift > 0;
      ids[left] = stayed[kept] = ids[i];
      left += has_moved, kept += !has_moved;
    }
    if (screen_.is_sketched()) {
      search.search_listed(ids.data(), left, all_);
    } else {
      search.search_all(ids.data(), left, lower_bounds_);
    }
    search.search_listed(stayed.data(), kept, moved_);
  } else {
    search.search_all(ids.data(), count, lower_bounds_);
  }
  search.settle();

  return list_moves(begin, before.size(), before.data(), labels_ + begin, ids.data());
}

void Assigner::assign_rows() {
  const Index rows = matrix().rows;
  const double cycles = clusters_ * (screen_.width() + 4) / 16.0 + matrix().columns + 8;
  Index block = block_length(rows, cycles);
  if (!running_sums_) {
    return parallel_blocks(rows, block, cycles,
                           [&](Index begin, Index end) { assign_block(begin, end); });
  }
  const Stripes& stripes = running_sums_->stripes();
  if (stripes.suffice(rows * cycles)) {
    // Rows that move are added up while they are still in the cache. The bits are the same.
    const Index cached = kCachedBytes / (matrix().columns * matrix().value_bytes);
    block = std::clamp<Index>(round_up(started_ ? 8 * cached : cached, 48), 96, 4080);
    return stripes.for_each_stripe(rows * cycles, [&](const Stripes::Share& share) {
      for (Index begin = share.begin; begin < share.end; begin += block) {
        if (begin > share.begin) check_interrupt();
        running_sums_->apply(share, assign_block(begin, std::min(begin + block, share.end)));
      }
    });
  }
  // Few of a block's rows are then compared with every centre, and they should fill their tiles.
  if (have_few_moved())
    block = std::clamp<Index>(round_up(divide_up(rows, thread_count()), 48), block,
                              std::max<Index>(block, 528));
  for (Index first = 0; first < rows; first += kWaveRows) {
    const Index count = std::min(kWaveRows, rows - first);
    std::vector<Moves> found(divide_up(count, block));
    parallel_blocks(count, block, cycles, [&](Index begin, Index end) {
      found[begin / block] = assign_block(first + begin, first + end);
    });
    Index total = 0;
    for (const Moves& moves : found) total += moves.size();
    stripes.for_each_share(total * (2.0 * matrix().columns + 20), [&](const Stripes::Share& share) {
      const Index end = divide_up(std::clamp<Index>(share.end - first, 0, count), block);
      for (Index b = std::max<Index>(share.begin - first, 0) / block; b < end; ++b)
        running_sums_->apply(share, found[b]);
    });
  }
}

void Assigner::assign(const double* centres) {
  take_centres(centres);
  if (moved_.empty()) return;
  if (started_ && own_bounds_) survey();
  assign_rows();
  started_ = true;
  if (running_sums_) running_sums_->finish(labels_);
}

double Assigner::summarise(double* means) {
  const Index columns = matrix().columns;
  RunningSums& sums = running_sums_.value();
  parallel_blocks(clusters_, 2.0 * columns, [&](Index begin, Index end) {
    Buffer<double> offset(columns);
    for (Index j = begin; j < end; ++j) {
      const Buffer<double>& from = sums.weights[j] > 0 ? sums.means : centres_;
      std::copy_n(&from[j * columns], columns, means + j * columns);
      if (!std::exchange(sums.changed[j], false)) continue;
      inertias_[j] = 0;
      if (sums.weights[j] == 0) continue;
      for (Index c = 0, at = j * columns; c < columns; ++c, ++at)
        offset[c] = (sums.means[at] - centres_[at]) + sums.residues[at];
      inertias_[j] =
          sums.scatters[j] + sums.weights[j] * dot(offset.data(), offset.data(), columns);
    }
  });
  return std::accumulate(inertias_.data(), inertias_.data() + clusters_, 0.0);
}

}  // namespace covey
