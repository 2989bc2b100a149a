// A view of the caller's rows, in whatever type and order they are stored.
#pragma once

#include "base/buffer.hpp"
#include "base/convert.hpp"

namespace covey {

struct Matrix {
  enum class Type { kFloat32, kFloat64, kUint8, kConverted };

  const void* data;
  Type type;
  Index rows, columns;
  Index row_step, column_step;         // in elements
  const double* weights = nullptr;     // or every row counts once
  const double* row_scales = nullptr;  // each row is read multiplied by its scale
  Converter convert = nullptr;
  Index value_bytes = 8;

  static Matrix of(const double* data, Index rows, Index columns) {
    return {data, Type::kFloat64, rows, columns, columns, 1};
  }

  double weight(Index row) const { return weights ? weights[row] : 1.0; }

  // Whether each row is a run of floats or doubles, to be read as it is.
  bool is_plain() const {
    return column_step == 1 && !row_scales && (type == Type::kFloat32 || type == Type::kFloat64);
  }

  const void* address(Index row, Index column) const {
    return static_cast<const char*>(data) + (row * row_step + column * column_step) * value_bytes;
  }

  // For converted rows: calls body(values, done, size) on each run of columns from `first` on.
  template <class Body>
  void with_converted(Index row, Index first, Index count, Body body) const {
    constexpr Index kRun = 256;
    double values[kRun];
    for (Index done = 0; done < count; done += kRun) {
      const Index size = lesser(kRun, count - done);
      convert(address(row, first + done), column_step, size, values);
      body(static_cast<const double*>(values), done, size);
    }
  }

  // For the others: calls body(values) with a pointer of their own type.
  template <class Body>
  COVEY_INLINE void with_values(Body body) const {
    switch (type) {
      case Type::kFloat32:
        return body(static_cast<const float*>(data));
      case Type::kFloat64:
        return body(static_cast<const double*>(data));
      case Type::kUint8:
        return body(static_cast<const std::uint8_t*>(data));
      case Type::kConverted:
        return;
    }
  }

  // `width` is the number of columns, as a constant where the caller has one.
  template <class Width>
  COVEY_INLINE void read(Index row, double* __restrict out, Width width) const {
    if (type == Type::kConverted) convert(address(row, 0), column_step, width, out);
    with_values([&](auto* values) COVEY_INLINE_LAMBDA {
      const auto* from = values + row * row_step;
      if (column_step == 1) {
        for (Index c = 0; c < width; ++c) out[c] = from[c];
      } else {
        for (Index c = 0; c < width; ++c) out[c] = from[c * column_step];
      }
    });
    if (row_scales) {
      const double scale = row_scales[row];
      for (Index c = 0; c < width; ++c) out[c] *= scale;
    }
  }

  void read(Index row, double* out) const { read(row, out, columns); }

  // Calls body(width, row_at). row_at(row) points to floats or doubles, valid until its next call.
  template <class Body>
  COVEY_INLINE void with_rows(Body body) const {
    Buffer<double> scratch(is_plain() ? 0 : columns);
    with_width(columns, [&](auto width) COVEY_INLINE_LAMBDA {
      auto in_place = [&](auto* values) COVEY_INLINE_LAMBDA {
        body(width, [values, step = row_step](Index row) { return values + row * step; });
      };
      if (scratch) {
        body(width, [this, width, x = scratch.data()](Index row)
                        COVEY_INLINE_LAMBDA { return read(row, x, width), x; });
      } else if (type == Type::kFloat32) {
        in_place(static_cast<const float*>(data));
      } else {
        in_place(static_cast<const double*>(data));
      }
    });
  }

  COVEY_INLINE void prefetch(Index row, Index first, Index count) const {
    const char* from = static_cast<const char*>(address(row, first));
    const Index bytes = column_step == 1 ? count * value_bytes : 1;
    __builtin_prefetch(from, 0, 2);
    for (Index at = 64; at < bytes; at += 64) __builtin_prefetch(from + at, 0, 2);
    __builtin_prefetch(from + bytes - 1, 0, 2);  // rows seldom start on a cache line
  }

  // Fetches the start of a row; the hardware follows on from there.
  COVEY_INLINE void prefetch(Index row) const { prefetch(row, 0, lesser<Index>(columns, 128)); }
};

}  // namespace covey
