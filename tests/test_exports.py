"""The exports of survey tools and statistical offices, and compressed or oversized files."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from samples import dataset_of

from covey.inputs.tables.read import read_source
from covey.inputs.tables.text import read_text
from covey.options import ReadOptions

COUNT = 40
RATINGS = np.random.default_rng(0).integers(1, 6, (COUNT, 4))
WORDS = np.array(["", "Never", "Rarely", "Now, and then", "Often", "Always"])[RATINGS]
TIMES = [f"2026-03-{1 + i % 28:02} 10:{i:02}:00" for i in range(COUNT)]
KEYS = [f"R_{i * 7919:x}k" for i in range(COUNT)]
BOXES = ["Bus", "Tram", "Bike", "Car"]
TICKS = np.where(RATINGS > 3, BOXES, "")
CODES = ["StartDate", "ResponseId", "Q1", "Q2", "Q3_1", "Q3_2"]
QUESTIONS = ["Start Date", "Response ID", *(f"From 1 to 5,\nhow is the {x} café?" for x in BOXES)]
TAGS = [json.dumps({"ImportId": code, "zone": "UTC"}, separators=(",", ":")) for code in CODES]
SPANS = [["Respondent ID", "Date", "Age?", "Rate these", "", ""], ["", "", "Response", *BOXES[1:]]]
SPAN_NAMES = ["Respondent ID", "Date", "Age?", *(f"Rate these - {box}" for box in BOXES[1:])]
YEARS = ["freq,unit,geo\\TIME_PERIOD", "1990 ", "2005 ", "2020 ", "2021 "]


def beside(*columns):
    return np.column_stack(columns).tolist()


def with_flags(values):
    """The first row has a flag in every cell, and so has the last column."""
    cells = np.char.add(values.astype(str), np.resize([" ", " b", " ", " ep", " "], values.shape))
    cells[0], cells[:, -1] = [f"{x} e" for x in values[0]], [f"{x} p" for x in values[:, -1]]
    cells[3, 1], cells[4, 2], cells[5, 0] = ": ", ": c", ": @C"
    return beside([f"A,PC,R{i}" for i in range(COUNT)], cells)


LAYOUTS = {  # heading rows, rows of data, names
    "three rows": ([CODES, QUESTIONS, TAGS], beside(TIMES, KEYS, RATINGS), CODES),
    "three rows over text": ([CODES, QUESTIONS, TAGS], beside(TIMES, KEYS, WORDS), CODES),
    "an added column": (
        [[*CODES, "score"], [*QUESTIONS, ""], [*TAGS, ""]],
        beside(TIMES, KEYS, RATINGS, RATINGS.sum(axis=1)),
        [*CODES, "score"],
    ),
    "two rows": ([CODES, QUESTIONS], beside(TIMES, KEYS, RATINGS), CODES),
    "two rows over text": ([CODES[1:], QUESTIONS[1:]], beside(KEYS, WORDS), CODES[1:]),
    "spans": (SPANS, beside(range(1000, 1000 + COUNT), TIMES, RATINGS), SPAN_NAMES),
    "spans over text": (SPANS, beside(KEYS, TIMES, WORDS), SPAN_NAMES),
    "spans over boxes": (SPANS, beside(KEYS, TIMES, WORDS[:, 0], TICKS[:, 1:]), SPAN_NAMES),
    "numbers under a span": (
        [["Id", "Cars", "", "", ""], ["", "1", "2", "3", "4"]],
        beside(KEYS, np.where(RATINGS > 2, list("1234"), "")),
        ["Id", "Cars - 1", "Cars - 2", "Cars - 3", "Cars - 4"],
    ),
    "no spans": (
        [["Id", "Age?", "Why?"], ["", "Response", "Open-Ended Response"]],
        beside(range(COUNT), WORDS[:, 0], KEYS),
        ["Id", "Age?", "Why?"],
    ),
    "groups": (
        [["", "Sales", "", "Costs", ""], ["firm", "home", "away", "home", "away"]],
        beside(KEYS, RATINGS),
        ["firm", "Sales - home", "Sales - away", "Costs - home", "Costs - away"],
    ),
    "units": ([["n", "x", "y"], ["", "cm", "kg"]], beside(KEYS, RATINGS[:, :2]), ["n", "x", "y"]),
    "boxes": ([["#", *BOXES]], beside(KEYS, TICKS), ["#", *BOXES]),
    "numbered boxes": (
        [["#", "When", "1", "2", "4", "8"]],
        beside(KEYS, TIMES, np.where(RATINGS > 2, list("1248"), "")),
        ["#", "When", "1", "2", "4", "8"],
    ),
    "form": (
        [["Timestamp", *QUESTIONS[2:4]]],
        [
            *beside(TIMES, [";".join(filter(None, row)) for row in TICKS], WORDS[:, 0]),
            [TIMES[0], "", "Fine.\n\nThanks"],
            *[[TIMES[1], "", ""]] * 2,
        ],
        ["Timestamp", *(" ".join(question.split()) for question in QUESTIONS[2:4])],
    ),
    "years": ([YEARS], with_flags(RATINGS * 1.5), [name.strip() for name in YEARS]),
    "months": (
        [["geo", "2024-01", "2024-02", "2024-03", "2024-04"]],
        with_flags(RATINGS),
        ["geo", "2024-01", "2024-02", "2024-03", "2024-04"],
    ),
}


def saved(rows, separator=",", encoding="utf-8", ending="\n"):
    lines = []
    for cells in rows:
        csv.writer(line := io.StringIO(), delimiter=separator).writerow(cells)
        lines.append(line.getvalue().removesuffix("\r\n") + ending)
    return "".join(lines).encode(encoding)


def as_workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for line, cells in enumerate(rows):
            sheet.write_row(line, 0, cells)
    return file.getvalue()


def rows_of(table):
    return [list(cells) for cells in zip(*(c.to_pylist() for c in table.columns), strict=True)]


@pytest.fixture
def file(tmp_path):
    def file(data):
        (tmp_path / "export").write_bytes(data)
        return tmp_path / "export"

    return file


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "save",
    [
        saved,
        lambda rows: saved(rows, "\t", "utf-16", "\r\n"),
        lambda rows: saved([["Our export"], [], *rows], ";", "cp1252", "\r\n"),
        lambda rows: saved(rows, "|", "utf-8-sig", "\r"),
        as_workbook,
    ],
    ids=["csv", "tsv", "titled", "bars", "workbook"],
)
def test_headings_and_rows_are_told_apart(file, layout, save):
    headings, rows, names = LAYOUTS[layout]
    table = read_source(file(save(headings + rows)), ReadOptions())
    assert [table.headings, *table.subheadings] == headings
    assert (table.names, rows_of(table)) == (names, rows)
    assert any("as headings" in note for note in table.notes) == (len(headings) > 1)


@pytest.mark.parametrize(
    "first",
    [
        ["Al", "no answer", "no answer", "Never"],
        ["", "", "3", ""],
        ["Ann Lee", "", "", "Not in a long while"],
        ["Ann Lee", "2", "3", "Not in a long while"],
    ],
)
def test_an_odd_first_row_is_no_subheading(file, first):
    rows = [first, *beside(KEYS, RATINGS[:, :2], WORDS[:, 0])]
    assert rows_of(read_source(file(saved([["n", "x", "y", "z"], *rows])), ReadOptions())) == rows


@pytest.mark.parametrize("layout", ["three rows", "spans", "units", "years"])
@pytest.mark.parametrize("output", ["b.csv", "b.xlsx"])
def test_the_output_has_every_heading_row_and_flag(command, file, layout, output):
    headings, rows, _ = LAYOUTS[layout]
    command.json("cluster", file(saved(headings + rows)), "--method=kmeans", "-k2", "-o", output)
    table = read_source(output, ReadOptions())
    written = [table.headings, *table.subheadings, *rows_of(table)]
    assert [cells[:-2] for cells in written] == headings + rows


def test_a_caption_is_no_heading(file):
    rows = [["Shop", "North side"], ["height", "weight"], *RATINGS[:, :2].tolist()]
    table = read_source(file(saved(rows)), ReadOptions())
    assert (table.names, table.skipped) == (["height", "weight"], [1])


@pytest.mark.parametrize("headings", [YEARS, ["series", "AT", "BE", "BG", "CY"]])
@pytest.mark.parametrize(("separator", "mark"), ["\t.", ",.", ";,"])
def test_flags_and_colons_leave_the_numbers(file, headings, separator, mark):
    values = RATINGS * 1.5
    rows = with_flags(values)
    rows[1][-1] = str(values[1, -1])
    data = saved(
        [headings, *([cell.replace(".", mark) for cell in row] for row in rows)], separator
    )
    dataset = dataset_of(file(data), scale="none")
    values[[3, 4, 5], [1, 2, 0]] = np.nan
    np.testing.assert_array_equal(dataset.values, values)
    assert any("status flags" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("heading", "cell"), [("2020", "5 k"), ("2020", "12 kg"), ("2020", "3 m"), ("sales", "2 b")]
)
def test_a_unit_is_no_flag(file, heading, cell):
    data = saved([["n", heading], ["a", 900], ["b", 750], ["c", cell], ["d", 30]])
    with pytest.raises(ValueError, match=f"line 4.*'{cell}' is not a number"):
        dataset_of(file(data))


@pytest.mark.parametrize(
    ("last", "is_data"),
    [
        ("Acme Holdings 12 Ltd,3,,", True),
        ("All Saints Ltd,3,,", True),
        ("Rows in all:,40,,", False),
    ],
)
def test_a_sparse_last_row(file, last, is_data):
    data = saved([["n", "x", "y", "z"], *beside(KEYS, RATINGS[:, :3])]) + last.encode()
    assert len(read_source(file(data), ReadOptions())) == COUNT + is_data


@given(
    st.lists(
        st.sampled_from(["größe", "€", "£5", "°C", "½", "x", "l'été"]), min_size=2, max_size=4
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
)
def test_a_few_accents_among_digits_show_the_encoding(headings, encoding):
    data = saved([headings, *RATINGS[:3, : len(headings)]], encoding=encoding)
    assert read_text(data, "t", ReadOptions(header=True, separator=",")).headings == headings


def zipped(data, *others):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("export/a.csv", "__MACOSX/export/._a.csv", *others):
            archive.writestr(name, data)
    return file.getvalue()


PLAIN = [["n", "x", "y"], *beside(KEYS, RATINGS[:, :2])]
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped, lambda x: pa.compress(x, "zstd")]


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files(file, monkeypatch, pack):
    data = bytes(pack(saved(PLAIN, ";", "utf-16")))
    assert rows_of(read_source(file(data), ReadOptions())) == PLAIN[1:]
    with pytest.raises(ValueError, match=r"export is not .* cut short"):
        read_source(file(data[:-30]), ReadOptions())
    monkeypatch.setattr("covey.inputs.tables.read.MOST_BYTES", len(data))
    with pytest.raises(ValueError, match="over the limit"):
        read_source(file(data), ReadOptions())


def test_archives_of_a_workbook_and_of_several_files(file):
    assert rows_of(read_source(file(zipped(as_workbook(PLAIN))), ReadOptions(sheet=1))) == PLAIN[1:]
    with pytest.raises(ValueError, match=r"holds 'export/a\.csv', 'b\.csv'"):
        read_source(file(zipped(saved(PLAIN), "b.csv")), ReadOptions())


def test_compressed_standard_input():
    code = "import covey; print(len(covey.cluster('-', k=2, method='kmeans').labels))"
    data = gzip.compress(saved([["x", "y"], *np.random.default_rng(0).normal(size=(COUNT, 2))]))
    assert int(subprocess.check_output([sys.executable, "-c", code], input=data)) == COUNT


@pytest.mark.parametrize(
    ("heading", "count", "rows"), [(b"c,", 100_001, 1), (b"c;", 150_000, 60), (b"c", 2**24, 0)]
)
def test_too_long_a_row_is_refused(file, heading, count, rows):
    data = b"Title\n" + heading * count + (b"\n" + heading.replace(b"c", b"1") * count) * rows
    # A large file is refused by its start, so that its damaged end is never reached.
    packed = gzip.compress(data, 1)[: -8 if len(data) > 2**24 + 2**20 else None]
    with pytest.raises(ValueError, match="limit of 100,000 columns"):
        read_source(file(packed), ReadOptions())


def test_a_stray_quotation_mark_is_named_by_its_line(file):
    with pytest.raises(ValueError, match="line 4 has a quotation mark"):
        read_source(file(b'a,b\r\n"x\ny",1\r\n"Big" Al,2\r\n'), ReadOptions())
