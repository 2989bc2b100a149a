#include "kmeans/nearest.hpp"

#include "base/pool.hpp"

namespace covey {
namespace {

constexpr float kReachMargin = 1.25f;

// The least and the greatest of a tile's lanes.
COVEY_INLINE std::pair<float, float> extremes(const float* lanes) {
  Four<float> low = load_four(lanes), high = low;
  for (int at = 4; at < kScreenRows; at += 4)
    low = lesser(low, load_four(lanes + at)), high = greater(high, load_four(lanes + at));
  return {lesser(lesser(low[0], low[1]), lesser(low[2], low[3])),
          greater(greater(high[0], high[1]), greater(high[2], high[3]))};
}

// A row of a tile, and a centre.
struct Pair {
  std::int32_t lane;
  Label centre;
};

// Calls use(pair, square) for each pair, where `rows` has the tile's rows as placed. Four pairs
// share the work of adding up their lanes.
template <class Use>
COVEY_INLINE void measure(const Pair* pairs, Index count, const float* rows,
                          const ScreenPoints& points, Index length, Use use) {
  for (Index first = 0; first < count; first += 4) {
    const float *x[4], *y[4];
    Floats sums[4] = {};
    COVEY_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Pair pair = pairs[lesser(first + i, count - 1)];
      x[i] = rows + pair.lane * length, y[i] = points.placed(pair.centre);
    }
    for (Index c = 0; c < length; c += kLanes<float>) {
      COVEY_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Floats difference = load(x[i] + c) - load(y[i] + c);
        sums[i] = mul_add(difference, difference, sums[i]);
      }
    }
    const Four<float> squares = sum_lanes(sums);
    COVEY_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (first + i < count) use(pairs[first + i], squares[i]);
    }
  }
}

// Turns each hit into a pair for its first lane, and keeps the hits that have more. Going round
// like this leaves no branch to guess.
COVEY_INLINE Index take_first_lanes(ScreenTile::Hit* hits, Index count, Pair* pairs) {
  Index kept = 0;
  for (Index h = 0; h < count; ++h) {
    const auto [point, lanes] = hits[h];
    pairs[h] = {std::countr_zero(lanes), Label(point)};
    hits[kept] = {point, lanes & (lanes - 1)};
    kept += hits[kept].lanes != 0;
  }
  return kept;
}

}  // namespace

NearestSearch::NearestSearch(const Screen& screen, const double* centres,
                             const ScreenPoints& points, const std::vector<Label>& all,
                             const CentreLine* line, Index first_row, Label* labels, Bounds bounds)
    : screen_(screen),
      centres_(centres),
      points_(points),
      all_(all),
      line_(line),
      first_row_(first_row),
      labels_(labels),
      bounds_(bounds),
      tile_(screen) {}

void NearestSearch::search_all(const RowId* ids, Index count, const LowerBounds& lower_bounds) {
  alignas(64) float sums[kFewPoints * kScreenRows];
  const bool in_row_order = screen_.suits_row_order(points_.count());
  if (in_row_order) std::fill_n(sums, points_.count() * kScreenRows, 0.0f);
  const Buffer<RowId> ordered = line_ ? line_->ordered(ids, count) : Buffer<RowId>();
  if (line_) ids = ordered.data();
  CentreLine::Stretch stretch{all_, 0, 0};
  // The last tile's rows say how far the next one's centres may be. If wrong, it leaves a doubt.
  float reach = kInfinity<float>;
  auto two_least = [&](Index first, int size) {
    if (!in_row_order) {
      tile_.load_rows(ids + first, count - first);
      if (line_) {
        const auto [low, high] = extremes(tile_.column(line_->column()));
        stretch = line_->between(low, high, reach);
      }
      return tile_.two_least(points_, stretch.centres);
    }
    tile_.bound_in_row_order(ids + first, count - first, points_, sums);
    for (int lane = 0; lower_bounds && lane < size; ++lane)
      lower_bounds.record(ids[first + lane], sums + lane, kScreenRows, tile_.offset(lane));
    TwoLeast<float> found;
    for (Index j = 0; j < points_.count(); ++j) {
      const float* own = sums + j * kScreenRows;
      found.add(j, {load(own), load(own + kLanes<float>), load(own + 2 * kLanes<float>)});
    }
    return found;
  };
  for_each_tile<float>(0, count, [&](Index first, int size) {
    const TwoLeast<float> found = two_least(first, size);
    const float slack = 2 * tile_.margin();
    alignas(64) float own[kScreenRows], others[kScreenRows];
    for (int at = 0; at < kScreenRows; at += kLanes<float>) {
      store(own + at, vector_of([&](int lane) COVEY_INLINE_LAMBDA {
              return points_.norm(found.point[at + lane]);
            }));
    }
    for (int lane = 0; lane < kScreenRows; ++lane) {
      const float error = slack * (tile_.norm(lane) + own[lane]) + 2 * kUnderflow;
      own[lane] = std::sqrt(std::abs(found.least[lane] + tile_.offset(lane) + error)) * kRoundUp;
      others[lane] = std::sqrt(greater(found.second[lane] + tile_.offset(lane), 0.0f)) * kRoundDown;
    }
    if (line_) {
      const float* const places = tile_.column(line_->column());
      for (int lane = 0; lane < kScreenRows; ++lane)
        others[lane] = lesser(others[lane], stretch.gap(places[lane]));
      reach = kReachMargin * extremes(own).second;
    }
    if (!line_ && size == kScreenRows && ids[first + size - 1] - ids[first] == kScreenRows - 1) {
      const Index at = ids[first] - first_row_;
      std::memcpy(labels_ + at, found.point, sizeof found.point);
      std::memcpy(bounds_.own + at, own, sizeof own);
      std::memcpy(bounds_.others + at, others, sizeof others);
    } else {
      for (int lane = 0; lane < size; ++lane)
        record(ids[first + lane], found.point[lane], {own[lane], others[lane]});
    }
    std::uint64_t sure = 0;
    for (int at = 0; at < kScreenRows; at += kLanes<float>)
      sure |= sign_bits(Floats(load(own + at) < lesser(load(others + at), splat(kTrusted)))) << at;
    for_each_bit(~sure & ((std::uint64_t(1) << size) - 1),
                 [&](int lane) { doubtful_.push_back(ids[first + lane]); });
  });
}

void NearestSearch::search_listed(const RowId* ids, Index count, const std::vector<Label>& which) {
  if (count == 0) return;
  const Matrix& matrix = screen_.matrix();
  const Index columns = matrix.columns, length = screen_.placed_length();
  const bool all_centres = Index(which.size()) == points_.count();
  // Direct differences err by a share of the distance, and by the rounding of the row itself.
  const float share = (columns / 4 + 24) * kRoundoff;
  Buffer<float> rows(kScreenRows * length);
  for (int lane = 1; lane <= kScreenRows; ++lane)
    store(&rows[lane * length - kLanes<float>], Floats{});
  Buffer<Pair> pairs(greater<Index>(which.size(), kScreenRows));
  Buffer<ScreenTile::Hit> hits(which.size() + 1);
  // Rows with no label yet take the centre with the least bound, and come again if that is close.
  const bool is_first = labels_[ids[0] - first_row_] == kNoLabel;
  std::vector<RowId> contested;
  Buffer<std::uint64_t> starters(points_.count(), 0);  // the lanes that start at each centre

  for_each_tile<float>(0, count, [&](Index first, int size) {
    const RowId* const tile_ids = ids + first;
    const bool fetches_meanwhile = all_centres && !is_first;
    tile_.load_rows(tile_ids, fetches_meanwhile ? size : count - first);
    Label start[kScreenRows], best[kScreenRows];
    alignas(64) float least[kScreenRows] = {}, second[kScreenRows], limits[kScreenRows],
                      beyond[kScreenRows] = {};
    alignas(64) float blur[kScreenRows], own[kScreenRows], rival[kScreenRows];
    for (int lane = 0; lane < kScreenRows; ++lane) {
      blur[lane] = 6 * kRoundoff * std::sqrt(tile_.norm(lane)) + 0x1p-50f;
      second[lane] = kInfinity<float>;
    }
    for (int lane = 0; lane < size; ++lane) start[lane] = labels_[tile_ids[lane] - first_row_];
    if (is_first) {
      const TwoLeast<float> found = tile_.two_least(points_, all_);
      std::copy_n(found.point, size, start);
      for (int lane = 0; lane < size; ++lane)
        beyond[lane] = greater(found.second[lane] + tile_.offset(lane), 0.0f);
    }
    std::copy_n(start, size, best);

    auto measure_starts = [&](std::uint64_t lanes, bool are_fetched) {
      if (!are_fetched) for_each_bit(lanes, [&](int lane) { matrix.prefetch(tile_ids[lane]); });
      screen_.read(tile_ids, lanes, rows.data());
      Index listed = 0;
      for_each_bit(lanes, [&](int lane) { pairs[listed++] = {lane, start[lane]}; });
      measure(pairs.data(), listed, rows.data(), points_, length,
              [&](Pair pair, float square) COVEY_INLINE_LAMBDA { least[pair.lane] = square; });
    };
    auto widen_least = [&] {
      for (int lane = 0; lane < kScreenRows; ++lane)
        own[lane] = std::sqrt(least[lane]) * (1 + share) + blur[lane];
    };
    if (all_centres) {
      measure_starts((std::uint64_t(1) << size) - 1, first > 0 && fetches_meanwhile);
      if (fetches_meanwhile)
        tile_.fetch_meanwhile(
            {tile_ids + size, std::size_t(lesser<Index>(count - first - size, kScreenRows))});
      widen_least();
    } else {
      for (int lane = 0; lane < size; ++lane)
        own[lane] = lesser(bound_of(tile_ids[lane]).own, 2 * kClamp);
    }
    for (int lane = 0; lane < size; ++lane) limits[lane] = own[lane] * own[lane] * kRoundUp;

    Index hit_count = is_first ? 0 : tile_.find_within(points_, which, limits, hits.data(), beyond);
    std::uint64_t measured = ~std::uint64_t(0);
    if (!all_centres) {
      measured = 0;
      for (Index h = 0; h < hit_count; ++h) measured |= hits[h].lanes;
      measure_starts(measured, false);
    }
    for (int lane = 0; lane < size; ++lane) starters[start[lane]] |= std::uint64_t(1) << lane;
    Index left = 0;
    for (Index h = 0; h < hit_count; ++h) {
      hits[left] = {hits[h].point, hits[h].lanes & ~starters[hits[h].point]};
      left += hits[left].lanes != 0;
    }
    for (int lane = 0; lane < size; ++lane) starters[start[lane]] = 0;
    while (left > 0) {
      const Index listed = std::exchange(left, take_first_lanes(hits.data(), left, pairs.data()));
      measure(pairs.data(), listed, rows.data(), points_, length,
              [&](Pair pair, float square) COVEY_INLINE_LAMBDA {
                const auto [lane, centre] = pair;
                // As whole numbers, which are ordered alike, so that no branch is made of it.
                const auto bits = std::bit_cast<std::int32_t>(square);
                const auto old = std::bit_cast<std::int32_t>(least[lane]);
                best[lane] ^= (best[lane] ^ centre) & (bits - old) >> 31;
                second[lane] = lesser(second[lane], greater(least[lane], square));
                least[lane] = lesser(least[lane], square);
              });
    }

    widen_least();
    for (int lane = 0; lane < kScreenRows; ++lane) {
      rival[lane] = std::sqrt(second[lane]) * (1 - share) - blur[lane];
      beyond[lane] = std::sqrt(beyond[lane]) * kRoundDown;
    }
    for (int lane = 0; lane < size; ++lane) {
      const RowId row = tile_ids[lane];
      Bound bound = all_centres ? Bound{0, kInfinity<float>} : bound_of(row);
      if (measured >> lane & 1) bound.own = own[lane];
      bound.others = lesser(bound.others, lesser(rival[lane], beyond[lane]));
      record(row, best[lane], bound);
      if (is_first && !(bound.own < beyond[lane])) {
        contested.push_back(row);
      } else if (!(bound.own < lesser(rival[lane], kTrusted))) {
        doubtful_.push_back(row);
      }
    }
  });
  search_listed(contested.data(), contested.size(), which);
}

// In many columns the screen's margin leaves many rows in doubt, but each between few centres.
// Those are measured in float64, and only rows that even this cannot decide stay in doubt.
void NearestSearch::settle_by_candidates() {
  const Matrix& matrix = screen_.matrix();
  const Index columns = matrix.columns, count = doubtful_.size();
  const bool is_screened = points_.count() > 6;
  Buffer<ScreenTile::Hit> hits(all_.size() + 1);
  Buffer<double> x(columns);
  std::vector<RowId> left;
  for_each_tile<float>(0, count, [&](Index first, int size) {
    alignas(64) float limits[kScreenRows] = {}, beyond[kScreenRows];
    Index hit_count = all_.size();
    for (int lane = 0; lane < size; ++lane) {
      const float own = lesser(bound_of(doubtful_[first + lane]).own, kTrusted);
      limits[lane] = own * own * kRoundUp;
    }
    if (is_screened) {
      tile_.load_rows(&doubtful_[first], count - first);
      hit_count = tile_.find_within(points_, all_, limits, hits.data(), beyond);
    } else {
      for (Label j : all_) hits[j] = {j, ~std::uint64_t(0)};
      std::fill_n(beyond, size, kInfinity<float>);
    }
    for (int lane = 0; lane < size; ++lane) {
      const RowId row = doubtful_[first + lane];
      double least = kInfinity<double>, second = least;
      Label best = 0;
      matrix.read(row, x.data());
      for (Index h = 0; h < hit_count; ++h) {
        if (!(hits[h].lanes >> lane & 1)) continue;
        const double square =
            squared_distance<double>(x.data(), centres_ + hits[h].point * columns, columns);
        best = square < least ? Label(hits[h].point) : best;
        second = lesser(second, greater(least, square)), least = lesser(least, square);
      }
      if (bound_of(row).own < kTrusted && least * (1 + 1e-9) + 1e-290 < second) {
        const float others = lesser(to_screen(second), std::sqrt(beyond[lane]));
        record(row, best, {to_screen(least) * kRoundUp + kUnderflow, others * kRoundDown});
      } else {
        left.push_back(row);
      }
    }
  });
  doubtful_ = std::move(left);
}

// Only centres within a row's own distance along the line can be nearer. The sums are those of
// Tile::squared_distances, bit for bit.
void NearestSearch::settle_on_line() {
  const Index columns = screen_.matrix().columns;
  for (RowId row : std::exchange(doubtful_, {})) {
    double x[kNarrow], least = kInfinity<double>, second = least;
    float placed[kNarrow];
    screen_.matrix().read(row, x), screen_.read(row, placed);
    const float place = placed[line_->column()], own = bound_of(row).own;
    const float reach = 2 * own + 32 * kRoundoff * std::abs(place);
    const auto stretch = line_->between(place, place, own < kTrusted ? reach : kInfinity<float>);
    Label best = stretch.centres[0];
    for (Label j : stretch.centres) {
      double square = 0;
      for (Index c = 0; c < columns; ++c) {
        const double difference = x[c] - centres_[j * columns + c];
        square += difference * difference;
      }
      best = std::pair(square, j) < std::pair(least, best) ? j : best;
      second = lesser(second, greater(least, square)), least = lesser(least, square);
    }
    const float others = lesser(to_screen(second) * kRoundDown, stretch.gap(place));
    record(row, best, {to_screen(least) * kRoundUp + kUnderflow, others});
  }
}

void NearestSearch::settle() {
  if (line_) return settle_on_line();
  const Matrix& matrix = screen_.matrix();
  if (!doubtful_.empty() && matrix.columns > 2 * kNarrow) settle_by_candidates();
  if (doubtful_.empty()) return;
  Tile<double> tile(matrix.columns);
  for_each_tile<double>(0, doubtful_.size(), [&](Index first, int size) {
    tile.gather(matrix, size, [&](int lane) { return Index(doubtful_[first + lane]); });
    TwoLeast<double> found;
    for (Index j = 0; j < points_.count(); ++j) {
      Doubles sums[kTileVectors];
      tile.squared_distances(centres_ + j * matrix.columns, sums);
      found.add(j, sums);
    }
    for (int lane = 0; lane < size; ++lane) {
      const Bound bound{to_screen(found.least[lane]) * kRoundUp + kUnderflow,
                        to_screen(found.second[lane]) * kRoundDown};
      record(doubtful_[first + lane], Label(found.point[lane]), bound);
    }
  });
  doubtful_.clear();
}

}  // namespace covey
