// The passes of k-means++: draw rows by their squared distance to the seeds so far, choose among
// candidates, and add some.
#pragma once

#include "base/screen.hpp"

namespace covey {

class Seeder {
 public:
  // Draws walk the rows in `order`, or as stored if that is null.
  Seeder(const Screen& screen, const RowId* order);

  const Matrix& matrix() const { return screen_.matrix(); }

  // The rows at these fractions of the total potential, which before the first seed is the weight.
  // None if no potential is left: every row is a seed.
  std::vector<RowId> draw(const double* fractions, Index count) const;

  // Up to `most` of the candidates, each removing the most potential after those before it, until
  // half of it is gone. The witnesses, rows from `draw`, stand for equal parts of the potential.
  std::vector<Label> choose(const double* candidates, Index count,
                            const std::vector<RowId>& witnesses, Index most) const;

  void add(const double* points, Index count);

 private:
  RowId row_at(Index place) const { return order_ ? order_[place] : RowId(place); }
  double potential(RowId row) const { return squares_[row] * matrix().weight(row); }
  float to_screen(double square) const { return float(square * screen_.scale() * screen_.scale()); }
  void sum_potentials();
  template <class Visit>
  void for_each_nearer(const RowId* ids, Index count, const double* points,
                       const ScreenPoints& screened, Visit visit) const;

  const Screen& screen_;
  const RowId* order_;
  bool has_seeds_ = false;
  Buffer<float> squares_;        // each row's, to its nearest seed
  std::vector<double> running_;  // the potential before each stretch of the order, and in all
};

}  // namespace covey
