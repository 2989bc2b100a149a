#include "neighbours/tree.hpp"

namespace covey {
namespace {

// Moves the places of [begin, end) whose key passes the test to the front, without branching.
template <class Width, class Test>
COVEY_INLINE Index partition(double* __restrict points, RowId* __restrict order, Index begin,
                             Index end, Index column, Width width, Test test) {
  auto swap = [&](Index a, Index b) COVEY_INLINE_LAMBDA {
    for (Index c = 0; c < width; ++c) std::swap(points[a * width + c], points[b * width + c]);
    std::swap(order[a], order[b]);
  };
  // From both ends, list the misplaced in a block and swap only those (Edelkamp and Weiss 2016).
  constexpr int kBlock = 64;
  std::uint8_t lefts[kBlock], rights[kBlock];
  for (int left = 0, right = 0, left_end = 0, right_end = 0; end - begin >= 2 * kBlock;) {
    if (left == left_end) {
      left = left_end = 0;
      for (int i = 0; i < kBlock; ++i)
        lefts[left_end] = std::uint8_t(i), left_end += !test(points[(begin + i) * width + column]);
    }
    if (right == right_end) {
      right = right_end = 0;
      for (int i = 0; i < kBlock; ++i)
        rights[right_end] = std::uint8_t(i),
        right_end += test(points[(end - 1 - i) * width + column]);
    }
    for (int pairs = lesser(left_end - left, right_end - right); pairs > 0; --pairs)
      swap(begin + lefts[left++], end - 1 - rights[right++]);
    if (left == left_end) begin += kBlock;
    if (right == right_end) end -= kBlock;
  }
  Index front = begin;
  for (Index place = begin; place < end; ++place) {
    const bool passes = test(points[place * width + column]);
    swap(place, front);
    front += passes;
  }
  return front;
}

double middle_of_three(double a, double b, double c) {
  return greater(lesser(a, b), lesser(greater(a, b), c));
}

// A key of [begin, end) that is likely to lie close to the target's.
double guess_pivot(const double* keys, Index step, Index begin, Index end, Index target) {
  const Index size = end - begin;
  auto key = [&](Index i, Index of) {
    return keys[(begin + (2 * i + 1) * size / (2 * of)) * step];
  };
  if (size < 400) {
    const double a = key(0, 3), b = key(1, 3), c = key(2, 3);
    if (5 * (target - begin) < size) return lesser(a, lesser(b, c));
    if (5 * (end - target) < size) return greater(a, greater(b, c));
    return middle_of_three(a, b, c);
  }
  constexpr Index kMost = 255;
  const Index count = std::min(kMost, size / 48 + 7);
  double sample[kMost];
  for (Index i = 0; i < count; ++i) sample[i] = key(i, count);
  // Aim a little towards the middle, so that the target tends to end up in the smaller part.
  const Index rank = (target - begin) * count / size, aim = rank + (2 * rank < count ? 1 : -1);
  std::nth_element(sample, sample + aim, sample + count);
  return sample[aim];
}

}  // namespace

Tree::Tree(const Matrix& matrix, Index leaf_size)
    : size_(matrix.rows),
      columns_(matrix.columns),
      leaf_size_(leaf_size),
      points_(size_ * columns_),
      boxes_(node_count() * 2 * columns_),
      order_(size_),
      split_columns_(node_count()) {
  parallel_blocks(size_, columns_ + 4, [&](Index begin, Index end) {
    with_width(columns_, [&](auto width) {
      for (Index row = begin; row < end; ++row)
        matrix.read(row, &points_[row * width], width), order_[row] = RowId(row);
    });
  });
  for (std::vector<Node> level{root()}; !level.empty();) {
    std::vector<Node> large;
    for (Node node : level)
      (node.end_leaf - node.first_leaf > branch_leaves() ? large : branches_).push_back(node);
    parallel_for(large.size(), size_ * (columns_ + 4.0), [&](Index i) { split(large[i]); });
    level.clear();
    for (Node node : large) level.push_back(node.left()), level.push_back(node.right());
  }
  parallel_for(branches_.size(), size_ * 10 * (columns_ + 4.0),
               [&](Index i) { split_down(branches_[i]); });
  for_each_node_bottom_up(2.0 * columns_, [&](Node node) { fit_box(node); });
}

void Tree::split(Node node) {
  Index from = begin(node), to = end(node);
  const Index target = begin(node.right());
  with_width(columns_, [&](auto width) {
    // The column that varies most in a sample.
    const Index samples = lesser<Index>(to - from, 24), step = (to - from) / samples;
    Index column = 0;
    double widest = -1;
    for (Index c = 0; c < width; ++c) {
      double sum = 0, squares = 0;
      for (Index i = 1; i < samples; ++i) {
        const double offset = points_[(from + i * step) * width + c] - points_[from * width + c];
        sum += offset, squares += offset * offset;
      }
      const double spread = squares - sum * sum / samples;
      if (spread > widest) widest = spread, column = c;
    }
    // If the sample is all one row, take turns, so that the rest get sorted out in time.
    if (widest == 0) column = node.id % width;
    split_columns_[node.id] = RowId(column);

    // Any split is correct, so the search for the best gives up on keys that keep defeating it.
    for (int round = 0; from < target && target < to && round < 64; ++round) {
      if (to - from > 100000) check_interrupt();
      const double pivot = guess_pivot(&points_[column], width, from, to, target);
      Index cut = partition(points_.data(), order_.data(), from, to, column, width,
                            [=](double key) { return key < pivot; });
      if (cut == from) {
        cut = partition(points_.data(), order_.data(), from, to, column, width,
                        [=](double key) { return key <= pivot; });
        if (cut >= target) break;
      }
      (cut <= target ? from : to) = cut;
    }
  });
}

void Tree::split_down(Node node) {
  if (node.is_leaf()) return;
  split(node);
  split_down(node.left());
  split_down(node.right());
}

double Tree::diagonal(Node node, bool manhattan) const {
  double sum = 0;
  for (Index c = 0; c < columns_; ++c) {
    const double side = box(node)[columns_ + c] - box(node)[c];
    sum += manhattan ? side : side * side;
  }
  return sum;
}

void Tree::move(Index place, const double* to) {
  std::copy_n(to, columns_, &points_[place * columns_]);
  for (Node node = root();; node = place < end(node.left()) ? node.left() : node.right()) {
    double *low = &boxes_[node.id * 2 * columns_], *high = low + columns_;
    for (Index c = 0; c < columns_; ++c)
      low[c] = lesser(low[c], to[c]), high[c] = greater(high[c], to[c]);
    if (node.is_leaf()) return;
  }
}

void Tree::fit_box(Node node) {
  with_width(columns_, [&](auto width) {
    double* __restrict low = &boxes_[node.id * 2 * width];
    auto cover = [&](const double* least, const double* most) {
      for (Index c = 0; c < width; ++c)
        low[c] = lesser(low[c], least[c]), low[width + c] = greater(low[width + c], most[c]);
    };
    for (Index c = 0; c < width; ++c)
      low[c] = kInfinity<double>, low[width + c] = -kInfinity<double>;
    if (node.is_leaf()) {
      for (Index place = begin(node), stop = end(node); place < stop; ++place)
        cover(point(place), point(place));
    } else {
      for (Node child : {node.left(), node.right()}) cover(box(child), box(child) + width);
    }
  });
}

}  // namespace covey
