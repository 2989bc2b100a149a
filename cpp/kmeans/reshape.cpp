#include "kmeans/reshape.hpp"

namespace covey {

void profile_clusters(const Assigner& assigner, const std::uint8_t* chosen, const double* means,
                      const double* axes, const double* spans, double* pulls, double* profiles) {
  const Matrix& matrix = assigner.matrix();
  const Label* labels = assigner.labels();
  const Index clusters = assigner.clusters(), columns = matrix.columns;
  const Index length = round_up(columns + 2 * kProfileBins, 8);
  const Stripes stripes(matrix.rows, clusters, length);
  Buffer<double> sums(stripes.count() * clusters * length, 0), bins_per_unit(clusters);
  for (Index j = 0; j < clusters; ++j)
    bins_per_unit[j] = spans[j] > 0 ? kProfileBins / 2 / spans[j] : 0;

  stripes.for_each_share(matrix.rows * (columns + 15.0), [&](const Stripes::Share& share) {
    Buffer<double> scratch(columns);
    with_width(columns, [&](auto width) {
      Stripes::for_each_member(share, matrix, labels, chosen, [&](Index row) COVEY_INLINE_LAMBDA {
        const Index j = labels[row];
        double* __restrict x = scratch.data();
        matrix.read(row, x, width);
        for (Index c = 0; c < width; ++c) x[c] -= means[j * width + c];
        const double along = dot<double>(x, axes + j * width, width), weight = matrix.weight(row);
        double* __restrict pull = &sums[(share.stripe * clusters + j) * length];
        for (Index c = 0; c < width; ++c) pull[c] += weight * along * x[c];
        const int bin = int(
            lesser(greater(along * bins_per_unit[j] + kProfileBins / 2, 0.0), kProfileBins - 1.0));
        pull[width + 2 * bin] += weight;
        pull[width + 2 * bin + 1] += weight * along;
      });
    });
  });

  for (Index stripe = 1; stripe < stripes.count(); ++stripe) {
    for (Index i = 0; i < clusters * length; ++i) sums[i] += sums[stripe * clusters * length + i];
  }
  for (Index j = 0; j < clusters; ++j) {
    std::copy_n(&sums[j * length], columns, pulls + j * columns);
    std::copy_n(&sums[j * length + columns], 2 * kProfileBins, profiles + j * 2 * kProfileBins);
  }
}

void farthest_rows(const Assigner& assigner, const std::uint8_t* chosen, double* points,
                   double* squares) {
  const Matrix& matrix = assigner.matrix();
  const Index clusters = assigner.clusters(), columns = matrix.columns;
  const Stripes stripes(matrix.rows, clusters, columns + 1);
  Buffer<double> records(stripes.count() * clusters * (columns + 1), 0);
  // A record is the squared distance and then the row, so ties go by value and not by row order.
  auto keep_greater = [&](double* kept, const double* next) {
    if (std::lexicographical_compare(kept, kept + columns + 1, next, next + columns + 1))
      std::copy_n(next, columns + 1, kept);
  };
  stripes.for_each_share(matrix.rows * (columns + 8.0), [&](const Stripes::Share& share) {
    Buffer<double> next(columns + 1);
    const Label* labels = assigner.labels();
    with_width(columns, [&](auto width) {
      Stripes::for_each_member(share, matrix, labels, chosen, [&](Index row) COVEY_INLINE_LAMBDA {
        matrix.read(row, &next[1], width);
        next[0] =
            squared_distance<double>(&next[1], assigner.centres() + labels[row] * width, width);
        double* kept = &records[(share.stripe * clusters + labels[row]) * (width + 1)];
        if (next[0] >= kept[0]) keep_greater(kept, next.data());
      });
    });
  });
  for (Index j = 0; j < clusters; ++j) {
    double* kept = &records[j * (columns + 1)];
    for (Index stripe = 1; stripe < stripes.count(); ++stripe)
      keep_greater(kept, kept + stripe * clusters * (columns + 1));
    squares[j] = kept[0];
    std::copy_n(kept + 1, columns, points + j * columns);
  }
}

void cheapest_merges(const Matrix& points, Label* partners, double* costs) {
  const Index columns = points.columns;
  parallel_blocks(points.rows, points.rows * (columns * 0.3 + 3), [&](Index begin, Index end) {
    Tile<double> tile(columns);
    Buffer<double> other(columns);
    for_each_tile<double>(begin, end, [&](Index first, int size) {
      tile.gather_run(points, first, size);
      alignas(64) double weights[kTileRows<double>] = {};
      alignas(64) std::int64_t own[kTileRows<double>] = {};
      for (int lane = 0; lane < size; ++lane)
        weights[lane] = points.weight(first + lane), own[lane] = first + lane;
      TwoLeast<double> found;
      for (Index j = 0; j < points.rows; ++j) {
        Doubles sums[kTileVectors];
        points.read(j, other.data());
        tile.squared_distances(other.data(), sums);
        for (int v = 0; v < kTileVectors; ++v) {
          const Doubles weight = load(weights + v * kLanes<double>);
          const Doubles cost = sums[v] * (weight * points.weight(j) / (weight + points.weight(j)));
          sums[v] =
              load(own + v * kLanes<double>) == std::int64_t(j) ? splat(kInfinity<double>) : cost;
        }
        found.add(j, sums);
      }
      for (int lane = 0; lane < size; ++lane)
        partners[first + lane] = Label(found.point[lane]), costs[first + lane] = found.least[lane];
    });
  });
}

void move_single_rows(const Matrix& matrix, double* centres, Index clusters, int most_sweeps) {
  const Index columns = matrix.columns;
  // Centres are held column by column, so that lanes run across them.
  Buffer<double> means(columns * clusters), weights(clusters, 0), squares(clusters), x(columns);
  std::vector<Index> labels(matrix.rows), sizes(clusters, 0);
  auto measure = [&](Index row) {
    matrix.read(row, x.data());
    squares.fill(0);
    double* __restrict to = squares.data();
    for (Index c = 0; c < columns; ++c) {
      const double value = x[c], *mean = &means[c * clusters];
      for (Index j = 0; j < clusters; ++j) to[j] += (value - mean[j]) * (value - mean[j]);
    }
  };
  auto shift = [&](Index j, double weight) {
    weights[j] += weight;
    sizes[j] += weight > 0 ? 1 : -1;
    for (Index c = 0; c < columns; ++c) {
      double& mean = means[c * clusters + j];
      mean = weights[j] == weight ? x[c] : mean + (x[c] - mean) * (weight / weights[j]);
    }
  };
  for (Index i = 0; i < clusters * columns; ++i)
    means[i % columns * clusters + i / columns] = centres[i];
  for (Index row = 0; row < matrix.rows; ++row) {
    measure(row);
    labels[row] = std::min_element(squares.data(), squares.data() + clusters) - squares.data();
  }
  for (Index row = 0; row < matrix.rows; ++row) {
    matrix.read(row, x.data());
    shift(labels[row], matrix.weight(row));
  }

  for (bool moved = true; moved && most_sweeps-- > 0;) {
    check_interrupt();
    moved = false;
    for (Index row = 0; row < matrix.rows; ++row) {
      const Index from = labels[row];
      const double weight = matrix.weight(row), rest = weights[from] - weight;
      if (sizes[from] < 2 || rest < 1e-9 * weight) continue;
      measure(row);
      double least = squares[from] * (weights[from] / rest) * (1 - 1e-9);
      Index to = from;
      for (Index j = 0; j < clusters; ++j) {
        if (squares[j] * weights[j] < least * (weights[j] + weight) && j != from) {
          least = squares[j] * weights[j] / (weights[j] + weight);
          to = j;
        }
      }
      if (to == from) continue;
      shift(from, -weight);
      shift(to, weight);
      labels[row] = to;
      moved = true;
    }
  }
  for (Index i = 0; i < clusters * columns; ++i)
    centres[i] = means[i % columns * clusters + i / columns];
}

}  // namespace covey
