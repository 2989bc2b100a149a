#include "mixture/parameters.hpp"

#include <atomic>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/pool.hpp"
#include "base/tile.hpp"

namespace covey {
namespace {

constexpr int kStep = kLanes<double>, kRows = kTileRows<double>;
constexpr double kTiny = 1e-300;
// A component with under this fraction of the total weight is too light to estimate anything from.
constexpr double kNoWeight = 1e-200;

double cubic_cycles(const Stack& stack) {
  return stack.count * stack.each() * (stack.is_diagonal ? 4 : 4 + stack.columns / 8.0);
}

// Takes from the tile's column c its first c columns, each times its number in `factors`.
void eliminate(const Tile<double>& tile, Index c, const double* factors) {
  if (c == 0) return;
  tile.products(
      c, 1, [=](Index) { return factors; }, [&](Index, int v) { return -tile.vector(c, v); },
      [&](Index, const Doubles(&sums)[kTileVectors]) {
        for (int v = 0; v < kTileVectors; ++v) store(tile.column(c) + v * kStep, -sums[v]);
      });
}

void divide(const Tile<double>& tile, Index c, double divisor) {
  const double factor = 1 / divisor;
  for (int v = 0; v < kTileVectors; ++v)
    store(tile.column(c) + v * kStep, tile.vector(c, v) * factor);
}

// Cholesky's factor, a tile of rows at a time. Only the lower triangles are read and written.
bool factorise(const Tile<double>& tile, const double* matrix, double* factor) {
  const Index columns = tile.columns();
  for (Index first = 0; first < columns; first += kRows) {
    check_interrupt();
    const Index end = std::min(first + kRows, columns);
    for (Index c = 0; c < end; ++c) {
      double *const lanes = tile.column(c), *const row = factor + c * columns;
      std::fill_n(lanes, kRows, 0.0);
      for (Index r = std::max(first, c); r < end; ++r) lanes[r - first] = matrix[r * columns + c];
      for (Index b = 0; c >= first && b < c; ++b) row[b] = tile.column(b)[c - first];
      eliminate(tile, c, row);
      if (c >= first) row[c] = std::sqrt(lanes[c - first]);
      if (!(row[c] > 0 && row[c] < kInfinity<double>)) return false;
      divide(tile, c, row[c]);
    }
  }
  return true;
}

void factorise_nudged(const Tile<double>& tile, const double* matrix, double* factor) {
  const Index columns = tile.columns();
  Buffer<double> nudged(columns * columns);
  std::copy_n(matrix, nudged.size(), nudged.data());
  double least = 1e-200;
  for (Index c = 0; c < columns; ++c)
    least = greater(1e-16 * std::abs(matrix[c * columns + c]), least);
  for (int power = -14; power <= 6; power += 2) {
    for (Index c = 0; c < columns; ++c) {
      const double* const row = matrix + c * columns;
      const double size = row[c] == 0 ? least : std::abs(row[c]);
      double added = power < 6 ? std::pow(10, power) * size : size;
      // Where rounding is all that is left, the numbers beside the diagonal can dwarf those on it.
      for (Index b = 0; power == 6 && b < columns; ++b) added += 2 * std::abs(row[b]);
      nudged[c * columns + c] = row[c] + added;
    }
    if (factorise(tile, nudged.data(), factor)) return;
  }
  throw std::invalid_argument(
      "a covariance is not finite: the data spans more than float64 can square");
}

// Inverts a lower triangle in place, a tile of columns at a time, and clears the upper one.
void invert(const Tile<double>& tile, double* factor) {
  const Index columns = tile.columns();
  for (Index first = 0; first < columns; first += kRows) {
    check_interrupt();
    const Index count = std::min<Index>(kRows, columns - first);
    for (Index r = 0; r < first; ++r) std::fill_n(factor + r * columns + first, count, 0.0);
    for (Index c = 0; first + c < columns; ++c) {
      double* const row = factor + (first + c) * columns + first;
      std::fill_n(tile.column(c), kRows, 0.0);
      if (c < kRows) tile.column(c)[c] = 1;
      eliminate(tile, c, row);
      divide(tile, c, row[c]);
      std::copy_n(tile.column(c), count, row);
    }
  }
}

// Writes the transpose of whitener times matrix.
void whiten_and_transpose(const Tile<double>& tile, const double* whitener, const double* matrix,
                          double* out) {
  const Index columns = tile.columns();
  for_each_tile<double>(0, columns, [&](Index first, int count) {
    check_interrupt();
    for (Index r = 0; r < columns; ++r)
      std::copy_n(matrix + r * columns + first, count, tile.column(r));
    for (Index top = 0; top < columns; top += 4) {
      const Index end = std::min(top + 4, columns);
      tile.products(
          end, end - top, [=](Index i) { return whitener + (top + i) * columns; },
          [](Index, int) { return Doubles{}; },
          [&](Index i, const Doubles(&sums)[kTileVectors]) {
            double values[kRows];
            std::memcpy(values, sums, sizeof values);
            for (int lane = 0; lane < count; ++lane)
              out[(first + lane) * columns + top + i] = values[lane];
          });
    }
  });
}

// Weight times entropy, but for a constant. It is finite even for a singular covariance.
class Entropy {
 public:
  explicit Entropy(const Stack& stack)
      : stack_(stack), tile_(stack.is_diagonal ? 0 : stack.columns), factor_(stack.each()) {}

  double operator()(double weight, const double* covariance) const {
    if (!stack_.is_diagonal && !factorise(tile_, covariance, factor_.data())) return -1e6 * weight;
    double logs = 0, product = 1;  // a logarithm is taken only before the product would overflow
    for (Index c = 0; c < stack_.columns; ++c) {
      product *= stack_.is_diagonal ? std::sqrt(std::max(covariance[c], kTiny))
                                    : factor_[stack_.diagonal(0, c)];
      if (product < 1e-100 || product > 1e100) logs += std::log(std::exchange(product, 1));
    }
    return weight * (logs + std::log(product));
  }

 private:
  Stack stack_;
  Tile<double> tile_;
  Buffer<double> factor_;
};

// Writes the covariance of two components together.
void join(const Stack& stack, bool is_spherical, const Parameters<double>& mixture, Index a,
          Index b, double* out) {
  const Index columns = stack.columns, each = stack.each();
  const double share = mixture.weights[b] / (mixture.weights[a] + mixture.weights[b]),
               both = share * (1 - share);
  const double *const from = mixture.means + a * columns, *const to = mixture.means + b * columns;
  for (Index i = 0; i < each; ++i)
    out[i] =
        (1 - share) * mixture.covariances[a * each + i] + share * mixture.covariances[b * each + i];
  const double mean_square = squared_distance(from, to, columns) / columns;
  for (Index r = 0; r < columns; ++r) {
    const double offset = to[r] - from[r];
    if (stack.is_diagonal) out[r] += both * (is_spherical ? mean_square : offset * offset);
    for (Index c = 0; !stack.is_diagonal && c < columns; ++c)
      out[r * columns + c] += both * (offset * (to[c] - from[c]));
  }
}

}  // namespace

bool find_whiteners(const Stack& stack, const double* covariances, double* whiteners, bool nudge) {
  const Index each = stack.each();
  if (stack.is_diagonal) {
    for (Index i = 0; i < stack.count * each; ++i)
      whiteners[i] = 1 / std::sqrt(std::max(covariances[i], kTiny));
    return std::all_of(covariances, covariances + stack.count * each,
                       [](double variance) { return variance > 0; });
  }
  std::atomic<bool> is_definite = true;
  parallel_for(stack.count, cubic_cycles(stack), [&](Index j) {
    const Tile<double> tile(stack.columns);
    if (!factorise(tile, covariances + j * each, whiteners + j * each)) {
      is_definite = false;
      if (!nudge) return;
      factorise_nudged(tile, covariances + j * each, whiteners + j * each);
    }
    invert(tile, whiteners + j * each);
  });
  return is_definite;
}

void find_log_peaks(const Stack& stack, Index components, const double* weights,
                    const double* whiteners, double* log_peaks) {
  double log_height = 0;
  for (Index j = 0; j < components; ++j) {
    if (j < stack.count) {
      log_height = -0.5 * stack.columns * std::log(2 * std::numbers::pi);
      for (Index c = 0; c < stack.columns; ++c)
        log_height += std::log(whiteners[stack.diagonal(j, c)]);
    }
    log_peaks[j] = std::log(std::max(weights[j], kTiny)) + log_height;
  }
}

double maximise(const Stack& stack, Index components, const SumsOf<const double*>& sums,
                const double* means, const double* covariances, const Limits& limits,
                const Parameters<double>& out) {
  const Index columns = stack.columns, each = stack.each(), sharing = components / stack.count;
  const double total = std::accumulate(sums.weights, sums.weights + components, 0.0);
  auto is_alive = [&](Index j) { return sums.weights[j] > kNoWeight * total; };
  auto divisor = [&](Index j) { return is_alive(j) ? sums.weights[j] : total; };
  Buffer<double> shifts(components * columns);
  for (Index j = 0; j < components; ++j) {
    out.weights[j] = sums.weights[j] / total;
    for (Index i = j * columns; i < (j + 1) * columns; ++i)
      out.means[i] = means[i] + (shifts[i] = sums.firsts[i] / divisor(j));
  }

  parallel_for(stack.count, 2.0 * components * each, [&](Index s) {
    double* const to = out.covariances + s * each;
    const double weight = sharing > 1 ? total : divisor(s);
    for (Index i = 0; i < each; ++i) to[i] = sums.seconds[s * each + i] / weight;
    for (Index j = s; j < s + sharing; ++j) {
      const double *const shift = &shifts[j * columns], share = divisor(j) / weight;
      for (Index a = 0; a < columns; ++a) {
        if (stack.is_diagonal) to[a] -= shift[a] * shift[a];
        for (Index b = 0; !stack.is_diagonal && b < columns; ++b)
          to[a * columns + b] -= shift[a] * shift[b] * share;
      }
    }
    if (limits.is_spherical) std::fill_n(to, each, std::accumulate(to, to + each, 0.0) / each);
    bool is_point = true;  // copies of one row, which count as one
    for (Index c = 0; c < columns; ++c) {
      double& variance = to[stack.diagonal(0, c)];
      is_point &= variance <= limits.floor[c];
      variance = std::max(variance, 0.0) + limits.floor[c];
    }
    if (stack.count > 1 && (!is_alive(s) || (is_point ? 1 : sums.supports[s]) < limits.fewest_rows))
      std::copy_n(covariances + s * each, each, to);
  });

  double longest = 0;
  for (Index j = 0; j < components; ++j) {
    for (Index c = 0; c < columns; ++c) {
      const double move = out.means[j * columns + c] - means[j * columns + c];
      longest = greater(move * move / out.covariances[stack.diagonal(j / sharing, c)], longest);
    }
  }
  return longest;
}

void measure_change(const Stack& stack, Index components, const Parameters<const double>& to,
                    const Parameters<const double>& from, const double* weights,
                    const double* whiteners, double* out) {
  const Index columns = stack.columns, each = stack.each();
  double *const means = out + components, *const spreads = means + components * columns;
  Buffer<double> move(columns);
  for (Index j = 0; j < components; ++j) {
    const double *const whitener = whiteners + j % stack.count * each,
                        scale = std::sqrt(weights[j] / columns);
    out[j] = 2 * (std::sqrt(to.weights[j] / columns) - std::sqrt(from.weights[j] / columns));
    for (Index c = 0, i = j * columns; c < columns; ++c, ++i) {
      move[c] = to.means[i] - from.means[i];
      means[i] = scale * (stack.is_diagonal ? whitener[c] * move[c]
                                            : dot(whitener + c * columns, move.data(), c + 1));
    }
  }
  parallel_for(stack.count, 2 * cubic_cycles(stack), [&](Index j) {
    const double *const whitener = whiteners + j * each,
                        scale = std::sqrt((stack.count > 1 ? weights[j] : 1) / (2 * columns));
    double* const spread = spreads + j * each;
    for (Index i = 0; i < each; ++i) {
      spread[i] = scale * (to.covariances[j * each + i] - from.covariances[j * each + i]);
      if (stack.is_diagonal) spread[i] = spread[i] * whitener[i] * whitener[i];
    }
    if (stack.is_diagonal) return;
    const Tile<double> tile(columns);
    const Buffer<double> half(each);
    whiten_and_transpose(tile, whitener, spread, half.data());
    whiten_and_transpose(tile, whitener, half.data(), spread);
  });
}

double least_stretch(Index columns, const double* from, const double* to) {
  const Index each = columns * columns;
  const Tile<double> tile(columns);
  Buffer<double> root(each), turned(each), covariance(each);
  // The new covariance, in the old standard deviations.
  std::copy_n(to, each, root.data());
  invert(tile, root.data());
  whiten_and_transpose(tile, from, root.data(), turned.data());
  for (Index r = 0; r < columns; ++r) {
    for (Index c = 0; c < columns; ++c) root[r * columns + c] = turned[c * columns + r];
  }
  whiten_and_transpose(tile, root.data(), turned.data(), covariance.data());
  // Its greatest eigenvalue is under any limit that leaves limit - covariance positive definite.
  for (Index i = 0; i < each; ++i) turned[i] = -covariance[i];
  double stretch = 0, power = -4;
  for (double step = 4; step > 0.05; step /= 2) {
    const double limit = 1 + std::exp2(power);
    for (Index i = 0; i < each; i += columns + 1) turned[i] = limit - covariance[i];
    const bool is_above = factorise(tile, turned.data(), root.data());
    if (is_above) stretch = (1 - 1e-5) / std::sqrt(limit);  // with a margin for rounding
    power += is_above ? -step : step;
  }
  return stretch;
}

void merge_down(const Stack& stack, Index wanted, bool is_spherical,
                const Parameters<double>& mixture) {
  const Index count = stack.count, columns = stack.columns, each = stack.each();
  double* const weights = mixture.weights;
  const Entropy entropy(stack);
  Buffer<double> own(count), costs(count * count, kInfinity<double>);  // by the lesser of a pair
  for (Index j = 0; j < count; ++j)
    own[j] = entropy(weights[j] = std::max(weights[j], kTiny), mixture.covariances + j * each);
  auto price = [&](Index a, Index end) {
    parallel_blocks(end, cubic_cycles(stack) / count, [&](Index first, Index last) {
      const Entropy entropy(stack);
      const Buffer<double> joined(each);
      for (Index b = first; b < last; ++b) {
        if (b == a || weights[b] == 0) continue;
        join(stack, is_spherical, mixture, a, b, joined.data());
        costs[std::min(a, b) * count + std::max(a, b)] =
            lesser(entropy(weights[a] + weights[b], joined.data()) - own[a] - own[b], 1e300);
      }
    });
  };
  parallel_for(count, count * cubic_cycles(stack) / 2, [&](Index a) { price(a, a); });
  for (Index left = count; left > wanted; --left) {
    const Index pair = std::min_element(costs.data(), costs.data() + costs.size()) - costs.data(),
                a = pair / count, b = pair % count;
    own[a] += own[b] + costs[pair];
    join(stack, is_spherical, mixture, a, b, mixture.covariances + a * each);
    weights[a] += weights[b];
    for (Index c = 0; c < columns; ++c) {
      double& mean = mixture.means[a * columns + c];
      mean += weights[b] / weights[a] * (mixture.means[b * columns + c] - mean);
    }
    weights[b] = 0;
    for (Index j = 0; j < count; ++j)
      costs[j * count + b] = costs[b * count + j] = kInfinity<double>;
    if (left - 1 > wanted) price(a, count);
  }
}

}  // namespace covey
