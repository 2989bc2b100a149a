#include "neighbours/shortlists.hpp"

#include <bit>
#include <numeric>
#include <thread>

#include "base/grouping.hpp"

namespace covey {
namespace {

constexpr Index kHostValues = 1 << 17;  // a task's hosts stay in the second-level cache
constexpr Index kGuests = 16;           // are read at a time

// Each row breaks ties in its own order, so that equal rows spread over equal targets.
RowId scrambled(Index row, RowId target) { return target ^ (RowId(row) * 0x9e3779b1u >> 1); }

// The rows that name each cell, where every row names `each` cells or -1.
Groups<RowId> rows_by_cell(const Label* named, Index rows, Index each, Index cells) {
  return {rows, cells, 4.0 * each, [=](Index row, auto put) {
            for (const Label cell : std::span(named + row * each, each))
              if (cell >= 0) put(cell, RowId(row));
          }};
}

struct HostTile {
  // `scratch` has room for four rows.
  HostTile(const FloatRows& rows, std::span<const RowId> hosts, float* scratch)
      : ids(hosts), tile(std::max<Index>(rows.columns(), 4)) {
    const Index size = ids.size(), step = tile.columns();
    const float* const four[4] = {scratch, scratch + step, scratch + 2 * step, scratch + 3 * step};
    for (Index lane = 0; lane < size; ++lane) {
      if (lane + 2 < size) rows.prefetch(ids[lane + 2]);
      rows.read(ids[lane], scratch + lane % 4 * step);
      norms[lane] = rows.squared_norm(ids[lane]);
      if (lane % 4 == 3 || lane == size - 1) tile.set_four(int(lane - lane % 4), four);
    }
  }

  std::span<const RowId> ids;
  Tile<float> tile;
  float norms[kScreenRows] = {}, limits[kScreenRows] = {};
};

// Bit i is set where square i is at most its limit.
template <class LimitAt>
COVEY_INLINE std::uint64_t lanes_within(const float* squares, LimitAt limit_at) {
  std::uint64_t beyond = 0;
  COVEY_UNROLL
  for (int at = 0; at < kScreenRows; at += kLanes<float>)
    beyond |= sign_bits(limit_at(at) - load(squares + at)) << at;
  return ~beyond;
}

}  // namespace

Shortlists::Shortlists(const FloatRows& rows, const FloatRows& targets, Index length)
    : rows_(rows),
      targets_(targets),
      length_(length),
      entries_(filled(rows.count() * length, kEmpty)),
      gates_(rows.count()) {}

Label Shortlists::target(Index row, Index rank) const {
  const Entry entry = list(row)[rank];
  return entry == kEmpty ? -1 : Label(scrambled(row, RowId(entry)));
}

void Shortlists::offer(RowId row, RowId target, float square) {
  if (row == target && is_among_rows()) return;
  const Entry entry = Entry(std::bit_cast<std::uint32_t>(square)) << 32 | scrambled(row, target);
  Gate& gate = gates_[row];
  while (gate.is_locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  Entry* const entries = list(row);
  const Index length = length_;
  Index rank = 0;
  for (Index i = 0; i < length; ++i) rank += entries[i] < entry;
  if (rank < length && entries[rank] != entry) {
    std::copy_backward(entries + rank, entries + length - 1, entries + length);
    entries[rank] = entry;
    if (const Entry last = entries[length - 1]; last != kEmpty)
      gate.limit.store(std::bit_cast<float>(std::uint32_t(last >> 32)), std::memory_order_relaxed);
  }
  gate.is_locked.store(false, std::memory_order_release);
}

void Shortlists::compare(Meeting meeting, bool is_mutual) {
  const auto [hosts, guests] = meeting;
  const Index columns = rows_.columns(), guest_count = guests.size();
  Buffer<float> values(kGuests * std::max<Index>(columns, 4), 0);
  std::vector<HostTile> tiles;
  for_each_tile<float>(0, hosts.size(), [&](Index first, int size) {
    HostTile& added = tiles.emplace_back(rows_, hosts.subspan(first, size), values.data());
    for (int lane = 0; lane < size; ++lane) added.limits[lane] = limit(added.ids[lane]);
  });
  for (Index first = 0; first < guest_count; first += kGuests) {
    check_interrupt();
    const Index size = lesser(kGuests, guest_count - first);
    float norms[kGuests], limits[kGuests];
    for (Index j = 0; j < size; ++j) {
      const RowId guest = guests[first + j];
      targets_.read(guest, &values[j * columns]);
      norms[j] = targets_.squared_norm(guest);
      limits[j] = is_mutual ? limit(guest) : -1;
    }
    for (HostTile& host : tiles) {
      float squares[kGuests][kScreenRows];
      host.tile.products(
          columns, size, [&](Index j) { return &values[j * columns]; },
          [](Index, int) { return Floats{}; },
          [&](Index j, const Floats(&sums)[kTileVectors]) COVEY_INLINE_LAMBDA {
            COVEY_UNROLL
            for (int v = 0; v < kTileVectors; ++v) {
              const Floats both = load(host.norms + v * kLanes<float>) + norms[j];
              store(squares[j] + v * kLanes<float>, greater(both - 2 * sums[v], Floats{}));
            }
            const Index coming = first + kGuests + j;
            if (&host == tiles.data() && coming < guest_count) targets_.prefetch(guests[coming]);
          });
      const std::uint64_t used = (std::uint64_t(1) << host.ids.size()) - 1;
      for (Index j = 0; j < size; ++j) {
        const RowId guest = guests[first + j];
        auto host_limits = [&](int at) { return load(host.limits + at); };
        for_each_bit(used & lanes_within(squares[j], host_limits), [&](int lane) {
          offer(host.ids[lane], guest, squares[j][lane]);
          host.limits[lane] = limit(host.ids[lane]);
        });
        for_each_bit(used & lanes_within(squares[j], [&](int) { return splat(limits[j]); }),
                     [&](int lane) {
                       offer(guest, host.ids[lane], squares[j][lane]);
                       limits[j] = limit(guest);
                     });
      }
    }
  }
}

void Shortlists::hold(const std::vector<Meeting>& meetings, bool is_mutual) {
  const Index least_parts = divide_up(thread_count(), meetings.size());
  std::vector<Meeting> tasks;
  double pairs = 0;
  for (const auto& [hosts, guests] : meetings) {
    if (hosts.empty() || guests.empty()) continue;
    const Index size = hosts.size();
    const Index parts = divide_up(size * std::max<Index>(rows_.columns(), 256), kHostValues);
    const Index step = round_up(divide_up(size, std::max(parts, least_parts)), kScreenRows);
    for (Index first = 0; first < size; first += step)
      tasks.push_back({hosts.subspan(first, lesser(step, size - first)), guests});
    pairs += double(size) * guests.size();
  }
  parallel_for(tasks.size(), pairs * (rows_.columns() / 16.0 + 1),
               [&](Index i) { compare(tasks[i], is_mutual); });
}

void Shortlists::search(std::span<const RowId> rows) {
  std::vector<RowId> all(targets_.count());
  std::iota(all.begin(), all.end(), 0);
  // A few rows among many targets are shared out by target.
  const Index step = std::max<Index>({Index(all.size()) / 128, 4 * Index(rows.size()), 1024});
  std::vector<Meeting> meetings;
  for (Index first = 0, size = all.size(); first < size; first += step)
    meetings.push_back({rows, std::span(all).subspan(first, lesser(step, size - first))});
  hold(meetings, false);
}

void Shortlists::compare_within(const Label* homes, Index cells) {
  const auto hosts = rows_by_cell(homes, count(), 1, cells);
  std::vector<Meeting> meetings;
  for (Index cell = 0; cell < cells; ++cell) meetings.push_back({hosts[cell], hosts[cell]});
  hold(meetings, false);
}

void Shortlists::visit(const Label* homes, Index cells, const Label* visits, Index each) {
  const auto hosts = rows_by_cell(homes, count(), 1, cells),
             guests = rows_by_cell(visits, count(), each, cells);
  std::vector<Meeting> meetings;
  for (Index cell = 0; cell < cells; ++cell) meetings.push_back({hosts[cell], guests[cell]});
  hold(meetings, true);
}

void Shortlists::suggest(const Label* homes, Index cells, const Label* seen, Index known,
                         Index each, Label* out) const {
  // Longer lists would add quadratic work, and few new cells.
  const Index voters = lesser<Index>(length_, 24);
  const auto residents = rows_by_cell(homes, count(), 1, cells);
  Buffer<Label> homes_near(count() * voters);  // `cells` stands for none
  parallel_blocks(count(), 5.0 * voters, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      for (Index rank = 0; rank < voters; ++rank) {
        const Label other = target(row, rank);
        homes_near[row * voters + rank] = other < 0 ? Label(cells) : homes[other];
      }
    }
  });
  // Cell by cell, since rows that share a home share neighbours, which then stay in cache.
  parallel_for(cells, 5.0 * count() * voters * voters, [&](Index home) {
    std::vector<std::uint32_t> votes(cells + 1);
    std::vector<Label> named(voters * (voters + 1) + 1);
    std::vector<std::uint64_t> ranked;
    for (const RowId row : residents[home]) {
      Index found = 0;
      auto count_votes = [&](Index voter, std::uint32_t weight) {
        for (const Label cell : std::span(&homes_near[voter * voters], voters)) {
          named[found] = cell;
          found += votes[cell] == 0;
          votes[cell] += weight;
        }
      };
      count_votes(row, 4);
      for (Index rank = 0; rank < voters; ++rank)
        if (const Label other = target(row, rank); other >= 0) count_votes(other, 1);
      votes[cells] = 0;
      for (const Label cell : std::span(seen + row * known, known))
        if (cell >= 0) votes[cell] = 0;
      ranked.clear();
      for (const Label cell : std::span(named).first(found)) {
        if (votes[cell]) ranked.push_back(std::uint64_t(~votes[cell]) << 32 | scrambled(row, cell));
        votes[cell] = 0;
      }
      const Index kept = lesser<Index>(each, ranked.size());
      std::partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end());
      for (Index i = 0; i < each; ++i)
        out[row * each + i] = i < kept ? Label(scrambled(row, RowId(ranked[i]))) : -1;
    }
  });
}

void Shortlists::write_nearest(Label* out) const {
  parallel_blocks(count(), length_, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row)
      for (Index rank = 0; rank < length_; ++rank) out[row * length_ + rank] = target(row, rank);
  });
}

void Shortlists::write_squares(Index row, float* out) const {
  for (Index rank = 0; rank < length_; ++rank) {
    const Entry entry = list(row)[rank];
    out[rank] = entry == kEmpty ? kInfinity<float> : std::bit_cast<float>(RowId(entry >> 32));
  }
}

}  // namespace covey
