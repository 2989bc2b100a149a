#include "kmeans/seeder.hpp"

#include <stdexcept>

#include "base/pool.hpp"

namespace covey {

Seeder::Seeder(const Screen& screen, const RowId* order, bool keep_notes)
    : screen_(screen),
      order_(order),
      block_(block_length(screen.matrix().rows, screen.matrix().columns + 20.0)),
      squares_(screen.matrix().rows, 1),
      notes_(keep_notes ? screen.matrix().rows : 0),
      block_potentials_(divide_up(screen.matrix().rows, block_)) {
  parallel_blocks(matrix().rows, block_, 2, [&](Index begin, Index end) { sum_block(begin, end); });
}

void Seeder::sum_block(Index begin, Index end) {
  double sums[4] = {};
  auto potential = [&](Index place) {
    return matrix().weights ? squares_[place] * matrix().weights[row_at(place)] : squares_[place];
  };
  for (; begin + 4 <= end; begin += 4) {
    for (int i = 0; i < 4; ++i) sums[i] += potential(begin + i);
  }
  for (; begin < end; ++begin) sums[0] += potential(begin);
  block_potentials_[(end - 1) / block_] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

bool Seeder::draw(const double* fractions, Index count, double* points) const {
  std::vector<double> running(block_potentials_.size() + 1, 0);
  for (std::size_t b = 0; b < block_potentials_.size(); ++b)
    running[b + 1] = running[b] + block_potentials_[b];
  if (!(running.back() > 0)) return false;
  for (Index i = 0; i < count; ++i) {
    const double target =
        std::clamp(fractions[i] * running.back(), 0.0, std::nextafter(running.back(), 0.0));
    const Index b = std::upper_bound(running.begin(), running.end(), target) - running.begin() - 1;
    double left = target - running[b];
    RowId chosen = 0;
    for (Index place = b * block_, end = std::min(place + block_, matrix().rows);
         place < end && left >= 0; ++place) {
      const double potential = squares_[place] * matrix().weight(row_at(place));
      if (potential > 0) chosen = row_at(place);
      left -= potential;
    }
    matrix().read(chosen, points + i * matrix().columns);
  }
  return true;
}

// Per seed: a row this close to it is nearer to it than to any candidate (the triangle inequality).
std::vector<float> Seeder::safe_squares(const double* candidates, Index count) const {
  const Index columns = matrix().columns,
              named = std::min<Index>(seeds_.size() / columns, kUnnamedSeed);
  std::vector<float> safe(named + 1, 0);
  parallel_blocks(named, count * (columns / 4.0 + 4), [&](Index begin, Index end) {
    for (Index seed = begin; seed < end; ++seed) {
      double least = kInfinity<double>;
      for (Index j = 0; j < count; ++j) {
        least = lesser(
            least, squared_distance(&seeds_[seed * columns], candidates + j * columns, columns));
      }
      safe[seed] = to_screen(least / 4) * kRoundDown;
    }
  });
  return safe;
}

void Seeder::weigh(const double* candidates, Index count, double* gains) {
  if (seeds_.empty()) throw std::logic_error("candidates are weighed against at least one seed");
  const Matrix& rows = matrix();
  const std::vector<Label> all = all_of(count);
  ScreenPoints points(screen_, count);
  points.set(candidates, all);
  const std::vector<float> safe = safe_squares(candidates, count);
  std::vector<double> block_gains(block_potentials_.size() * count);

  parallel_blocks(rows.rows, block_, screen_.width() + 10, [&](Index begin, Index end) {
    Buffer<RowId> places(end - begin), ids(end - begin);
    Index listed = 0;
    for (Index place = begin; place < end; ++place) {
      places[listed] = RowId(place);
      listed += squares_[place] > (notes_ ? safe[notes_[place].seed] : 0);
      if (notes_) notes_[place].nearer_by = 0;
    }
    if (listed == 0) return;
    for (Index i = 0; i < listed; ++i) ids[i] = row_at(places[i]);

    ScreenTile tile(screen_);
    Buffer<double> exact(kScreenRows * rows.columns);
    double sums[kMostCandidates] = {};
    for_each_tile<float>(0, listed, [&](Index first, int size) {
      tile.load_rows(&ids[first], listed - first);
      float limits[kScreenRows];
      for (int lane = 0; lane < size; ++lane) limits[lane] = squares_[places[first + lane]];
      ScreenTile::Hit hits[kMostCandidates + 1];
      const Index hit_count = tile.find_within(points, all, limits, hits, nullptr);
      std::uint64_t needed = 0;
      for (Index h = 0; h < hit_count; ++h) needed |= hits[h].lanes;
      if (screen_.is_sketched())
        for_each_bit(needed, [&](int lane) { rows.prefetch(ids[first + lane]); });
      with_width(rows.columns, [&](auto width) {
        for_each_bit(needed,
                     [&](int lane) { rows.read(ids[first + lane], &exact[lane * width], width); });
        for (Index h = 0; h < hit_count; ++h) {
          const Index j = hits[h].point;
          double sum = sums[j];
          for_each_bit(hits[h].lanes, [&](int lane) {
            const float square =
                to_screen(squared_distance(&exact[lane * width], candidates + j * width, width));
            sum += rows.weight(ids[first + lane]) * greater(double(limits[lane]) - square, 0.0);
            if (notes_) notes_[places[first + lane]].nearer_by |= 1 << j;
          });
          sums[j] = sum;
        }
      });
    });
    std::copy_n(sums, count, &block_gains[begin / block_ * count]);
  });

  std::fill_n(gains, count, 0.0);
  for (std::size_t b = 0; b < block_potentials_.size(); ++b) {
    for (Index j = 0; j < count; ++j) gains[j] += block_gains[b * count + j];
  }
}

void Seeder::add(const double* point, Index candidate) {
  const Matrix& rows = matrix();
  const Index seed = seeds_.size() / rows.columns;
  seeds_.insert(seeds_.end(), point, point + rows.columns);
  // Scaling rounds, so rows of one direction come out very slightly different.
  const float indistinct = rows.row_scales ? to_screen(1e-28) : 0;
  const bool noted = notes_ && candidate >= 0 && seed > 0;
  parallel_blocks(rows.rows, block_, (rows.columns + 20.0) / (noted ? seed : 1) + 2,
                  [&](Index begin, Index end) {
                    Buffer<RowId> places(end - begin);
                    Index listed = 0;
                    for (Index place = begin; place < end; ++place) {
                      places[listed] = RowId(place);
                      listed += noted ? notes_[place].nearer_by >> candidate & 1 : 1;
                    }
                    if (listed == 0) return;
                    Buffer<double> x(rows.columns);
                    with_width(rows.columns, [&](auto width) {
                      for (Index i = 0; i < listed; ++i) {
                        if (i + 16 < listed) rows.prefetch(row_at(places[i + 16]));
                        const Index place = places[i];
                        rows.read(row_at(place), x.data(), width);
                        const float square = to_screen(squared_distance(x.data(), point, width));
                        if (seed > 0 && !(square < squares_[place])) continue;
                        squares_[place] = square > indistinct ? square : 0;
                        if (notes_)
                          notes_[place] = {std::uint16_t(std::min(seed, kUnnamedSeed)), 0};
                      }
                    });
                    sum_block(begin, end);
                  });
}

}  // namespace covey
