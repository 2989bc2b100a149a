#include "choose/agglomerate.hpp"

#include <queue>
#include <unordered_map>
#include <utility>

#include "base/pool.hpp"
#include "neighbours/forest.hpp"

namespace covey {
namespace {

class Gaussians {
 public:
  Gaussians(const Matrix& matrix, const double* grains)
      : d_(matrix.columns),
        step_(3 + d_ + d_ * d_),
        records_((matrix.rows + 1) * step_, 0),
        spare_(matrix.rows),
        factor_(d_ * d_) {
    for (Index row = 0; row < matrix.rows; ++row) {
      size(row) = 1, grain(row) = grains[row];
      matrix.read(row, mean(row));
      cost(row) = d_ * std::log(d_ * grains[row] / (1 + d_)) / 2;
    }
  }

  double& size(Index group) const { return records_[group * step_]; }

  double price(Index a, Index b) {
    size(spare_) = size(a) + size(b), grain(spare_) = grain(a) + grain(b);
    const double share = size(b) / size(spare_), pull = size(a) * share;
    for (Index i = 0; i < d_; ++i) {
      const double gap = mean(b)[i] - mean(a)[i];
      mean(spare_)[i] = mean(a)[i] + share * gap;
      for (Index j = 0; j <= i; ++j) {
        scatter(spare_)[i * d_ + j] = scatter(a)[i * d_ + j] + scatter(b)[i * d_ + j] +
                                      pull * gap * (mean(b)[j] - mean(a)[j]);
      }
    }
    const double m = size(spare_);
    cost(spare_) =
        m *
        ((log_determinant(scatter(spare_), d_ * grain(spare_) / m) - d_ * std::log(m + d_)) / 2 -
         std::log(m));
    return cost(spare_) - cost(a) - cost(b);
  }

  // Makes `group` the merge that was priced last.
  void adopt(Index group) { std::copy_n(&size(spare_), step_, &size(group)); }

 private:
  double& grain(Index group) const { return records_[group * step_ + 1]; }
  double& cost(Index group) const { return records_[group * step_ + 2]; }
  double* mean(Index group) const { return &records_[group * step_ + 3]; }
  double* scatter(Index group) const { return mean(group) + d_; }

  double log_determinant(const double* lower, double ridge) {
    double total = 0, product = 1;
    for (Index i = 0; i < d_; ++i) {
      double* row = &factor_[i * d_];
      for (Index j = 0; j < i; ++j)
        row[j] = (lower[i * d_ + j] - dot<double>(row, &factor_[j * d_], j)) * factor_[j * d_ + j];
      const double pivot = greater(lower[i * d_ + i] + ridge - dot(row, row, i), ridge);
      row[i] = 1 / std::sqrt(pivot);
      product *= pivot;
      if (i % 4 == 3) total += std::log(std::exchange(product, 1));
    }
    return total + std::log(product);
  }

  Index d_, step_;
  Buffer<double> records_;
  Index spare_;
  Buffer<double> factor_;
};

struct Offer {
  double cost;
  RowId a, b, size;  // it is out of date once the two groups have another size

  bool operator<(const Offer& other) const { return cost > other.cost; }
};

}  // namespace

Index agglomerate(const Matrix& matrix, const double* grains, const RowId* edges, Index edge_count,
                  RowId* merges, double* costs) {
  Gaussians groups(matrix, grains);
  Forest forest(matrix.rows);
  std::priority_queue<Offer> offers;
  std::unordered_map<std::uint64_t, RowId> offered_sizes(4 * edge_count);
  auto offer = [&](RowId a, RowId b) {
    const RowId size = RowId(groups.size(a) + groups.size(b));
    RowId& offered = offered_sizes[std::uint64_t(std::min(a, b)) << 32 | std::max(a, b)];
    if (std::exchange(offered, size) != size) offers.push({groups.price(a, b), a, b, size});
  };
  for (Index edge = 0; edge < edge_count; ++edge) offer(edges[2 * edge], edges[2 * edge + 1]);

  // An offer is priced anew only when it comes up, which keeps large groups from costing more.
  Index count = 0;
  for (Index turn = 0; !offers.empty(); ++turn) {
    if (turn % 1024 == 0) check_interrupt();
    const Offer next = offers.top();
    offers.pop();
    const RowId a = forest.root(next.a), b = forest.root(next.b);
    if (a == b) continue;
    if (groups.size(a) + groups.size(b) != next.size) {
      offer(a, b);
      continue;
    }
    merges[2 * count] = a, merges[2 * count + 1] = b;
    costs[count++] = groups.price(a, b);
    groups.adopt(forest.join(a, b).first);
  }
  return count;
}

}  // namespace covey
