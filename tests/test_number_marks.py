"""Whether the mark in 1,234 or 1.234 is read as a decimal mark or a thousands mark."""

import csv

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.table import Table
from covey.options import ReadOptions

SEPARATORS = ",\t;|"


def read(separator, *columns, decimal=None):
    """The first column's numbers, in a file with these columns. Spaces part the cells of a text."""
    cells = [column.split() if isinstance(column, str) else column for column in columns]
    arrays = [pa.chunked_array([column]) for column in cells]
    lines = np.arange(len(cells[0])) + 2
    headings, hints = list("abc")[: len(arrays)], ReadOptions(decimal=decimal)
    table = Table("t", headings, arrays, hints, lines, separator=separator)
    return read_numbers(table, [0])[0].values.tolist()


@pytest.mark.parametrize(
    ("separators", "columns", "values"),
    [
        (SEPARATORS, ["1,234 987 2,345"], [1234, 987, 2345]),
        (SEPARATORS, ["1,234 987 12,500"], [1234, 987, 12500]),
        (SEPARATORS, ["12 640 1,234 850,000"], [12, 640, 1234, 850000]),
        (SEPARATORS, ["45,123 52,500", "1,234 987"], [45123, 52500]),
        (SEPARATORS, ["45,123 52,500", "0.5 2.25"], [45123, 52500]),
        (SEPARATORS, ["1,459 1,519", "32,5 40"], [1.459, 1.519]),
        (",", ["45,123 52,500", "31 45"], [45123, 52500]),
        (",", ["3 5 1,234 2,500"], [3, 5, 1234, 2500]),
        (",\t", ["$45,123 $52,500"], [45123, 52500]),
        (",\t", ["20.130 19.875"], [20.13, 19.875]),
        (",\t", ["20.130 20 19.875"], [20.13, 20, 19.875]),
        (",\t", ["20.130 0 0 19.875"], [20.13, 0, 0, 19.875]),
        (",\t", ["20.130 -999 19.875"], [20.13, -999, 19.875]),
        (SEPARATORS, ["0.130 5.125 1234.567"], [0.13, 5.125, 1234.567]),
        (SEPARATORS, ["20.130 19.875", "0.130 5.125"], [20.13, 19.875]),
        ("\t;", ["20.130 19.875", "32,5 40"], [20130, 19875]),
        ("\t;", ["20.130 19.875", "1.250.000 9.000"], [20130, 19875]),
        ("\t;", ["20.130 19.875", "1.234 987"], [20130, 19875]),
        ("\t;", ["20.130 987"], [20130, 987]),
        (",", ["1.234 987", "32,5 40"], [1234, 987]),
        (",", ["1.234 987"], [1.234, 987]),
    ],
)
def test_the_file_settles_the_mark(separators, columns, values):
    for separator in separators:
        assert read(separator, *columns) == values


@pytest.mark.parametrize(
    ("separators", "columns"),
    [
        ("\t;|", ["45,123 52,500"]),
        (";", ["20.130 19.875"]),
        ("\t", ["20.130 19.875", "31.01.2024 1.2.2024"]),
        ("\t", ["20.130 19.875 12 35"]),
        ("\t", ["20.130 19.875", "0.5 1", "0,5 1"]),
        ("\t;", ["1.234 987", "0.5 1"]),
        (SEPARATORS, ["1,234 987", "0,5 1"]),
        (SEPARATORS, ["20.130€ 19.875€"]),
        (",", ["20.130 19.875", "32,5 40"]),
    ],
)
def test_a_doubt_is_named_and_the_option_settles_it(separators, columns):
    for separator in separators:
        with pytest.raises(ValueError, match=r"line 2, column 'a'.* may be .* `decimal"):
            read(separator, *columns)
        small, large = sorted(read(separator, *columns, decimal=mark)[0] for mark in ".,")
        assert large == pytest.approx(1000 * small)


def wholes(low, high, least=1):
    return st.lists(st.integers(low, high), min_size=least, max_size=12, unique=True)


@given(wholes(300, 998, 2), wholes(1000, 9000), wholes(0, 10**7, 0), st.sampled_from(SEPARATORS))
def test_whole_numbers_that_pass_a_thousand_are_read_whole(small, large, others, separator):
    values = small + large + others
    assert read(separator, [f"{value:,}" for value in values]) == values
    if separator != ",":
        assert read(separator, [f"{value:_}".replace("_", ".") for value in values]) == values


@given(wholes(-(10**7), 10**7), st.sampled_from(",\t|"))
def test_measurements_to_three_decimals_are_read_as_they_are(thousandths, separator):
    values = [value / 1000 for value in thousandths]
    assert read(separator, [f"{value:.3f}" for value in values]) == values


@given(wholes(10_000, 60_000), st.integers(10, 60), st.sampled_from(",\t|"))
def test_a_round_measurement_changes_no_other(thousandths, whole, separator):
    values = [value / 1000 for value in thousandths]
    assert read(separator, [*(f"{value:.3f}" for value in values), str(whole)]) == [*values, whole]


@given(wholes(0, 10**7), st.sampled_from(SEPARATORS))
def test_thousands_commas_are_never_misread(values, separator):
    try:
        found = read(separator, [f"{value:,}" for value in values])
    except ValueError as error:
        found = values if "`decimal" in str(error) and separator != "," else None
    assert found == values


@pytest.mark.parametrize(
    ("separator", "spelling", "first"), [("\t", "{}.130", 20.13), (",", "{},130", 20130)]
)
def test_the_summary_says_what_was_assumed(tmp_path, separator, spelling, first):
    def cluster(other):
        rows = [["x", "y"], *([spelling.format(20), other], [spelling.format(22), other])]
        with open(tmp_path / "t.txt", "w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
        return covey.cluster(tmp_path / "t.txt", k=2, method="kmeans", columns=["x"])

    assert min(profile.medians["x"] for profile in cluster("7").profiles()) == first
    assert "`decimal" in cluster("7").summary()
    assert "`decimal" not in cluster("0.5").summary()
