#include "neighbours/shortlists.hpp"

#include "bindings/arrays.hpp"

namespace covey {
namespace {

// How many cells there are, once every row is known to have a home.
Index cell_count(const Shortlists& lists, const In<Label>& homes) {
  require(lists.is_among_rows(), "only rows that are their own targets have cells");
  const Label* const first = shaped(homes, lists.count());
  const auto [least, most] = std::ranges::minmax(std::span(first, lists.count()));
  require(least >= 0, "a row has no home");
  return Index(most) + 1;
}

const Label* cells_by_row(const Shortlists& lists, const In<Label, 2>& named, Index cells) {
  require(std::all_of(named.data(), named.data() + named.size(),
                      [=](Label cell) { return cell >= -1 && cell < cells; }),
          "a cell is out of range");
  return shaped(named, lists.count(), named.shape(1));
}

}  // namespace

void bind_shortlists(nb::module_& module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;

  nb::class_<FloatRows>(module, "FloatRows")
      .def(
          "__init__",
          [](FloatRows* self, const Screen& screen, bool by_direction) {
            without_gil([&] { new (self) FloatRows(screen, by_direction); });
          },
          nb::keep_alive<1, 2>())
      .def("take", [](const FloatRows& self, In<RowId> rows) {
        require_below(rows, self.count());
        auto values = new_array<float>(rows.size(), self.columns());
        for (Index i = 0; i < Index(rows.size()); ++i)
          self.read(rows(i), values.data() + i * self.columns());
        return values;
      });

  nb::class_<Shortlists>(module, "Shortlists")
      .def(
          "__init__",
          [](Shortlists* self, const FloatRows& rows, const FloatRows& targets, Index length) {
            require(rows.columns() == targets.columns(), "the targets have other columns");
            require(length > 0, "a list must have room");
            new (self) Shortlists(rows, targets, length);
          },
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def(
          "search",
          [](Shortlists& self, const In<RowId>& rows) {
            require_below(rows, self.count());
            self.search({rows.data(), rows.size()});
          },
          Released())
      .def(
          "compare_within",
          [](Shortlists& self, const In<Label>& homes) {
            self.compare_within(homes.data(), cell_count(self, homes));
          },
          Released())
      .def(
          "visit",
          [](Shortlists& self, const In<Label>& homes, const In<Label, 2>& visits) {
            const Index cells = cell_count(self, homes);
            self.visit(homes.data(), cells, cells_by_row(self, visits, cells), visits.shape(1));
          },
          Released())
      .def("suggest",
           [](const Shortlists& self, In<Label> homes, In<Label, 2> seen, Index each) {
             require(each > 0, "at least one cell must be asked for");
             auto cells = new_array<Label>(self.count(), each);
             without_gil([&] {
               const Index count = cell_count(self, homes);
               self.suggest(homes.data(), count, cells_by_row(self, seen, count), seen.shape(1),
                            each, cells.data());
             });
             return cells;
           })
      .def("nearest",
           [](const Shortlists& self) {
             auto nearest = new_array<Label>(self.count(), self.length());
             without_gil([&] { self.write_nearest(nearest.data()); });
             return nearest;
           })
      .def("squares", [](const Shortlists& self, In<RowId> rows) {
        require_below(rows, self.count());
        auto squares = new_array<float>(rows.size(), self.length());
        for (Index i = 0; i < Index(rows.size()); ++i)
          self.write_squares(rows(i), squares.data() + i * self.length());
        return squares;
      });
}

}  // namespace covey
