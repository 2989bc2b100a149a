#include "mixture/bounds.hpp"

#include <utility>

#include "base/pool.hpp"

namespace covey {
namespace {

// Until then the components move too far for bounds to last, and many fits end there.
constexpr Index kPassesWithout = 3;
// With fewer, measuring costs less than listing the rows, or than comparing the covariances.
constexpr Index kFewestColumns = 24, kFewestRowsEach = 100;
constexpr double kUnit = 1 / 256.0, kMostUnits = 65535;

std::uint16_t rounded_down(double distance) {
  return std::uint16_t(lesser(greater(distance / kUnit, 0.0), kMostUnits));
}

Buffer<double> copy_of(const double* from, Index size) {
  Buffer<double> copy(size);
  std::copy_n(from, size, copy.data());
  return copy;
}

}  // namespace

PassMemory::PassMemory(Index rows, double spare_bytes)
    : spare_bytes_(spare_bytes), hints_(rows, 0) {}

bool PassMemory::start(const Mixture& mixture) {
  const Index components = mixture.components, columns = mixture.columns, each = columns * columns;
  const Buffer<double> means = std::exchange(means_, {}), whiteners = std::exchange(whiteners_, {});
  if (++passes_ <= kPassesWithout || mixture.form != Mixture::Form::kFull || components < 3 ||
      columns < kFewestColumns || rows() < kFewestRowsEach * columns ||
      2.0 * rows() * components > spare_bytes_)
    return false;
  scales_ = Buffer<double>(components, 0), shifts_ = Buffer<double>(components, 0);
  if (means.size() != components * columns) {
    bounds_ = Buffer<std::uint16_t>(rows() * components, 0);
    return true;
  }
  parallel_for(components, 1.0 * components * each * columns, [&](Index j) {
    const double* const old = &whiteners[j * each];
    scales_[j] = least_stretch(columns, old, mixture.whiteners + j * each);
    Buffer<double> move(columns);
    double square = 0;
    for (Index c = 0; c < columns; ++c) {
      move[c] = mixture.means[j * columns + c] - means[j * columns + c];
      square += std::pow(dot(old + c * columns, move.data(), c + 1), 2);
    }
    shifts_[j] = lesser(std::sqrt(square), 1e150);
  });
  return true;
}

void PassMemory::finish(const Mixture& mixture) {
  means_ = copy_of(mixture.means, mixture.components * mixture.columns);
  whiteners_ = copy_of(mixture.whiteners, means_.size() * mixture.columns);
}

BoundedBatch::BoundedBatch(const Matrix& matrix, const Mixture& mixture, PassMemory& memory,
                           double log_negligible)
    : matrix_(matrix),
      mixture_(mixture),
      memory_(memory),
      log_negligible_(log_negligible),
      tile_(matrix.columns),
      squares_(mixture.components * kRows),
      lists_(mixture.components * kRows),
      counts_(mixture.components, 0) {}

void BoundedBatch::measure_listed(std::span<const RowId> ids, Posterior& posterior) {
  for (Index j = 0; j < mixture_.components; ++j) {
    check_interrupt();
    const RowId* const list = &lists_[j * kRows];
    for_each_tile<double>(0, std::exchange(counts_[j], 0), [&](Index first, int count) {
      tile_.gather(matrix_, count, [=](int lane) { return Index(ids[list[first + lane]]); });
      for (const Index end = std::min<Index>({fetched_ + count / 2, 2 * kRows, Index(ids.size())});
           fetched_ < end; ++fetched_) {
        matrix_.prefetch(ids[fetched_]);
        __builtin_prefetch(&memory_.bounds_[ids[fetched_] * mixture_.components], 1, 2);
      }
      alignas(64) double squares[kMixtureRows];
      posterior.squared_distances(tile_, j, squares);
      for (int lane = 0; lane < count; ++lane) {
        const Index at = list[first + lane];
        squares_[j * kRows + at] = squares[lane];
        memory_.bounds_[ids[at] * mixture_.components + j] = rounded_down(std::sqrt(squares[lane]));
      }
    });
  }
}

void BoundedBatch::measure(std::span<const RowId> ids, Posterior& posterior) {
  const Index components = mixture_.components, count = lesser<Index>(ids.size(), kRows);
  fetched_ = count;
  auto likeliest = [&](Index at) { return lesser<Index>(memory_.hints_[ids[at]], components - 1); };
  squares_.fill(kInfinity<double>);
  for (Index at = 0; at < count; ++at) {
    const Index j = likeliest(at);
    lists_[j * kRows + counts_[j]++] = RowId(at);
  }
  measure_listed(ids, posterior);

  const double *const log_peaks = mixture_.log_peaks, *const scales = memory_.scales_.data(),
                      *const shifts = memory_.shifts_.data();
  for (Index at = 0; at < count; ++at) {
    const Index own = likeliest(at);
    const double least = log_peaks[own] - squares_[own * kRows + at] / 2 + log_negligible_;
    std::uint16_t* const bounds = &memory_.bounds_[ids[at] * components];
    const std::uint16_t fresh = bounds[own];
    for (Index j = 0; j < components; ++j) {
      const double bound = scales[j] * greater(bounds[j] * kUnit - shifts[j], 0.0);
      bounds[j] = rounded_down(bound);
      lists_[j * kRows + counts_[j]] = RowId(at);
      counts_[j] += (j != own) & !(log_peaks[j] - bound * bound / 2 < least);
    }
    bounds[own] = fresh;
  }
  measure_listed(ids, posterior);
}

}  // namespace covey
