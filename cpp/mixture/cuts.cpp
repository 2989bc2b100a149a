#include "mixture/cuts.hpp"

#include "base/grouping.hpp"

namespace covey {
namespace {

constexpr int kAxisRounds = 3;

}  // namespace

void project_on_longest_axes(const Matrix& matrix, const Label* labels, Index clusters,
                             double* axes, double* out) {
  const Index columns = matrix.columns;
  const Groups<RowId> members(matrix.rows, clusters, 2,
                              [=](Index row, auto put) { put(labels[row], RowId(row)); });
  parallel_for(clusters, matrix.rows * (40 + 3.0 * columns), [&](Index j) {
    const Index count = members[j].size();
    const RowId* const ids = members[j].data();
    // Column by column, so that every loop runs along the rows.
    Buffer<double> offsets(columns * count), weights(count), along(count), row(columns);
    double total = 0, *const axis = axes + j * columns;
    for (Index i = 0; i < count; ++i) {
      matrix.read(ids[i], row.data());
      for (Index c = 0; c < columns; ++c) offsets[c * count + i] = row[c];
      total += weights[i] = matrix.weight(ids[i]);
    }
    for (Index c = 0; c < columns && total > 0; ++c) {
      const double mean = dot(&offsets[c * count], weights.data(), count) / total;
      for (Index i = 0; i < count; ++i) offsets[c * count + i] -= mean;
    }
    for (int round = 0; count > 0; ++round) {
      const double length = std::sqrt(dot(axis, axis, columns));
      along.fill(0);
      for (Index c = 0; c < columns && length > 0; ++c) {
        const double factor = axis[c] / length;
        for (Index i = 0; i < count; ++i) along[i] += factor * offsets[c * count + i];
      }
      if (round == kAxisRounds) break;
      for (Index i = 0; i < count; ++i) along[i] *= weights[i];
      for (Index c = 0; c < columns; ++c) axis[c] = dot(&offsets[c * count], along.data(), count);
    }
    for (Index i = 0; i < count; ++i) out[ids[i]] = along[i];
  });
}

Threshold best_threshold(const double* views, const std::int64_t* order, Index count, Index rows,
                         const double* shares) {
  Threshold best{-kInfinity<double>, 0, 0};
  double least = kInfinity<double>;  // exp(-2 * gain)
  for (Index view = 0; view < count; ++view, views += rows, order += rows) {
    double mass = 0, moment = 0;
    for (Index i = 0; i + 1 < rows; ++i) {
      const double position = views[order[i]], next = views[order[i + 1]];
      mass += shares[order[i]], moment += shares[order[i]] * position;
      const double left = std::clamp(mass, 1e-12, 1 - 1e-12), spread = left * (1 - left);
      // One row's worth of spread stays unexplained, or any two rows would split perfectly.
      const double unexplained = greater(1 - moment * moment / spread, 0.0) + 1.0 / rows;
      // The exponential of the entropy is at least 1 + 4 * spread, which spares most logarithms.
      if (!(unexplained * (1 + 4 * spread) < least && next - position > 1e-9)) continue;
      const double entropy = -left * std::log(left) - (1 - left) * std::log1p(-left),
                   gain = -std::log(unexplained) / 2 - entropy / 2;
      if (gain > best.gain) best = {gain, view, (position + next) / 2}, least = std::exp(-2 * gain);
    }
  }
  return best;
}

}  // namespace covey
