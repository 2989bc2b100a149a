#include "base/passes.hpp"

#include <mutex>
#include <vector>

#include "base/grouping.hpp"

namespace covey {

void column_ranges(const Matrix& matrix, double* low, double* high) {
  const Index columns = matrix.columns;
  std::fill_n(low, columns, kInfinity<double>);
  std::fill_n(high, columns, -kInfinity<double>);
  // Short rows are read several at a time, as one long row.
  const bool packed = matrix.column_step == 1 && matrix.row_step == columns;
  const Index group = packed && matrix.rows >= 32 ? 32 / std::min<Index>(32, columns / 8 + 1) : 1,
              span = group * columns;
  std::mutex merging;
  auto find = [&](auto* values) {
    using T = std::remove_cvref_t<decltype(*values)>;
    const Index block = round_up(std::max<Index>((1 << 18) / columns, 64), group);
    parallel_blocks(matrix.rows, block, columns * 0.5, [&](Index begin, Index end) {
      Buffer<T> lows(span, std::numeric_limits<T>::max()),
          highs(span, std::numeric_limits<T>::lowest());
      Buffer<T> faults(span, 0);
      auto scan = [](const T* from, auto step, Index length, T* __restrict least,
                     T* __restrict most, T* __restrict fault) {
        for (Index i = 0; i < length; ++i) {
          const T value = from[i * step];
          least[i] = lesser(least[i], value);
          most[i] = greater(most[i], value);
          fault[i] += value - value;  // NaN unless the value is finite
        }
      };
      for (Index row = begin; row < end; row += group) {
        const Index length = std::min(group, end - row) * columns;
        if constexpr (std::is_same_v<T, double>) {
          if (matrix.convert) {
            matrix.with_converted(row, 0, length, [&](const double* from, Index at, Index size) {
              scan(from, std::integral_constant<Index, 1>{}, size, &lows[at], &highs[at],
                   &faults[at]);
            });
            continue;
          }
        }
        const T* from = values + row * matrix.row_step;
        if (matrix.column_step == 1) {
          scan(from, std::integral_constant<Index, 1>{}, length, lows.data(), highs.data(),
               faults.data());
        } else {
          scan(from, matrix.column_step, length, lows.data(), highs.data(), faults.data());
        }
      }
      std::lock_guard lock(merging);
      for (Index first = 0; first < span; first += columns) {
        for (Index c = 0; c < columns; ++c) {
          low[c] = lesser<double>(lows[first + c], low[c]) + faults[first + c];
          high[c] = greater<double>(highs[first + c], high[c]) + faults[first + c];
        }
      }
    });
  };
  matrix.convert ? find(static_cast<const double*>(nullptr)) : matrix.with_values(find);
}

Buffer<double> column_sums(const Matrix& matrix, const double* origin) {
  return parallel_sum(matrix.rows, matrix.columns * 0.7 + 2, matrix.columns,
                      [&](Index begin, Index end, double* __restrict sums) {
                        Buffer<double> x(matrix.columns);
                        with_width(matrix.columns, [&](auto width) {
                          for (Index row = begin; row < end; ++row) {
                            matrix.read(row, x.data(), width);
                            for (Index c = 0; c < width; ++c) sums[c] += x[c] - origin[c];
                          }
                        });
                      });
}

template <class Out>
void centre_block(const Matrix& matrix, Index first, Index count, const std::int64_t* columns,
                  Index width, const double* origin, Out* out) {
  struct Run {
    Index column, length;
  };
  std::vector<Run> runs;
  for (Index i = 0; i < width; ++i) {
    if (i == 0 || columns[i] != columns[i - 1] + 1) runs.push_back({columns[i], 0});
    ++runs.back().length;
  }
  Buffer<double> x(matrix.convert ? matrix.columns : 0);
  for (Index row = 0; matrix.convert && row < count; ++row) {
    matrix.read(first + row, x.data());
    for (Index i = 0; i < width; ++i)
      out[row * width + i] = Out(x[columns[i]] - origin[columns[i]]);
  }
  matrix.with_values([&](auto* values) {
    const Index step = matrix.column_step;
    Out* __restrict to = out;
    for (Index row = first; row < first + count; ++row) {
      for (const Run run : runs) {
        const auto* from = values + row * matrix.row_step + run.column * step;
        const double* shift = origin + run.column;
        if (step == 1) {
          for (Index c = 0; c < run.length; ++c) to[c] = Out(from[c] - shift[c]);
        } else {
          for (Index c = 0; c < run.length; ++c) to[c] = Out(from[c * step] - shift[c]);
        }
        to += run.length;
      }
    }
  });
}

template void centre_block(const Matrix&, Index, Index, const std::int64_t*, Index, const double*,
                           float*);
template void centre_block(const Matrix&, Index, Index, const std::int64_t*, Index, const double*,
                           double*);

void row_lengths(const Matrix& matrix, double* lengths) {
  const Index columns = matrix.columns;
  parallel_blocks(matrix.rows, columns + 20, [&](Index begin, Index end) {
    Buffer<double> x(columns);
    for (Index row = begin; row < end; ++row) {
      matrix.read(row, x.data());
      const double square = dot(x.data(), x.data(), columns);
      const double rescale = square > 0x1p900 ? 0x1p-600 : square < 0x1p-900 ? 0x1p600 : 1;
      if (rescale != 1) {
        for (Index c = 0; c < columns; ++c) x[c] *= rescale;
      }
      lengths[row] = std::sqrt(rescale == 1 ? square : dot(x.data(), x.data(), columns)) / rescale;
    }
  });
}

Buffer<RowId> rows_along(const Matrix& matrix, const double* origin, const double* direction) {
  // Each row's number replaces the last bits of its position, which halves what is to be sorted.
  const std::uint64_t number_mask = std::bit_ceil(std::uint64_t(matrix.rows)) - 1;
  Buffer<std::uint64_t> keys(matrix.rows);
  parallel_blocks(matrix.rows, matrix.columns + 4, [&](Index begin, Index end) {
    Buffer<double> x(matrix.columns);
    matrix.with_rows([&](auto width, auto row_at) {
      for (Index row = begin; row < end; ++row) {
        const auto* const values = row_at(row);
        for (Index c = 0; c < width; ++c) x[c] = values[c] - origin[c];
        keys[row] = (ordered_bits(dot(x.data(), direction, width)) & ~number_mask) | row;
      }
    });
  });
  keys =
      sorted(matrix.rows, [from = keys.data()](Index row) { return from[row]; }, std::identity());
  Buffer<RowId> order(matrix.rows);
  parallel_each(matrix.rows, 2, [=, from = keys.data(), to = order.data()](Index i) {
    to[i] = RowId(from[i] & number_mask);
  });
  return order;
}

void squares_to(const Matrix& matrix, Index first, Index count, const double* points,
                const Label* labels, double* squares) {
  parallel_blocks(count, matrix.columns + 4, [&](Index begin, Index end) {
    Buffer<double> x(matrix.columns);
    with_width(matrix.columns, [&](auto width) {
      for (Index i = begin; i < end; ++i) {
        matrix.read(first + i, x.data(), width);
        squares[i] = squared_distance<double>(x.data(), points + labels[i] * width, width);
      }
    });
  });
}

}  // namespace covey
