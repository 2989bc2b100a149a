#include "neighbours/queries.hpp"

namespace covey {
namespace {

// The search for one row that the tree does not hold.
struct Descent {
  const Space& space;
  const double* x;
  double* corner;  // room for a row
  double least;
  Index best = -1;

  double distance_to(const double* point) const {
    const Index columns = space.tree.columns();
    if (!space.manhattan && columns >= kNarrow) return squared_distance(x, point, columns);
    double sum = 0;
    for (Index c = 0; c < columns; ++c) {
      const double gap = x[c] - point[c];
      sum += space.manhattan ? std::abs(gap) : gap * gap;
    }
    return sum;
  }

  // Boxes and points round alike, so boxes need no margin.
  bool reaches(Node node) const {
    const Index columns = space.tree.columns();
    const double* box = space.tree.box(node);
    for (Index c = 0; c < columns; ++c) corner[c] = lesser(greater(x[c], box[c]), box[columns + c]);
    return distance_to(corner) <= least;
  }

  bool sorts_before_best(Index place) const {
    const Tree& tree = space.tree;
    const double *own = tree.point(place), *end = own + tree.columns();
    const auto [a, b] = std::mismatch(own, end, tree.point(best));
    return a == end ? tree.order()[place] < tree.order()[best] : *a < *b;
  }

  void search(Node node) {
    const Tree& tree = space.tree;
    if (!reaches(node)) return;
    if (!node.is_leaf()) {
      const Index c = tree.split_column(node);
      const bool goes_left = x[c] <= tree.box(node.left())[tree.columns() + c];
      search(goes_left ? node.left() : node.right());
      return search(goes_left ? node.right() : node.left());
    }
    for (Index place = tree.begin(node), end = tree.end(node); place < end; ++place) {
      const double distance = distance_to(tree.point(place));
      if (distance < least || (distance == least && (best < 0 || sorts_before_best(place))))
        best = place, least = distance;
    }
  }
};

}  // namespace

void find_nearest_to(const Space& space, const Matrix& others, double limit, Label* nearest,
                     double* distances) {
  const double cycles = others.columns < kNarrow ? 2000 : space.tree.size() * others.columns / 8.0;
  parallel_blocks(others.rows, cycles, [&](Index begin, Index end) {
    Buffer<double> x(others.columns), corner(others.columns);
    for (Index row = begin; row < end; ++row) {
      others.read(row, x.data());
      Descent descent{space, x.data(), corner.data(), limit};
      descent.search(space.tree.root());
      nearest[row] = descent.best < 0 ? -1 : Label(space.tree.order()[descent.best]);
      distances[row] = descent.least;
    }
  });
}

}  // namespace covey
