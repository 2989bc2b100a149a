"""Labelled files keep every row and every cell."""

import csv
import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from covey.inputs.tables.arrow import of_arrow
from covey.inputs.tables.table import Table
from covey.options import ReadOptions
from covey.outputs.tables import write_pieces
from covey.outputs.writers.formulas import escape_formulas
from covey.outputs.writers.piece import Piece

ROWS = [
    ["zip", "=x", "Cluster", "confidence", "note"],
    ["02134", "1.50", "a", "high", "=1+1"],
    ["10001", "NA", "b", "low", 'say "hi", then\nleave'],
    ["00501", "1.25", "c", "", " padded "],
    ["94110", "9", "d", "so-so", "http://localhost/"],
]
KMEANS = ("-k", 2, "--method", "kmeans")


def save(rows, **dialect):
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def rows_of(name, **dialect):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **dialect))


def sheet_of(name):
    return (
        CalamineWorkbook.from_path(name).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ";"), ("o.tsv", "\t")])
def test_text(command, name, separator):
    save(ROWS, delimiter=";")
    assert command.json("cluster", "t.csv", *KMEANS, "-o", name, "--verbatim")["unlabelled"] == 1
    written = rows_of(name, delimiter=separator)
    assert [row[:5] for row in written] == ROWS
    assert [row[5] for row in written] == ["cluster_2", "0", "", "0", "1"]
    assert (written[0][6], written[2][6]) == ("confidence_2", "")


@settings(max_examples=25)
@given(
    notes=st.lists(st.text(st.characters(codec="utf-8", min_codepoint=9)), min_size=3, max_size=3)
)
def test_any_cell_survives(command, notes):
    rows = [["x", "y", "note"], *([f"{n}.5", f"{n * n}.25", note] for n, note in enumerate(notes))]
    save(rows)
    command.json("cluster", "t.csv", *KMEANS, "--ignore", "note", "-o", "o.csv", "--verbatim")
    assert [row[:3] for row in rows_of("o.csv")] == rows


@given(cells=st.lists(st.text("=+-@ \t\r'1.aé")))
def test_no_cell_is_left_live_or_is_marked_twice(cells):
    marked = escape_formulas(pa.array(["=", *cells])[1:]).to_pylist()
    assert escape_formulas(pa.array(marked, pa.string())).to_pylist() == marked
    for cell, written in zip(cells, marked, strict=True):
        assert written in (cell, f"'{cell}")
        assert not (written.lstrip().startswith(tuple("=+-@")) and "a" in written)


LIVE = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\r=1", "  =1", "\n=1", "\xa0=1", "\ufeff=1"]
LIVE += ["\uff1d1+1", "\uff20A1", "-5+cmd|' /C calc'!A0", '=HYPERLINK("x","y")', "+1 555 0100 x"]
HARMLESS = ["-5", "-1,5", "+3%", "-$4", "-1 234,50 €", "-1e-05", " -5", "-", "+", "=", "@", "--"]
HARMLESS += ["", "a=b", "'=1", "(3)", "été", "-inf", "-1.2 p"]


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ","), ("o.tsv", "\t")])
@pytest.mark.parametrize("kind", ["csv", "string", "category"])
def test_text_that_would_run_gets_one_apostrophe(command, name, separator, kind):
    notes = LIVE + HARMLESS
    frame = pd.DataFrame({"=x": [n * n / -4 for n in range(len(notes))], "note": notes})
    if kind == "csv":
        save([list(frame), *frame.values])
    else:
        frame.astype({"note": kind}).to_parquet("t.csv")
    command.json("cluster", "t.csv", *KMEANS, "--ignore", "note", "--save", "m", "-o", name)
    command.json("predict", "m", name, "-o", f"again-{name}")
    for written in (name, f"again-{name}"):
        headings, *rows = rows_of(written, delimiter=separator)
        assert headings[:2] == ["'=x", "note"]
        assert [row[1] for row in rows] == [f"'{note}" for note in LIVE] + HARMLESS
        assert [float(row[0]) for row in rows] == frame["=x"].tolist()
    command.json("predict", "m", "t.csv", "-o", name, "--verbatim")
    assert [row[1] for row in rows_of(name, delimiter=separator)[1:]] == notes


def test_further_heading_rows_are_kept(tmp_path):
    columns = [pa.chunked_array([[1.5]]), pa.chunked_array([["x"]])]
    table = Table("t", ["Q1", "Q2"], columns, subheadings=[["Age?", "=Sex"], ["a", "b"]])
    for name in ("o.csv", "o.parquet"):
        write_pieces(tmp_path / name, [Piece(table, np.zeros(1, np.int32), np.ones(1))], 1)
    assert (tmp_path / "o.csv").read_text() == (
        "Q1,Q2,cluster,confidence\nAge?,'=Sex,,\na,b,,\n1.5,x,0,1\n"
    )
    kept = json.loads(parquet.read_schema(tmp_path / "o.parquet").metadata[b"covey.subheadings"])
    assert kept == {"Q1": ["Age?", "a"], "Q2": ["=Sex", "b"]}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "geojson", "xlsx", "npy"])
def test_pieces_give_the_file_that_the_whole_gives(tmp_path, rng, suffix):
    frame = pd.DataFrame({"x": rng.random(9), "note": [*"abcdefg", "=h", None]})
    rows = pa.Table.from_pandas(frame.set_axis(pd.RangeIndex(50, 32, -2, name="id")))
    labels, confidence, places = np.arange(9, dtype=np.int32), rng.random(9), rng.random((9, 2))
    confidence[5] = np.nan
    read = {"parquet": parquet.read_table, "xlsx": sheet_of}.get(suffix, Path.read_bytes)
    found = []
    for cuts in ([slice(0, 9)], [slice(0, 4), slice(4, 4), slice(4, 5), slice(5, 9)]):
        pieces = (
            Piece(
                of_arrow(rows[cut], "t", ReadOptions()), labels[cut], confidence[cut], places[cut]
            )
            for cut in cuts
        )
        write_pieces(path := tmp_path / f"o.{suffix}", pieces, 9)
        found.append(read(path))
    assert found[0] == found[1]


TEXT_COLUMNS = {
    "count": (["1", "-20", "", "3"], [1, -20, None, 3]),
    "price": (["1.10", "2.35", "3", "4.00"], [1.1, 2.35, 3, 4]),
    "printed": (
        ["2.0", "1e-05", "0.1234567890123456", "-1.5"],
        [2, 1e-5, 0.1234567890123456, -1.5],
    ),
    "both": (["1.1", "1.10", "1.2", "2.0"], None),
    "step": (["1.9", "1.10", "1.11", "1.12"], None),
    "version": (["1.10", "1.20", "2.10", "2.35"], None),
    "agent": (["007", "8", "9", "10"], None),
    "well": (["1e5", "2e3", "4", "5"], None),
    "card": (["1234567890123456", "1", "2", "3"], None),
    "pi": (["3.1415926535897932385", "1", "2", "3"], None),
}


@pytest.mark.parametrize("name", ["o.parquet", "o.geojson", "o.xlsx"])
def test_text_becomes_numbers_only_where_nothing_is_lost(command, name):
    texts = {heading: cells for heading, (cells, _) in TEXT_COLUMNS.items()}
    pd.DataFrame(texts).assign(lat=[1, 2, 8, 9], lon=0.5).to_csv("t.csv", index=False)
    command.json("cluster", "t.csv", *KMEANS, "--lat", "lat", "--lon", "lon", "-o", name)
    if name == "o.parquet":
        rows = parquet.read_table(name).to_pylist()
    elif name == "o.geojson":
        rows = [row["properties"] for row in json.loads(Path(name).read_text())["features"]]
    else:
        headings, *cells = sheet_of(name)
        rows = [{h: c or None for h, c in zip(headings, row, strict=True)} for row in cells]
    for heading, (cells, numbers) in TEXT_COLUMNS.items():
        assert [row[heading] for row in rows] == (numbers or cells)


def test_decimal_commas_become_numbers_and_thousands_points_no_decimals(command):
    Path("t.csv").write_text("x;n\n1,5;1.234\n1,75;2.345\n9,5;12.345\n")
    command.json("cluster", "t.csv", *KMEANS, "-o", "o.parquet")
    found = parquet.read_table("o.parquet").to_pydict()
    assert (found["x"], found["n"]) == ([1.5, 1.75, 9.5], ["1.234", "2.345", "12.345"])


def test_no_cell_of_a_workbook_is_a_formula(command):
    save(ROWS)
    command.json("cluster", "t.csv", *KMEANS, "-o", "o.xlsx")
    assert [row[:5] for row in sheet_of("o.xlsx")] == ROWS
    with zipfile.ZipFile("o.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


def test_a_workbook_keeps_its_types(command):
    day = datetime.date(2020, 3, 1)
    rows = [["x", "day", "code"], [1.5, day, "007"], ["n/a", day, True], [9, day, 12], [8, day, 1]]
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "d/m/yy"}) as workbook:
        sheet = workbook.add_worksheet()
        for line, cells in enumerate(rows):
            sheet.write_row(line, 0, cells)
    command.json("cluster", "t.xlsx", *KMEANS, "-o", "o.xlsx")
    assert [row[:3] for row in sheet_of("o.xlsx")] == rows


def test_parquet_keeps_codes_as_text(command):
    Path("t.csv").write_text("zip,x,n\n02134,1.5,1\n10001,,\n94110,9,7\n")
    command.json("cluster", "t.csv", *KMEANS, "-o", "o.parquet")
    frame = pd.read_parquet("o.parquet")
    assert (frame.zip[0], frame.x[0]) == ("02134", 1.5)
    assert frame.cluster.isna().tolist() == [False, True, False]


def test_a_european_file_opens_in_excel_again(command):
    Path("t.csv").write_bytes("größe;b\n1,5;2\n1,75;3\n9,5;8\n".encode("cp1252"))
    command.json("cluster", "t.csv", *KMEANS, "-o", "o.csv")
    assert (
        Path("o.csv")
        .read_bytes()
        .startswith("größe;b;cluster;confidence\n1,5;2;0;0,".encode("utf-8-sig"))
    )
