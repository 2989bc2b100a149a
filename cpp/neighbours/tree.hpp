// A balanced kd-tree whose leaves are all full but the last, so that its shape needs no storage.
//
// A "place" is a row's position in the tree's order.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/pool.hpp"

namespace covey {

struct Node {
  Index id, first_leaf, end_leaf;

  bool is_leaf() const { return end_leaf - first_leaf == 1; }
  Index middle() const { return (first_leaf + end_leaf + 1) / 2; }
  Node left() const { return {id + 1, first_leaf, middle()}; }
  Node right() const { return {id + 2 * (middle() - first_leaf), middle(), end_leaf}; }
};

class Tree {
 public:
  Tree(const Matrix& matrix, Index leaf_size);

  Index size() const { return size_; }
  Index columns() const { return columns_; }
  Index leaf_size() const { return leaf_size_; }
  Node root() const { return {0, 0, divide_up(size_, leaf_size_)}; }
  Index node_count() const { return 2 * root().end_leaf - 1; }
  Index begin(Node node) const { return node.first_leaf * leaf_size_; }
  Index end(Node node) const { return lesser(node.end_leaf * leaf_size_, size_); }

  const RowId* order() const { return order_.data(); }
  const double* point(Index place) const { return &points_[place * columns_]; }
  // The least value in each column, then the greatest.
  const double* box(Node node) const { return &boxes_[node.id * 2 * columns_]; }
  Index split_column(Node node) const { return split_columns_[node.id]; }

  // Gives a place other coordinates, and widens the boxes around it to hold them.
  void move(Index place, const double* to);

  // No two of the node's points have a greater reduced distance, even by rounding.
  double diagonal(Node node, bool manhattan) const;

  // Calls visit(leaf) for each leaf, on any threads.
  template <class Visit>
  void for_each_leaf(double cycles_per_place, Visit visit) const {
    for_each_node_bottom_up(cycles_per_place, [&](Node node) {
      if (node.is_leaf()) visit(node);
    });
  }

  // One value per node: of_place(place), combined over the node's places.
  template <class T, class OfPlace, class Combine>
  Buffer<T> summarise(OfPlace of_place, Combine combine) const;

 private:
  Index branch_leaves() const { return greater<Index>(root().end_leaf / 100, 8); }

  template <class Visit>
  static void bottom_up(Node node, Index most_leaves, Visit& visit);
  template <class Visit>
  void for_each_node_bottom_up(double cycles_per_place, Visit visit) const;
  void split(Node node);
  void split_down(Node node);
  void fit_box(Node node);

  Index size_, columns_, leaf_size_;
  Buffer<double> points_, boxes_;
  Buffer<RowId> order_, split_columns_;
  std::vector<Node> branches_;  // subtrees that are worked on side by side
};

// Children first, leaving out the subtrees of at most `most_leaves`.
template <class Visit>
void Tree::bottom_up(Node node, Index most_leaves, Visit& visit) {
  if (node.end_leaf - node.first_leaf <= most_leaves) return;
  if (!node.is_leaf())
    bottom_up(node.left(), most_leaves, visit), bottom_up(node.right(), most_leaves, visit);
  visit(node);
}

template <class Visit>
void Tree::for_each_node_bottom_up(double cycles_per_place, Visit visit) const {
  parallel_for(branches_.size(), size_ * cycles_per_place,
               [&](Index i) { bottom_up(branches_[i], 0, visit); });
  bottom_up(root(), branch_leaves(), visit);
}

template <class T, class OfPlace, class Combine>
Buffer<T> Tree::summarise(OfPlace of_place, Combine combine) const {
  Buffer<T> values(node_count());
  for_each_node_bottom_up(3, [&](Node node) {
    if (!node.is_leaf()) {
      values[node.id] = combine(values[node.left().id], values[node.right().id]);
      return;
    }
    T value = of_place(begin(node));
    for (Index place = begin(node) + 1, stop = end(node); place < stop; ++place)
      value = combine(value, of_place(place));
    values[node.id] = value;
  });
  return values;
}

}  // namespace covey
