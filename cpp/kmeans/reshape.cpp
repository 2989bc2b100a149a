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
    matrix.with_rows([&](auto width, auto row_at) {
      Stripes::for_each_member(
          share, matrix, labels, chosen, [&](Index row, double weight) COVEY_INLINE_LAMBDA {
            const Index j = labels[row];
            const auto* __restrict const values = row_at(row);
            double* __restrict x = scratch.data();
            for (Index c = 0; c < width; ++c) x[c] = values[c] - means[j * width + c];
            const double along = dot<double>(x, axes + j * width, width);
            double* __restrict pull = &sums[(share.stripe * clusters + j) * length];
            for (Index c = 0; c < width; ++c) pull[c] += weight * along * x[c];
            const int bin = int(lesser(greater(along * bins_per_unit[j] + kProfileBins / 2, 0.0),
                                       kProfileBins - 1.0));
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
      Stripes::for_each_member(
          share, matrix, labels, chosen, [&](Index row, double) COVEY_INLINE_LAMBDA {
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
  const Index count = points.rows, columns = points.columns;
  Buffer<double> values(count * columns);
  for (Index j = 0; j < count; ++j) points.read(j, &values[j * columns]);
  const Screen screen = Screen::around(Matrix::of(values.data(), count, columns));
  ScreenPoints screened(screen, count);
  screened.set(values.data(), all_of(count));
  std::fill_n(partners, count, 0);
  std::fill_n(costs, count, kInfinity<double>);

  parallel_blocks(count, count * (columns / 16.0 + 2), [&](Index begin, Index end) {
    ScreenTile tile(screen);
    for_each_tile<float>(begin, end, [&](Index first, int size) {
      tile.load_points(screened, first, size);
      // Each lane's weight, and its least cost so far over that, in the screen's units.
      double weights[kScreenRows] = {}, least[kScreenRows] = {};
      for (int lane = 0; lane < size; ++lane)
        weights[lane] = points.weight(first + lane), least[lane] = kInfinity<double>;
      tile.bounds(screened, [&](Index j, const Floats(&sums)[kTileVectors]) {
        const double weight = points.weight(j);
        float bounds[kScreenRows], gaps[kScreenRows];
        std::memcpy(bounds, sums, sizeof bounds);
        for (int lane = 0; lane < kScreenRows; ++lane) {
          const double bound = (bounds[lane] + tile.offset(lane)) * weight;
          gaps[lane] = bound <= least[lane] * (weights[lane] + weight) ? -1 : 1;
        }
        std::uint64_t lanes = 0;
        for (int at = 0; at < kScreenRows; at += kLanes<float>)
          lanes |= sign_bits(load(gaps + at)) << at;
        for_each_bit(lanes & ((std::uint64_t(1) << size) - 1), [&](int lane) {
          const Index i = first + lane;
          const double square =
              squared_distance(&values[i * columns], &values[j * columns], columns);
          // The same bits either way round, so that two points can be each other's cheapest.
          const double cost = square * (weights[lane] * weight / (weights[lane] + weight));
          if (i == j || !(cost < costs[i])) return;
          partners[i] = Label(j), costs[i] = cost;
          least[lane] = cost / weights[lane] * screen.scale() * screen.scale();
        });
      });
    });
  });
}

}  // namespace covey
