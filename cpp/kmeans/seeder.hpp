// The passes of k-means++: draw rows by their squared distance to the seeds so far, weigh up
// candidates, and add one.
#pragma once

#include "base/screen.hpp"

namespace covey {

class Seeder {
 public:
  static constexpr Index kMostCandidates = 16;

  // Draws walk the rows in `order`, or as stored if that is null.
  // Without `keep_notes` every pass reads every row, and a row costs 4 bytes instead of 8.
  Seeder(const Screen& screen, const RowId* order, bool keep_notes);

  const Matrix& matrix() const { return screen_.matrix(); }

  // The rows at these fractions of the total potential, which before the first seed is the weight.
  // False if no potential is left: every row is a seed.
  bool draw(const double* fractions, Index count, double* points) const;

  // How much potential each candidate would remove.
  void weigh(const double* candidates, Index count, double* gains);

  // `candidate` is the point's place in the last call of `weigh`, or -1.
  void add(const double* point, Index candidate);

 private:
  struct Note {
    std::uint16_t seed;       // the nearest; kUnnamedSeed stands for all later ones
    std::uint16_t nearer_by;  // a bit for each candidate that is nearer still
  };
  static constexpr Index kUnnamedSeed = 0xffff;

  RowId row_at(Index place) const { return order_ ? order_[place] : RowId(place); }
  float to_screen(double square) const { return float(square * screen_.scale() * screen_.scale()); }
  std::vector<float> safe_squares(const double* candidates, Index count) const;
  void sum_block(Index begin, Index end);

  const Screen& screen_;
  const RowId* order_;
  Index block_;
  Buffer<float> squares_;  // to the nearest seed, by place in the order
  Buffer<Note> notes_;
  std::vector<double> block_potentials_, seeds_;
};

}  // namespace covey
