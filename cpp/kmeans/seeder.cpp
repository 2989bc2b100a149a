#include "kmeans/seeder.hpp"

#include <numeric>
#include <queue>
#include <stdexcept>

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr Index kStretch = 32;
// Savings are counted in whole parts of a witness's potential, so that rounding breaks no tie.
constexpr std::int64_t kParts = 1 << 16;

struct Saving {
  std::uint32_t witness, parts;
};

}  // namespace

Seeder::Seeder(const Screen& screen, const RowId* order)
    : screen_(screen),
      order_(order),
      squares_(screen.matrix().rows, 1),
      running_(divide_up(screen.matrix().rows, kStretch) + 1) {
  sum_potentials();
}

void Seeder::sum_potentials() {
  parallel_blocks(running_.size() - 1, 3.0 * kStretch, [&](Index begin, Index end) {
    for (Index stretch = begin; stretch < end; ++stretch) {
      const Index last = std::min((stretch + 1) * kStretch, matrix().rows);
      double sum = 0;
      for (Index place = stretch * kStretch; place < last; ++place) sum += potential(row_at(place));
      running_[stretch + 1] = sum;
    }
  });
  std::partial_sum(running_.begin(), running_.end(), running_.begin());
}

std::vector<RowId> Seeder::draw(const double* fractions, Index count) const {
  const double total = running_.back(), highest = std::nextafter(total, 0.0);
  std::vector<RowId> drawn(total > 0 ? count : 0);
  parallel_blocks(drawn.size(), 4.0 * kStretch, [&](Index begin, Index end) {
    // A walk goes on from the last where it can, as witnesses lie close and in order.
    Index stretch = 0, place = 0;
    double reached = 0, last_target = kInfinity<double>;
    RowId row = 0;
    for (Index i = begin; i < end; ++i) {
      const double target = std::clamp(fractions[i] * total, 0.0, highest);
      if (target < last_target || target >= running_[stretch + 1]) {
        stretch = std::upper_bound(running_.begin(), running_.end(), target) - running_.begin() - 1;
        place = stretch * kStretch, reached = 0;
      }
      const Index last = std::min((stretch + 1) * kStretch, matrix().rows);
      for (; place < last && reached <= target - running_[stretch]; ++place) {
        const double own = potential(row_at(place));
        row = own > 0 ? row_at(place) : row;
        reached += own;
      }
      drawn[i] = row, last_target = target;
    }
  });
  return drawn;
}

// Calls visit(i, j, square) wherever point j may be nearer to row ids[i] than every seed is.
template <class Visit>
void Seeder::for_each_nearer(const RowId* ids, Index count, const double* points,
                             const ScreenPoints& screened, Visit visit) const {
  const Matrix& rows = matrix();
  const std::vector<Label> all = all_of(screened.count());
  ScreenTile tile(screen_);
  Buffer<ScreenTile::Hit> hits(all.size() + 1);
  Buffer<double> exact(kScreenRows * rows.columns);
  for_each_tile<float>(0, count, [&](Index first, int size) {
    Index hit_count = all.size();
    if (has_seeds_) {
      float limits[kScreenRows];
      for (int lane = 0; lane < size; ++lane) limits[lane] = squares_[ids[first + lane]];
      tile.load_rows(ids + first, count - first);
      hit_count = tile.find_within(screened, all, limits, hits.data(), nullptr);
    } else {
      for (Label j : all) hits[j] = {j, (std::uint64_t(1) << size) - 1};
    }
    std::uint64_t needed = 0;
    for (Index h = 0; h < hit_count; ++h) needed |= hits[h].lanes;
    if (screen_.is_sketched())
      for_each_bit(needed, [&](int lane) { rows.prefetch(ids[first + lane], 0, rows.columns); });
    with_width(rows.columns, [&](auto width) {
      for_each_bit(needed,
                   [&](int lane) { rows.read(ids[first + lane], &exact[lane * width], width); });
      for (Index h = 0; h < hit_count; ++h) {
        const double* point = points + hits[h].point * width;
        for_each_bit(hits[h].lanes, [&](int lane) {
          visit(first + lane, hits[h].point,
                to_screen(squared_distance(&exact[lane * width], point, width)));
        });
      }
    });
  });
}

std::vector<Label> Seeder::choose(const double* candidates, Index count,
                                  const std::vector<RowId>& witnesses, Index most) const {
  if (!has_seeds_) throw std::logic_error("candidates are weighed against at least one seed");
  std::vector<RowId> ids;
  std::vector<std::int64_t> copies;
  for (RowId row : witnesses) {
    if (ids.empty() || row != ids.back()) ids.push_back(row), copies.push_back(0);
    ++copies.back();
  }
  ScreenPoints screened(screen_, count);
  screened.set(candidates, all_of(count));

  const double cycles = count * (screen_.width() / 16.0 + 1) + 2 * matrix().columns + 40;
  const Index block = block_length(ids.size(), cycles), blocks = divide_up(ids.size(), block);
  std::vector<std::vector<std::pair<Label, Saving>>> found(blocks);
  parallel_blocks(ids.size(), block, cycles, [&](Index begin, Index end) {
    auto& own = found[begin / block];
    own.reserve(4 * block);
    for_each_nearer(
        &ids[begin], end - begin, candidates, screened, [&](Index i, Index j, float square) {
          const float share = greater(1 - square / squares_[ids[begin + i]], 0.0f);
          own.push_back({Label(j), {RowId(begin + i), std::uint32_t(share * kParts + 0.5f)}});
        });
  });
  std::vector<std::vector<Saving>> savings(count);
  for (const auto& some : found) {
    for (const auto& [j, saving] : some) savings[j].push_back(saving);
  }

  // Gains only fall, so a candidate needs weighing again only when it comes to the top.
  std::vector<std::int64_t> saved(ids.size(), 0);
  auto gain_of = [&](Label j) {
    std::int64_t gain = 0;
    for (const auto [witness, parts] : savings[j])
      gain += copies[witness] * greater<std::int64_t>(parts - saved[witness], 0);
    return gain;
  };
  std::priority_queue<std::pair<std::int64_t, Label>> queue;  // negated: the first of equals wins
  for (Label j = 0; j < count; ++j) queue.push({gain_of(j), -j});
  std::vector<Label> chosen;
  std::int64_t wanted = kParts * witnesses.size() / 2;
  while (!queue.empty() && Index(chosen.size()) < most && wanted > 0) {
    const std::int64_t last_gain = queue.top().first;
    const Label j = -queue.top().second;
    queue.pop();
    if (const std::int64_t gain = gain_of(j); gain < last_gain) {
      queue.push({gain, -j});
      continue;
    }
    if (last_gain == 0 && !chosen.empty()) break;  // it may be a copy of one of those
    chosen.push_back(j);
    wanted -= last_gain;
    for (const auto [witness, parts] : savings[j])
      saved[witness] = greater<std::int64_t>(saved[witness], parts);
  }
  return chosen;
}

void Seeder::add(const double* points, Index count) {
  ScreenPoints screened(screen_, count);
  screened.set(points, all_of(count));
  // Scaling rounds, so rows of one direction come out very slightly different.
  const float indistinct = matrix().row_scales ? to_screen(1e-28) : 0;
  const double cycles = count * (screen_.width() / 16.0 + 1) + matrix().columns + 10;
  parallel_blocks(matrix().rows, cycles, [&](Index begin, Index end) {
    Buffer<RowId> ids(end - begin);
    std::iota(ids.data(), ids.data() + ids.size(), RowId(begin));
    float* const squares = &squares_[begin];
    if (!has_seeds_) std::fill_n(squares, ids.size(), kInfinity<float>);
    for_each_nearer(ids.data(), ids.size(), points, screened, [&](Index i, Index, float square) {
      squares[i] = lesser(squares[i], square > indistinct ? square : 0);
    });
  });
  has_seeds_ = true;
  sum_potentials();
}

}  // namespace covey
