// Each cluster's weight, mean and scatter, kept current from the rows that change cluster.
//
// Sums are taken about one of the cluster's own rows. That keeps them accurate far from the origin,
// exact on integers, and exactly zero on duplicates.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "kmeans/stripes.hpp"

namespace covey {

// A row that had no cluster moves from a negative label.
struct Move {
  RowId row;
  Label from, to;
};
using Moves = Buffer<Move>;

class RunningSums {
 public:
  RunningSums(const Matrix& matrix, Index clusters);

  const Stripes& stripes() const { return stripes_; }
  // Takes in the share's part of some moves. A share must be given its moves in row order.
  void apply(Stripes::Share share, const Moves& moves);
  // Brings the figures below up to date, once all moves are in and `labels` has them too.
  void finish(const Label* labels);

  // The mean of an empty cluster is left as it was. A residue is what rounding took from a mean.
  Buffer<double> weights, means, residues, scatters;
  // Set here for each cluster whose figures change, and cleared by whoever has seen them.
  Buffer<bool> changed;

 private:
  // The head of one cluster's record in one stripe. Its sum follows, and then its anchor row.
  struct alignas(64) Part {
    double rows, weight, squares;
    double weight_removed, squares_removed;
    bool is_touched;

    double* sum() { return reinterpret_cast<double*>(this + 1); }
    double* anchor(Index width) { return sum() + padded(width); }
  };
  using Flags = std::vector<std::uint8_t>;

  // Long sums start on a cache line.
  static Index padded(Index width) { return width > 4 ? round_up(width, 8) : width; }
  Part& part(Index stripe, Index cluster) const {
    return *reinterpret_cast<Part*>(&records_[(stripe * clusters_ + cluster) * record_length_]);
  }
  template <class T, class Width>
  static void add(Part& part, const T* row, double weight, Width width);
  template <class Body>
  void with_adder(Index stripe, Body body) const;
  template <class T>
  static void move_anchor(Part& part, const T* anchor, Index width);
  void recount(const Label* labels, const Flags& chosen);
  bool summarise(Index cluster, double* sum);
  Flags summarise_touched();

  const Matrix& matrix_;
  Index clusters_, record_length_;
  Stripes stripes_;
  Buffer<double> records_;
};

}  // namespace covey
