#include "kmeans/sparse.hpp"

#include <vector>

#include "base/pool.hpp"

namespace covey {
namespace {

template <class Body>
void with_entries(const SparseMatrix& matrix, Body body) {
  if (matrix.is_float32) return body(static_cast<const float*>(matrix.values));
  body(static_cast<const double*>(matrix.values));
}

// A sum that keeps what each addition rounds away (Knuth's two-sum).
struct LongSum {
  double high = 0, low = 0;

  void add(double term) {
    const double sum = high + term, part = sum - high;
    low += (high - (sum - part)) + (term - part);
    high = sum;
  }
};

}  // namespace

void sparse_products(const SparseMatrix& matrix, Index first, Index count, const double* points,
                     Index width, double* out) {
  const Index entries = matrix.starts[matrix.rows];
  const double cycles = (double(entries) / matrix.rows + 2) * (width / 4.0 + 4);
  parallel_blocks(count, cycles, [&](Index begin, Index end) {
    with_entries(matrix, [&](auto* values) {
      for (Index row = begin; row < end; ++row) {
        const Index from = matrix.starts[first + row], to = matrix.starts[first + row + 1];
        // So many of the points at a time that their sums stay in registers.
        auto add_up = [&](Index j, auto size) COVEY_INLINE_LAMBDA {
          typename VectorOf<double, 4>::type sums[decltype(size)::value] = {}, part;
          for (Index e = from; e < to; ++e) {
            const double* soon = points + matrix.places[lesser(e + 24, entries - 1)] * width + j;
            for (int v = 0; v <= size; v += 2) __builtin_prefetch(soon + 4 * v);
            COVEY_UNROLL
            for (int v = 0; v < decltype(size)::value; ++v) {
              std::memcpy(&part, points + matrix.places[e] * width + j + 4 * v, sizeof part);
              sums[v] += part * double(values[e]);
            }
          }
          std::memcpy(out + row * width + j, sums, sizeof sums);
        };
        Index j = 0;
        for (; j + 20 <= width; j += 20) add_up(j, std::integral_constant<int, 5>{});
        for (; j + 8 <= width; j += 8) add_up(j, std::integral_constant<int, 2>{});
        if (j < width) add_up(j, std::integral_constant<int, 1>{});
      }
    });
  });
}

void sparse_squares(const SparseMatrix& matrix, const RowId* rows, const RowId* which, Index count,
                    const double* points, Index point_count, double* out) {
  const Index columns = matrix.columns;
  std::vector<RowId> used(which, which + count);
  std::sort(used.begin(), used.end());
  used.erase(std::unique(used.begin(), used.end()), used.end());
  std::vector<LongSum> norms(point_count);
  parallel_for(used.size(), 6.0 * columns * used.size(), [&](Index i) {
    const double* point = points + used[i] * columns;
    LongSum norm;
    for (Index c = 0; c < columns; ++c) norm.add(point[c] * point[c]);
    norms[used[i]] = norm;
  });
  const double cycles = 10.0 * matrix.starts[matrix.rows] / matrix.rows + 10;
  parallel_blocks(count, cycles, [&](Index begin, Index end) {
    with_entries(matrix, [&](auto* values) {
      for (Index i = begin; i < end; ++i) {
        const double* point = points + which[i] * columns;
        LongSum elsewhere = norms[which[i]];
        double shared = 0;
        for (Index e = matrix.starts[rows[i]]; e < matrix.starts[rows[i] + 1]; ++e) {
          const double own = point[matrix.places[e]], difference = values[e] - own;
          shared += difference * difference;
          elsewhere.add(-own * own);
        }
        out[i] = shared + (elsewhere.high + elsewhere.low);
      }
    });
  });
}

void sparse_sums(const SparseMatrix& matrix, const Label* labels, const double* factors,
                 Index clusters, double* sums) {
  // Rows are listed by cluster, so that one cluster's sums stay in the cache, and keep their order.
  Buffer<Index> ends(clusters + 1, 0);
  for (Index row = 0; row < matrix.rows; ++row) ends[labels[row] + 1] += factors[row] != 0;
  for (Index j = 0; j < clusters; ++j) ends[j + 1] += ends[j];
  Buffer<RowId> members(ends[clusters]);
  for (Index row = 0; row < matrix.rows; ++row) {
    if (factors[row] != 0) members[ends[labels[row]]++] = RowId(row);
  }
  const double cycles = 3.0 * matrix.starts[matrix.rows] + double(clusters) * matrix.columns;
  parallel_for(clusters, cycles, [&](Index j) {
    double* const sum = sums + j * matrix.columns;
    std::fill_n(sum, matrix.columns, 0.0);
    with_entries(matrix, [&](auto* values) {
      for (Index i = j ? ends[j - 1] : 0; i < ends[j]; ++i) {
        const Index row = members[i], next = matrix.starts[members[lesser(i + 2, ends[j] - 1)]];
        __builtin_prefetch(values + next), __builtin_prefetch(matrix.places + next);
        const double factor = factors[row];
        for (Index e = matrix.starts[row], end = matrix.starts[row + 1]; e < end; ++e)
          sum[matrix.places[e]] += factor * values[e];
      }
    });
  });
}

}  // namespace covey
