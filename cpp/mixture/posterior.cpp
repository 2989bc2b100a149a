#include "mixture/posterior.hpp"

#include "base/elementary.hpp"

namespace covey {
namespace {

constexpr int kStep = kLanes<double>;

// Full covariances are often all alike at a start.
bool has_one_whitener(const Mixture& mixture) {
  if (mixture.form != Mixture::Form::kFull || !mixture.whiteners || mixture.columns <= kNarrow)
    return mixture.form == Mixture::Form::kTied;
  const Index each = mixture.columns * mixture.columns;
  const double* const all = mixture.whiteners;
  return mixture.components > 1 && std::equal(all + each, all + mixture.components * each, all);
}

}  // namespace

Posterior::Posterior(const Mixture& mixture, double log_negligible)
    : mixture_(mixture),
      log_negligible_(log_negligible),
      offsets_(mixture.columns),
      whitened_(has_one_whitener(mixture) ? mixture.columns : 0),
      whitened_means_(mixture.components * whitened_.columns()),
      values_(mixture.components * kMixtureRows),
      reached_(mixture.components + 1) {
  const Index columns = whitened_.columns();
  Buffer<double> offset(columns);
  for (Index j = 0; j < mixture.components; ++j) {
    for (Index c = 0; c < columns; ++c) {
      offset[c] = mixture.means[j * columns + c] - mixture.means[c];
      whitened_means_[j * columns + c] =
          dot<double>(mixture.whiteners + c * columns, offset.data(), c + 1);
    }
  }
}

COVEY_INLINE Doubles Posterior::log_joint(Index j, Doubles squares) const {
  // The cap keeps a row beyond float64's reach finite, where infinities would give NaN.
  return mul_add(lesser(squares, splat(1e300)), splat(-0.5), splat(mixture_.log_peaks[j]));
}

COVEY_INLINE bool Posterior::is_negligible(Index j, const Sums& squares) const {
  auto lead = [&](int v) COVEY_INLINE_LAMBDA { return log_joint(j, squares[v]) - top_[v]; };
  return sign_bits(log_negligible_ - greater(greater(lead(0), lead(1)), lead(2))) == 0;
}

COVEY_INLINE void Posterior::record(Index j, const Sums& squares) {
  double* const to = shares(j);
  const Sums values = {log_joint(j, squares[0]), log_joint(j, squares[1]),
                       log_joint(j, squares[2])};
  COVEY_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    top_[v] = greater(top_[v], values[v]);
    store(to + v * kStep, values[v]);
  }
}

COVEY_INLINE void Posterior::subtract_mean(const Tile<double>& rows, Index j) {
  const Index columns = mixture_.columns;
  const double *mean = mixture_.means + j * columns, *from = rows.column(0);
  double* to = offsets_.column(0);
  for (Index c = 0; c < columns; ++c, from += kMixtureRows, to += kMixtureRows) {
    const Doubles value = splat(mean[c]);
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) store(to + v * kStep, load(from + v * kStep) - value);
  }
}

// Calls finish(c, values) for each column of the whitened offsets until enough(), skipping the
// triangle of zeros.
template <class Finish, class Enough>
COVEY_INLINE void Posterior::whiten(const double* whitener, Finish finish, Enough enough) const {
  const Index columns = mixture_.columns;
  for (Index first = 0, count = (columns - 1) % 4 + 1; first < columns; first += count, count = 4) {
    if (first > 8 && enough()) return;
    offsets_.products(
        first + count, count, [=](Index i) { return whitener + (first + i) * columns; },
        [](Index, int) { return Doubles{}; },
        [&](Index i, const Sums& values) COVEY_INLINE_LAMBDA { finish(first + i, values); });
  }
}

template <Index Width>
void Posterior::measure_narrow(const Tile<double>& rows) {
  const double* const from = rows.column(0);
  for (Index j = 0; j < mixture_.components; ++j) {
    const double *mean = mixture_.means + j * Width,
                 *whitener = mixture_.whiteners + j * Width * Width;
    Sums squares = {};
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      Doubles offsets[Width];
      COVEY_UNROLL
      for (Index i = 0; i < Width; ++i) {
        offsets[i] = load(from + i * kMixtureRows + v * kStep) - mean[i];
        Doubles value = offsets[0] * whitener[i * Width];
        COVEY_UNROLL
        for (Index c = 1; c <= i; ++c)
          value = mul_add(offsets[c], splat(whitener[i * Width + c]), value);
        squares[v] = mul_add(value, value, squares[v]);
      }
    }
    record(j, squares);
  }
}

void Posterior::measure_tied(const Tile<double>& rows) {
  subtract_mean(rows, 0);
  whiten(
      mixture_.whiteners,
      [&](Index c, const Sums& values) COVEY_INLINE_LAMBDA {
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v) store(whitened_.column(c) + v * kStep, values[v]);
      },
      [] { return false; });
  for (Index j = 0; j < mixture_.components; ++j) {
    Sums squares;
    whitened_.squared_distances(&whitened_means_[j * mixture_.columns], squares);
    record(j, squares);
  }
}

template <class Enough>
COVEY_INLINE void Posterior::sum_squares(const Tile<double>& rows, Index j, Sums& squares,
                                         Enough enough) {
  subtract_mean(rows, j);
  whiten(
      mixture_.whiteners + j * mixture_.columns * mixture_.columns,
      [&](Index, const Sums& values) COVEY_INLINE_LAMBDA {
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v)
          squares[v] = mul_add(values[v], values[v], squares[v]);
      },
      enough);
}

void Posterior::measure_full(const Tile<double>& rows, Index j) {
  Sums squares = {};
  sum_squares(rows, j, squares, [&]() COVEY_INLINE_LAMBDA { return is_negligible(j, squares); });
  record(j, squares);
}

void Posterior::squared_distances(const Tile<double>& rows, Index j, double* out) {
  Sums squares = {};
  sum_squares(rows, j, squares, [] { return false; });
  std::memcpy(out, squares, sizeof squares);
}

COVEY_INLINE void Posterior::measure_diagonal(const Tile<double>& rows, Index j) {
  const Index columns = mixture_.columns;
  const double *mean = mixture_.means + j * columns, *whitener = mixture_.whiteners + j * columns,
               *from = rows.column(0);
  // Two sets of sums, so that they do not wait on each other.
  Sums squares = {}, more = {};
  auto add = [&](Index c, Sums& sums) COVEY_INLINE_LAMBDA {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      const Doubles value = (load(from + c * kMixtureRows + v * kStep) - mean[c]) * whitener[c];
      sums[v] = mul_add(value, value, sums[v]);
    }
  };
  for (Index c = 0, stop = 8; c < columns && (c == 0 || !is_negligible(j, squares)); stop *= 3) {
    for (const Index end = lesser(stop, columns); c + 2 <= end; c += 2)
      add(c, squares), add(c + 1, more);
    if (c + 1 == columns) add(c++, squares);
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) squares[v] += more[v], more[v] = Doubles{};
  }
  record(j, squares);
}

void Posterior::measure(const Tile<double>& rows, std::span<const Index> likely) {
  const bool full = mixture_.form == Mixture::Form::kFull;
  if (whitened_.columns()) return measure_tied(rows);
  switch (full ? mixture_.columns : 0) {
    case 1:
      return measure_narrow<1>(rows);
    case 2:
      return measure_narrow<2>(rows);
    case 3:
      return measure_narrow<3>(rows);
    case 4:
      return measure_narrow<4>(rows);
  }
  for (const Index j : likely) full ? measure_full(rows, j) : measure_diagonal(rows, j);
  for (Index j = 0; j < mixture_.components; ++j) {
    if (!likely.empty() && j == likely.front()) {
      likely = likely.subspan(1);
    } else {
      full ? measure_full(rows, j) : measure_diagonal(rows, j);
    }
  }
}

template <int Components>
COVEY_INLINE void Posterior::exponentiate(const Index* components, Sums& totals) {
  constexpr int count = Components * kTileVectors;
  double* const at[2] = {shares(components[0]), shares(components[Components - 1])};
  Doubles values[count];
  COVEY_UNROLL
  for (int i = 0; i < count; ++i)
    values[i] = load(at[i / kTileVectors] + i % kTileVectors * kStep) - top_[i % kTileVectors];
  exp_negative(values);
  COVEY_UNROLL
  for (int i = 0; i < count; ++i) {
    store(at[i / kTileVectors] + i % kTileVectors * kStep, values[i]);
    totals[i % kTileVectors] += values[i];
  }
}

void Posterior::normalise() {
  // Listed first, so that the loop of exponentials has no branch to mispredict.
  Index* const reached = reached_.data();
  double* const values = values_.data();
  Index count = 0;
  for (Index j = 0, components = mixture_.components; j < components; ++j) {
    auto lead = [&](int v) COVEY_INLINE_LAMBDA {
      return load(values + j * kMixtureRows + v * kStep) - top_[v];
    };
    reached[count] = j;
    count += sign_bits(log_negligible_ - greater(greater(lead(0), lead(1)), lead(2))) != 0;
  }
  reached_count_ = count;

  Sums totals = {};
  for (Index i = 0; i + 2 <= count; i += 2) exponentiate<2>(reached + i, totals);
  if (count % 2) exponentiate<1>(reached + count - 1, totals);
  const Sums scales = {1.0 / totals[0], 1.0 / totals[1], 1.0 / totals[2]};
  log_above_one(totals);
  COVEY_UNROLL
  for (int v = 0; v < kTileVectors; ++v) store(log_densities_ + v * kStep, top_[v] + totals[v]);
  for (Index i = 0; i < count; ++i) {
    double* const at = values + reached[i] * kMixtureRows;
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) store(at + v * kStep, load(at + v * kStep) * scales[v]);
  }
}

void Posterior::update(const Tile<double>& rows, std::span<const Index> likely) {
  for (Doubles& top : top_) top = splat(-kInfinity<double>);
  measure(rows, likely);
  normalise();
}

void Posterior::update(const double* squares, Index step) {
  for (Doubles& top : top_) top = splat(-kInfinity<double>);
  for (Index j = 0; j < mixture_.components; ++j, squares += step)
    record(j, {load(squares), load(squares + kStep), load(squares + 2 * kStep)});
  normalise();
}

void Posterior::assign(const Label* labels, int count) {
  std::fill_n(log_densities_, kMixtureRows, 0.0);
  reached_count_ = 0;
  for (int lane = 0; lane < count; ++lane) {
    if (std::ranges::find(reached(), labels[lane]) == reached().end()) {
      reached_[reached_count_++] = labels[lane];
      std::fill_n(shares(labels[lane]), kMixtureRows, 0.0);
    }
    shares(labels[lane])[lane] = 1;
  }
}

TwoLeast<double> Posterior::likeliest() const {
  TwoLeast<double> best;
  for (const Index j : reached())
    best.add(j, {-load(shares(j)), -load(shares(j) + kStep), -load(shares(j) + 2 * kStep)});
  return best;
}

}  // namespace covey
