// Every row against every point: dot products, and the distances that follow from them.
#pragma once

#include "base/tile.hpp"

namespace covey {

// Writes each (row - origin) . axis, worked out in T, plus any offset of that axis. False if a
// product is not finite.
template <class T, class Out>
bool project(const Matrix& matrix, const double* origin, const T* axes, Index count,
             const double* offsets, Out* out);

// The Euclidean distance from each row to each point: by direct differences in float64, or else by
// products in the type of the result wherever those are accurate.
template <class Out>
void all_distances(const Matrix& matrix, const double* points, Index count, bool by_products,
                   Out* distances);

// Each row's nearest point by direct differences, its distance, and the next least distance.
void two_nearest(const Matrix& matrix, const double* points, Index count, Label* labels,
                 double* least, double* second);

// Points less their mean, in T.
template <class T>
struct CentredPoints {
  CentredPoints(const double* points, Index count, Index columns);

  const double* given;
  Buffer<double> mean;
  Buffer<T> values, norms;
};

// A value for each pair of a tile's rows and up to `most` points. One per task.
template <class T>
class PairTile {
 public:
  static constexpr int kRows = kTileRows<T>;

  PairTile(const Matrix& matrix, Index most);

  T* of(Index point) const { return &values_[point * kRows]; }

  // Both take `size` rows from `first` on.
  void find_products(Index first, int size, const double* origin, const T* points, Index count,
                     bool with_norms);
  void find_distances(Index first, int size, const CentredPoints<T>& points, Index begin,
                      Index end);

 private:
  void load_rows(Index first, int size, const double* origin, Index column, Index width,
                 bool with_norms);

  const Matrix& matrix_;
  Tile<T> tile_;
  Buffer<T> values_, four_;
  Buffer<double> row_;
  alignas(64) T norms_[kRows];
};

}  // namespace covey
