#include "kmeans/assigner.hpp"

#include <atomic>
#include <numeric>
#include <utility>

namespace covey {
namespace {

// Centres within this many root-mean-square radii of a cluster count as nearby. Any value is safe.
constexpr double kNearbyRadii = 4.5;
// Past this many moves, or a third of the rows, the sums are rebuilt instead of updated.
constexpr Index kMostMoves = 1 << 20;

}  // namespace

Assigner::Assigner(const Screen& screen, Index clusters, Label* labels, bool keep_bounds,
                   bool keep_sums, bool keep_lower_bounds)
    : screen_(screen),
      clusters_(clusters),
      labels_(labels),
      bounds_(keep_bounds && keep_sums ? screen.matrix().rows : 0),
      centres_(clusters * screen.matrix().columns),
      inertias_(clusters, 0),
      points_(screen, clusters),
      outlooks_(clusters),
      all_(all_of(clusters)) {
  if (keep_sums) running_sums_.emplace(screen.matrix(), clusters);
  if (keep_lower_bounds && bounds_ && clusters > 2 && screen.suits_row_order(clusters))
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
  auto check_four = [&](Index row, const Label* labels, Bound* bounds) COVEY_INLINE_LAMBDA {
    Four<float> fields[4], pairs[2];
    COVEY_UNROLL
    for (int i = 0; i < 4; ++i) std::memcpy(&fields[i], &outlooks[labels[i]], sizeof(Outlook));
    transpose<float>(fields);
    const auto& [own_drift, near_drift, far, nearest] = fields;
    std::memcpy(&pairs[0], bounds, sizeof pairs[0]);
    std::memcpy(&pairs[1], bounds + 2, sizeof pairs[1]);
    const Four<float> own = (pick<float, 0, 2, 4, 6>(pairs[0], pairs[1]) + own_drift) * kRoundUp;
    const Four<float> old = pick<float, 1, 3, 5, 7>(pairs[0], pairs[1]);
    const Four<float> loosened =
        greater(lesser(old - near_drift, far - own), nearest - own) * kRoundDown;
    const auto sure = own < loosened;
    const Four<float> others = sure ? loosened : old;
    pairs[0] = pick<float, 0, 4, 1, 5>(own, others);
    pairs[1] = pick<float, 2, 6, 3, 7>(own, others);
    std::memcpy(bounds, &pairs[0], sizeof pairs[0]);
    std::memcpy(bounds + 2, &pairs[1], sizeof pairs[1]);
    count += list_lanes(~four_bits(sure) & 15, RowId(row), unsure + count);
  };
  const Label* const labels = labels_;
  Bound* const bounds = bounds_.data();
  for (; begin + 4 <= end; begin += 4) check_four(begin, labels + begin, bounds + begin);
  // The last few rows of all are simply searched; only their own distance needs loosening.
  for (; begin < end; ++begin) {
    bounds[begin].own = (bounds[begin].own + outlooks[labels[begin]].own_drift) * kRoundUp;
    unsure[count++] = RowId(begin);
  }
  return count;
}

bool Assigner::have_few_moved() const {
  return started_ && bounds_ && !lower_bounds_ && matrix().columns > kNarrow &&
         3 * Index(moved_.size()) < clusters_;
}

void Assigner::assign_block(Index begin, Index end, std::vector<Move>* moves) {
  Index count = end - begin;
  Buffer<RowId> ids(count);
  const bool bounded = started_ && bounds_;
  if (bounded) {
    count = list_unsure(begin, end, ids.data());
    auto is_cleared = [&](RowId row) {
      bounds_[row].others = lower_bounds_.least(row, labels_[row]);
      return bounds_[row].own < lesser(bounds_[row].others, kTrusted);
    };
    if (lower_bounds_)
      count = std::remove_if(ids.data(), ids.data() + count, is_cleared) - ids.data();
    if (count == 0) return;
  } else {
    std::iota(ids.data(), ids.data() + count, RowId(begin));
    if (!started_) std::fill(labels_ + begin, labels_ + end, kNoLabel);
  }
  Buffer<Move> before(moves ? count : 0);
  for (Index i = 0; i < before.size(); ++i) before[i] = {ids[i], labels_[ids[i]]};

  Buffer<Bound> unkept(bounds_ ? 0 : count);
  NearestSearch search(screen_, centres_.data(), points_, begin, labels_ + begin,
                       bounds_ ? &bounds_[begin] : unkept.data());
  if (screen_.is_sketched() || have_few_moved()) {
    // A row whose own centre stayed put can only be taken by one that moved.
    const RowId* stayed = std::stable_partition(ids.data(), ids.data() + count, [&](RowId row) {
      return !bounded || outlooks_[labels_[row]].own_drift > 0;
    });
    if (screen_.is_sketched()) {
      search.search_listed(ids.data(), stayed - ids.data(), all_);
    } else {
      search.search_all(ids.data(), stayed - ids.data(), lower_bounds_);
    }
    search.search_listed(stayed, ids.data() + count - stayed, moved_);
  } else {
    search.search_all(ids.data(), count, lower_bounds_);
  }
  search.settle();

  if (!moves) return;
  Index changed = 0;
  for (Index i = 0; i < count; ++i) {
    const Move move = before[i];
    before[changed] = move;
    changed += move.from != labels_[move.row];
  }
  moves->assign(before.data(), before.data() + changed);
}

void Assigner::assign(const double* centres) {
  take_centres(centres);
  if (moved_.empty()) return;
  if (started_ && bounds_) survey();

  const Index rows = matrix().rows, most_moves = std::min(rows / 3, kMostMoves);
  const double cycles = clusters_ * (screen_.width() + 4) / 16.0 + matrix().columns + 8;
  Index block = block_length(rows, cycles);
  // Few of a block's rows are then compared with every centre, and they should fill their tiles.
  if (have_few_moved())
    block = std::clamp<Index>(round_up(divide_up(rows, thread_count()), 48), block,
                              std::max<Index>(block, 528));
  std::vector<std::vector<Move>> block_moves(divide_up(rows, block));
  std::atomic<Index> move_count = started_ && running_sums_ ? 0 : most_moves + 1;
  parallel_blocks(rows, block, cycles, [&](Index begin, Index end) {
    std::vector<Move>& moves = block_moves[begin / block];
    assign_block(begin, end, move_count > most_moves ? nullptr : &moves);
    if (!moves.empty()) move_count += moves.size();
  });
  started_ = true;

  if (!running_sums_) return;
  if (move_count > most_moves) return running_sums_->count_all(labels_);
  std::vector<Move> moves;
  moves.reserve(move_count);
  for (const auto& some : block_moves) moves.insert(moves.end(), some.begin(), some.end());
  running_sums_->apply(moves, labels_);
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
