// Each cluster's weight, mean and scatter, kept current from the rows that change cluster.
//
// Sums are taken about one of the cluster's own rows. That keeps them accurate far from the origin,
// exact on integers, and exactly zero on duplicates.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "kmeans/stripes.hpp"

namespace covey {

struct Move {
  RowId row;
  Label from;
};

class RunningSums {
 public:
  RunningSums(const Matrix& matrix, Index clusters);

  void count_all(const Label* labels);
  // `moves` are in row order; `labels` already has their destinations.
  void apply(const std::vector<Move>& moves, const Label* labels);

  // The mean of an empty cluster is left as it was. A residue is what rounding took from a mean.
  Buffer<double> weights, means, residues, scatters;
  // Set here for each cluster whose figures change, and cleared by whoever has seen them.
  Buffer<bool> changed;

 private:
  // The head of one cluster's record in one stripe; its anchor row and its sum follow.
  struct Part {
    double rows, weight, squares;
    double weight_removed, squares_removed;

    double* anchor() { return reinterpret_cast<double*>(this + 1); }
  };
  using Flags = std::vector<std::uint8_t>;

  Part& part(Index stripe, Index cluster) const {
    return *reinterpret_cast<Part*>(&records_[(stripe * clusters_ + cluster) * record_length_]);
  }
  template <class T, class Width>
  static void add(Part& part, const T* row, double weight, Width width);
  template <class Width>
  void add_row(Part& part, Index row, double weight, Width width, double* scratch) const;
  template <class T>
  static void move_anchor(Part& part, const T* anchor, Index width);
  void recount(const Label* labels, const Flags& chosen);
  bool summarise(Index cluster, double* sum);
  Flags summarise(const Flags& chosen);

  const Matrix& matrix_;
  Index clusters_, record_length_;
  Stripes stripes_;
  Buffer<double> records_;
};

}  // namespace covey
