#include "mixture/posterior.hpp"

#include "base/elementary.hpp"

namespace covey {
namespace {

constexpr int kStep = kLanes<double>;

}  // namespace

Posterior::Posterior(const Mixture& mixture)
    : mixture_(mixture),
      offsets_(mixture.columns),
      whitened_(mixture.form == Mixture::Form::kTied ? mixture.columns : 0),
      whitened_means_(mixture.components * whitened_.columns()),
      values_(mixture.components * kMixtureRows),
      reached_(mixture.components) {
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

COVEY_INLINE void Posterior::record(Index j, const Sums& squares) {
  const Doubles peak = splat(mixture_.log_peaks[j]);
  double* const to = shares(j);
  COVEY_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    // The cap keeps a row beyond float64's reach finite, where infinities would give NaN.
    store(to + v * kStep, mul_add(lesser(squares[v], splat(1e300)), splat(-0.5), peak));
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

// Calls finish(c, values) for each column of the whitened offsets, skipping the triangle of zeros.
template <class Finish>
COVEY_INLINE void Posterior::whiten(const double* whitener, Finish finish) const {
  const Index columns = mixture_.columns;
  for (Index first = 0, count = (columns - 1) % 4 + 1; first < columns; first += count, count = 4) {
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

void Posterior::measure_full(const Tile<double>& rows) {
  const Index columns = mixture_.columns;
  switch (columns) {
    case 1:
      return measure_narrow<1>(rows);
    case 2:
      return measure_narrow<2>(rows);
    case 3:
      return measure_narrow<3>(rows);
    case 4:
      return measure_narrow<4>(rows);
  }
  for (Index j = 0; j < mixture_.components; ++j) {
    subtract_mean(rows, j);
    // In memory, as the products need every register.
    double* const sums = shares(j);
    std::fill_n(sums, kMixtureRows, 0.0);
    whiten(mixture_.whiteners + j * columns * columns,
           [&](Index, const Sums& values) COVEY_INLINE_LAMBDA {
             COVEY_UNROLL
             for (int v = 0; v < kTileVectors; ++v)
               store(sums + v * kStep, mul_add(values[v], values[v], load(sums + v * kStep)));
           });
    record(j, {load(sums), load(sums + kStep), load(sums + 2 * kStep)});
  }
}

void Posterior::measure_tied(const Tile<double>& rows) {
  subtract_mean(rows, 0);
  whiten(mixture_.whiteners, [&](Index c, const Sums& values) COVEY_INLINE_LAMBDA {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) store(whitened_.column(c) + v * kStep, values[v]);
  });
  for (Index j = 0; j < mixture_.components; ++j) {
    Sums squares;
    whitened_.squared_distances(&whitened_means_[j * mixture_.columns], squares);
    record(j, squares);
  }
}

void Posterior::measure_diagonal(const Tile<double>& rows) {
  const Index columns = mixture_.columns, last = mixture_.components - 1;
  // Two components at a time, so that the sums do not wait on each other.
  for (Index j = 0; j <= last; j += 2) {
    const Index pair[2] = {j, lesser(j + 1, last)};
    Sums squares[2] = {};
    const double* from = rows.column(0);
    for (Index c = 0; c < columns; ++c, from += kMixtureRows) {
      COVEY_UNROLL
      for (int p = 0; p < 2; ++p) {
        const Doubles mean = splat(mixture_.means[pair[p] * columns + c]);
        const Doubles whitener = splat(mixture_.whiteners[pair[p] * columns + c]);
        COVEY_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          const Doubles value = (load(from + v * kStep) - mean) * whitener;
          squares[p][v] = mul_add(value, value, squares[p][v]);
        }
      }
    }
    record(pair[0], squares[0]);
    record(pair[1], squares[1]);
  }
}

void Posterior::normalise(double log_negligible) {
  const Index components = mixture_.components;
  double* const values = values_.data();
  Sums top, total = {};
  for (Doubles& value : top) value = splat(-kInfinity<double>);
  for (Index j = 0; j < components; ++j) {
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v)
      top[v] = greater(top[v], load(values + j * kMixtureRows + v * kStep));
  }
  for (Index j = 0; j < components; ++j) {
    double* const at = values + j * kMixtureRows;
    const Sums logs = {load(at) - top[0], load(at + kStep) - top[1], load(at + 2 * kStep) - top[2]};
    reached_[j] = sign_bits(log_negligible - greater(greater(logs[0], logs[1]), logs[2])) != 0;
    if (!reached_[j]) continue;
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      const Doubles share = exp_negative(logs[v]);
      store(at + v * kStep, share);
      total[v] += share;
    }
  }
  COVEY_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    store(log_densities_ + v * kStep, top[v] + log_above_one(total[v]));
    total[v] = 1.0 / total[v];
  }
  for (Index j = 0; j < components; ++j) {
    double* const at = values + j * kMixtureRows;
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) store(at + v * kStep, load(at + v * kStep) * total[v]);
  }
}

void Posterior::update(const Tile<double>& rows, double log_negligible) {
  switch (mixture_.form) {
    case Mixture::Form::kFull:
      measure_full(rows);
      break;
    case Mixture::Form::kTied:
      measure_tied(rows);
      break;
    case Mixture::Form::kDiagonal:
      measure_diagonal(rows);
      break;
  }
  normalise(log_negligible);
}

}  // namespace covey
