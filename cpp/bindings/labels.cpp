// NumPy's steps over one value a row, on all threads. As in NumPy, -1 is the last of a table.
#include "base/grouping.hpp"
#include "base/shared.hpp"
#include "bindings/arrays.hpp"

namespace covey {
namespace {

COVEY_INLINE Index wrapped(Index place, Index size) {
  place += place < 0 ? size : 0;
  if (std::size_t(place) >= std::size_t(size)) [[unlikely]]
    throw std::out_of_range("an index is out of range");
  return place;
}

// The table's entries, and so the result's, are given as bytes.
template <class Place>
Out<std::uint8_t> gather(In<std::uint8_t, 2> table, In<Place> places) {
  const Index size = table.shape(0), bytes = table.shape(1), count = places.size();
  auto out = new_array<std::uint8_t>(count, bytes);
  auto copy = [&](auto width) {
    nb::gil_scoped_release released;
    parallel_each(count, 3 + bytes / 4.0,
                  [=, from = table.data(), to = out.data(), at = places.data()](Index i) {
                    std::memcpy(to + i * width, from + wrapped(at[i], size) * width, width);
                  });
  };
  auto copy_if_of = [&]<Index... Widths>(std::integer_sequence<Index, Widths...>) {
    return ((bytes == Widths && (copy(std::integral_constant<Index, Widths>{}), true)) || ...);
  };
  if (!copy_if_of(std::integer_sequence<Index, 1, 4, 8, 12, 16, 24>{})) copy(bytes);
  return out;
}

Out<std::int64_t> nonzero(In<bool> mask) {
  const auto* marks = reinterpret_cast<const std::uint8_t*>(mask.data());
  Buffer<std::int64_t> found = without_gil(
      [&] { return where<std::int64_t>(mask.size(), [=](Index i) { return marks[i] != 0; }); });
  const Index count = found.size();
  return array_of(std::move(found), count);
}

Out<double> weigh_labels(In<Label> labels, Index bins, std::optional<In<double>> weights) {
  const Label* const of = labels.data();
  const double* const each = weights ? shaped(*weights, labels.size()) : nullptr;
  auto add = [=](Index begin, Index end, double* totals) {
    for (Index i = begin; i < end; ++i) totals[wrapped(of[i], bins)] += each ? each[i] : 1;
  };
  return array_of(without_gil([&] { return parallel_sum(labels.size(), 4, bins, add); }), bins);
}

// For each label, the sum over its rows of (row - origin) * weight / total.
Out<double> sum_by_label(const Matrix& matrix, In<Label> labels, In<double> origin,
                         In<double> totals) {
  const Index bins = totals.size(), columns = matrix.columns;
  const Label* const of = shaped(labels, matrix.rows);
  const double* const start = shaped(origin, columns);
  auto add = [&](Index begin, Index end, double* __restrict sums) {
    Buffer<double> x(columns);
    with_width(columns, [&](auto width) {
      for (Index row = begin; row < end; ++row) {
        const Index bin = wrapped(of[row], bins);
        const double factor = matrix.weight(row) / totals.data()[bin];
        matrix.read(row, x.data(), width);
        for (Index c = 0; c < width; ++c) sums[bin * width + c] += (x[c] - start[c]) * factor;
      }
    });
  };
  return array_of(
      without_gil([&] { return parallel_sum(matrix.rows, columns + 4, bins * columns, add); }),
      bins, columns);
}

// The first row of each label below `bins` that has one among the leaders, in rising order.
Out<std::int64_t> first_rows(In<Label> labels, Index bins, std::optional<In<bool>> leaders) {
  const Index count = labels.size();
  const Label* const of = labels.data();
  const bool* const leads = leaders ? shaped(*leaders, count) : nullptr;
  Buffer<std::int64_t> rows = without_gil([&] {
    const Buffer<RowId> firsts = filled(bins, RowId(count));
    parallel_each(count, 3, [=, firsts = firsts.data()](Index row) {
      RowId& first = firsts[wrapped(of[row], bins)];
      if (row < load_shared(first) && (!leads || leads[row])) lower_shared(first, RowId(row));
    });
    const auto used =
        where<RowId>(bins, [=, firsts = firsts.data()](Index bin) { return firsts[bin] < count; });
    return sorted(
        used.size(), [&](Index i) { return std::int64_t(firsts[used[i]]); },
        [](std::int64_t row) { return std::uint64_t(row); });
  });
  const Index found = rows.size();
  return array_of(std::move(rows), found);
}

}  // namespace

void bind_labels(nb::module_& module) {
  module.def("gather", &gather<std::int64_t>);
  module.def("gather", &gather<Label>);
  module.def("nonzero", &nonzero);
  module.def("weigh_labels", &weigh_labels, "labels"_a, "bins"_a, "weights"_a = nb::none());
  module.def("sum_by_label", &sum_by_label);
  module.def("first_rows", &first_rows, "labels"_a, "bins"_a, "leaders"_a = nb::none());
}

}  // namespace covey
