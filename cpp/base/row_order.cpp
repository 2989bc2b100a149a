// A screen's bounds for long rows and few points, with vector lanes running along each row.
#include "base/screen.hpp"

namespace covey {
namespace {

constexpr int kRows = 4, kWide = kLanes<float>;
template <int N>
using Count = std::integral_constant<int, N>;

// The total of each row's lanes, plus `offset`.
COVEY_INLINE void store_sums(const Floats (&rows)[kRows], float offset, float* out) {
  const Four<float> totals = sum_lanes(rows) + offset;
  std::memcpy(out, &totals, sizeof totals);
}

}  // namespace

void ScreenTile::bound_in_row_order(const RowId* ids, Index available, const ScreenPoints& points,
                                    float* sums) {
  const Matrix& matrix = screen_.matrix_;
  const Index columns = matrix.columns, width = round_up(columns, kWide);
  if (!rows_) rows_ = Buffer<float>(kRows * width, 0);
  count_ = int(lesser<Index>(available, kScreenRows));
  // Each lane adds up only its share of the terms, so the sums err that much less.
  margin_ = (3 * (width / kWide + kWide) + 24) * kRoundoff;

  // Plain floats are placed as they are first used; other rows, and any last columns, beforehand.
  const Index direct = matrix.is_plain() ? columns / kWide * kWide : 0;
  const Index groups = 1 + points.count() / 3, bytes = columns * matrix.value_bytes;
  const Index stride = matrix.column_step == 1 ? divide_up(bytes, groups * (width / kWide)) : 0;
  const Index ahead = std::clamp<Index>(6144 / bytes, kRows, 48);
  float* const placed = rows_.data();

  for (int lane = 0; lane < count_; lane += kRows) {
    const void* own[kRows];
    const char* soon[kRows];
    COVEY_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const RowId row = ids[lesser(lane + r, count_ - 1)];
      if (direct < columns)
        screen_.read(row, direct, columns - direct, placed + r * width + direct);
      own[r] = matrix.address(row, 0);
      soon[r] = static_cast<const char*>(
          matrix.address(ids[lesser<Index>(lane + ahead + r, available - 1)], 0));
      __builtin_prefetch(soon[r] + bytes - 1, 0, 2);
    }
    // Later rows are fetched meanwhile, a share of them with each group of points.
    Index fetched = 0;
    auto kept = [&](int r, Index c) COVEY_INLINE_LAMBDA { return load(placed + r * width + c); };
    auto add_up = [&](Index first, auto size, auto with_norms, auto read) COVEY_INLINE_LAMBDA {
      constexpr int kPoints = decltype(size)::value;
      Floats products[kPoints][kRows], norms[kRows];
      COVEY_UNROLL
      for (int r = 0; r < kRows; ++r) {
        norms[r] = Floats{};
        COVEY_UNROLL
        for (int p = 0; p < kPoints; ++p) products[p][r] = Floats{};
      }
      const float* const factors = points.factors(first);
      auto step = [&](Index c, auto value_at) COVEY_INLINE_LAMBDA {
        COVEY_UNROLL
        for (int r = 0; r < kRows; ++r) {
          __builtin_prefetch(soon[r] + fetched, 0, 2);
          if (with_norms && stride > 64) __builtin_prefetch(soon[r] + fetched + 64, 0, 2);
          const Floats x = value_at(r, c);
          if constexpr (with_norms) norms[r] = mul_add(x, x, norms[r]);
          COVEY_UNROLL
          for (int p = 0; p < kPoints; ++p)
            products[p][r] = mul_add(x, load(factors + p * columns + c), products[p][r]);
        }
        fetched += stride;
      };
      Index c = 0;
      for (; with_norms && c < direct; c += kWide) step(c, read);
      for (; c < width; c += kWide) step(c, kept);
      if constexpr (with_norms) store_sums(norms, 0, norms_ + lane);
      COVEY_UNROLL
      for (int p = 0; p < kPoints; ++p) {
        store_sums(products[p], points.norm(first + p) * (1 - margin_),
                   sums + (first + p) * kScreenRows + lane);
      }
    };
    auto start_with = [&](auto* origin) COVEY_INLINE_LAMBDA {
      using T = std::remove_cvref_t<decltype(*origin)>;
      const T scale = T(screen_.scale_);
      const bool is_kept = points.count() > 2;
      auto read = [&](int r, Index c) COVEY_INLINE_LAMBDA {
        const Floats x = shifted(static_cast<const T*>(own[r]) + c, origin + c, scale);
        if (is_kept) store(placed + r * width + c, x);
        return x;
      };
      if (points.count() == 1) return add_up(0, Count<1>{}, std::true_type{}, read);
      add_up(0, Count<2>{}, std::true_type{}, read);
    };
    matrix.type == Matrix::Type::kFloat64 ? start_with(screen_.origin_.data())
                                          : start_with(screen_.float_origin_.data());
    Index j = 2;
    for (; j + 3 <= points.count(); j += 3) add_up(j, Count<3>{}, std::false_type{}, kept);
    if (j + 2 == points.count()) add_up(j, Count<2>{}, std::false_type{}, kept);
    if (j + 1 == points.count()) add_up(j, Count<1>{}, std::false_type{}, kept);
  }
}

}  // namespace covey
