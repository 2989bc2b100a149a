#include "kmeans/centre_line.hpp"

#include <numeric>

namespace covey {

void CentreLine::set(const ScreenPoints& points) {
  auto place_of = [&](Label j) { return points.placed(j)[column_]; };
  if (!std::ranges::is_sorted(order_, {}, place_of)) std::ranges::sort(order_, {}, place_of);
  std::ranges::transform(order_, places_.begin(), place_of);
}

Buffer<RowId> CentreLine::ordered(const RowId* ids, Index count) const {
  constexpr int kBins = 256;
  // A few remote centres must not make the bins too wide for the rest.
  const Index trimmed = places_.size() / 64;
  const double low = places_[trimmed], high = places_[places_.size() - 1 - trimmed];
  const double origin = screen_.origin(column_) + low / screen_.scale();
  const double per_unit = high > low ? kBins / (high - low) * screen_.scale() : 0;
  Buffer<int> bins(count);
  RowId ends[kBins + 1] = {};
  Buffer<double> values(count);
  screen_.matrix().with_rows([=, to = values.data(), column = column_](auto, auto row_at) {
    for (Index i = 0; i < count; ++i) to[i] = row_at(ids[i])[column];
  });
  std::transform(values.data(), values.data() + count, bins.data(), [=](double value) {
    return int(lesser(greater((value - origin) * per_unit, 0.0), kBins - 1.0));
  });
  for (Index i = 0; i < count; ++i) ++ends[bins[i] + 1];
  std::partial_sum(ends, ends + kBins, ends);
  Buffer<RowId> rows(count);
  for (Index i = 0; i < count; ++i) rows[ends[bins[i]]++] = ids[i];
  return rows;
}

CentreLine::Stretch CentreLine::between(float low, float high, float reach) const {
  // It always holds a centre, so that every row gets one to start from.
  const auto first = std::lower_bound(places_.begin(), places_.end() - 1, low - reach);
  const auto end = std::upper_bound(first + 1, places_.end(), high + reach);
  return {std::span(order_).subspan(first - places_.begin(), end - first),
          first == places_.begin() ? -kInfinity<float> : first[-1],
          end == places_.end() ? kInfinity<float> : *end};
}

}  // namespace covey
