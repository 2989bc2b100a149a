#include "kmeans/reshape.hpp"

namespace covey {
namespace {

// The same rows and weights, with the rows written to `values`.
Matrix copied(const Matrix& matrix, double* values) {
  for (Index row = 0; row < matrix.rows; ++row) matrix.read(row, values + row * matrix.columns);
  Matrix copy = Matrix::of(values, matrix.rows, matrix.columns);
  copy.weights = matrix.weights;
  return copy;
}

// Clusters of rows, whose means follow each move.
class SingleRows {
 public:
  SingleRows(const Matrix& matrix, double* centres, Index clusters)
      : values_(matrix.rows * matrix.columns),
        matrix_(copied(matrix, values_.data())),
        screen_(Screen::around(matrix_)),
        centres_(centres),
        all_(all_of(clusters)),
        labels_(matrix.rows),
        sizes_(clusters),
        weights_(clusters) {
    Assigner(screen_, clusters, labels_.data(), false, false, false).assign(centres);
    for (Index row = 0; row < matrix.rows; ++row) shift(row, labels_[row], matrix.weight(row));
  }

  // Makes the moves that paid as it began and still do, and says whether there were any.
  bool sweep() {
    const std::vector<Offer> offers = find_offers();
    bool has_moved = false;
    for (auto offer = offers.begin(); offer != offers.end();) {
      const RowId row = offer->row;
      const Label from = labels_[row];
      double least = saving(row) * (1 - 1e-9);
      Label to = from;
      for (; offer != offers.end() && offer->row == row; ++offer) {
        if (const double added = cost(row, offer->to); added < least) least = added, to = offer->to;
      }
      if (to == from) continue;
      shift(row, from, -matrix_.weight(row));
      shift(row, labels_[row] = to, matrix_.weight(row));
      has_moved = true;
    }
    return has_moved;
  }

 private:
  struct Offer {
    RowId row;
    Label to;
    auto operator<=>(const Offer&) const = default;
  };

  const double* values(Index row) const { return &values_[row * matrix_.columns]; }
  double square(Index row, Label j) const {
    return squared_distance<double>(values(row), centres_ + j * matrix_.columns, matrix_.columns);
  }
  // The inertia that a row's leaving saves, and that its joining a cluster adds, per unit of its
  // weight. A cluster keeps its last row.
  double saving(Index row) const {
    const Label own = labels_[row];
    const double weight = matrix_.weight(row), rest = weights_[own] - weight;
    return sizes_[own] < 2 || rest < 1e-9 * weight ? 0 : square(row, own) * (weights_[own] / rest);
  }
  double cost(Index row, Label j) const {
    return square(row, j) * weights_[j] / (weights_[j] + matrix_.weight(row));
  }

  void shift(Index row, Label j, double weight) {
    weights_[j] += weight;
    sizes_[j] += weight > 0 ? 1 : -1;
    const double share = weight / weights_[j], *const x = values(row);
    double* const mean = centres_ + j * matrix_.columns;
    for (Index c = 0; c < matrix_.columns; ++c)
      mean[c] = share == 1 ? x[c] : mean[c] + (x[c] - mean[c]) * share;
  }

  // The moves that would pay if each were the only one, by row.
  std::vector<Offer> find_offers() const {
    ScreenPoints points(screen_, all_.size());
    points.set(centres_, all_);
    // A row of weight w gains by joining weight W if its square is under saving * (1 + w / W).
    const double lightest = greater(*std::ranges::min_element(weights_), 1e-300);
    std::vector<float> spans;
    for (double weight : weights_)
      spans.push_back(float(std::clamp(lightest / weight * kRoundUp, 1e-30, 1.0)));

    const double cycles = all_.size() * (matrix_.columns / 16.0 + 1) + 2 * matrix_.columns + 40;
    const Index block = block_length(matrix_.rows, cycles);
    std::vector<std::vector<Offer>> found(divide_up(matrix_.rows, block));
    parallel_blocks(matrix_.rows, block, cycles, [&](Index begin, Index end) {
      std::vector<Offer>& offers = found[begin / block];
      ScreenTile tile(screen_);
      Buffer<ScreenTile::Hit> hits(all_.size() + 1);
      for_each_tile<float>(begin, end, [&](Index first, int size) {
        alignas(64) float limits[kScreenRows] = {}, slopes[kScreenRows] = {};
        double savings[kScreenRows];
        RowId ids[kScreenRows];
        for (int lane = 0; lane < size; ++lane) {
          savings[lane] = saving(ids[lane] = RowId(first + lane));
          const double limit = savings[lane] * screen_.scale() * screen_.scale();
          limits[lane] = float(limit) * kRoundUp;
          slopes[lane] =
              float(lesser(limit * matrix_.weight(first + lane) / lightest, 0x1p120)) * kRoundUp;
        }
        tile.load_rows(ids, size);
        const Index count =
            tile.find_within(points, all_, limits, slopes, spans.data(), hits.data());
        for (const auto [j, lanes] : std::span(hits.data(), count)) {
          for_each_bit(lanes, [&, to = Label(j)](int lane) {
            if (to != labels_[first + lane] && cost(first + lane, to) < savings[lane])
              offers.push_back({ids[lane], to});
          });
        }
      });
      std::ranges::sort(offers, std::less<>());
    });
    std::vector<Offer> offers;
    for (const auto& some : found) offers.insert(offers.end(), some.begin(), some.end());
    return offers;
  }

  const Buffer<double> values_;
  const Matrix matrix_;
  const Screen screen_;
  double* const centres_;
  const std::vector<Label> all_;
  std::vector<Label> labels_;
  std::vector<Index> sizes_;
  std::vector<double> weights_;
};

}  // namespace

void move_single_rows(const Matrix& matrix, double* centres, Index clusters, int most_sweeps) {
  SingleRows rows(matrix, centres, clusters);
  while (most_sweeps-- > 0 && rows.sweep()) check_interrupt();
}

}  // namespace covey
