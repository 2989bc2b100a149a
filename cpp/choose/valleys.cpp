#include "choose/valleys.hpp"

#include <numeric>
#include <vector>

#include "base/pool.hpp"

namespace covey {

void find_valley_depths(const std::int64_t* histograms, Index count, Index bins,
                        const std::int64_t* stretches, Index stretch_count, double* depths) {
  Index most = bins;
  for (Index h = 0; h < count; ++h)
    most = greater<Index>(most, std::reduce(histograms + h * bins, histograms + (h + 1) * bins));
  std::vector<double> logs(most + 1, 0);
  for (Index i = 1; i <= most; ++i) logs[i] = std::log(i);
  // The log-likelihood of so many rows at an even rate over so many bins, but for a constant.
  auto evenness = [&](Index rows, Index width) { return rows * (logs[rows] - logs[width]); };

  parallel_for(count, 3.0 * count * stretch_count * stretch_count, [&](Index h) {
    std::vector<Index> running(bins + 1, 0);
    std::partial_sum(histograms + h * bins, histograms + (h + 1) * bins, running.begin() + 1);
    struct Stretch {
      Index begin, end, rows;
      double own, to_left, to_right;
    };
    std::vector<Stretch> all(stretch_count);
    for (Index i = 0; i < stretch_count; ++i) {
      const Index begin = stretches[2 * i], end = stretches[2 * i + 1],
                  rows = running[end] - running[begin];
      all[i] = {begin, end, rows, evenness(rows, end - begin), 0, 0};
    }
    for (Stretch& a : all) {
      double to_right = 0;
      for (auto b = all.rbegin(); b != all.rend() && b->begin >= a.end; ++b) {
        const Index a_width = a.end - a.begin, b_width = b->end - b->begin,
                    excess = a.rows * b_width - b->rows * a_width;
        const double ratio = a.own + b->own - evenness(a.rows + b->rows, a_width + b_width);
        to_right = greater(to_right, ratio * (excess < 0));
        b->to_left = greater(b->to_left, ratio * (excess > 0));
      }
      a.to_right = to_right;
    }
    depths[h] = 0;
    for (const Stretch& a : all) depths[h] = greater(depths[h], lesser(a.to_left, a.to_right));
  });
}

}  // namespace covey
