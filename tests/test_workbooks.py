"""A workbook's cells keep their type, from the reader through the fit to every output."""

import csv
import datetime
import gc
import io
import json
import tempfile
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from samples import run_python

import covey
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.read import read_source
from covey.inputs.tables.table import Table
from covey.options import ReadOptions
from covey.outputs.writers.piece import Piece
from covey.outputs.writers.workbook import write_workbook

KMEANS = ("-k", 2, "--method", "kmeans")
ROWS = [[1.5, 10.25], [1.75, 11.5], [8.5, 30.25], [9.25, 31.5]]
DAY, MOMENT = datetime.date(2020, 3, 1), datetime.datetime(2020, 3, 1, 12, 30, 5)


def piece_of(heading, cells):
    table = Table("t", [heading], [pa.chunked_array([cells])])
    return Piece(table, np.zeros(len(table), np.int32), np.ones(len(table)))


def save(rows, top=0, left=0, merged=(), hidden=()):
    """Writes t.xlsx as scripts do. A cell may be a pair of a value and its format."""
    book = openpyxl.Workbook()
    sheet = book.active
    for row, cells in enumerate(rows, top + 1):
        for column, cell in enumerate(cells, left + 1):
            value, shown = cell if isinstance(cell, tuple) else (cell, None)
            written = sheet.cell(row, column, value)
            written.number_format = shown or written.number_format
    for cells in merged:
        sheet.merge_cells(cells)
    for first, last in hidden:
        sheet.column_dimensions.group(first, last, hidden=True)
    book.save("t.xlsx")


def with_column(cells, heading="c"):
    return [["a", "b", heading], *([*row, cell] for row, cell in zip(ROWS, cells, strict=True))]


def numbers(place=2, name="t.xlsx", **hints):
    return read_numbers(read_source(name, ReadOptions(**hints)), [place])[place]


def write(command, output, *options, name="t.xlsx"):
    command.json("cluster", name, *KMEANS, *options, "-o", output)
    if output.endswith(".xlsx"):
        return openpyxl.load_workbook(output).active
    if output.endswith(".parquet"):
        return parquet.read_table(output)
    if output.endswith(".geojson"):
        return [f["properties"] for f in json.loads(Path(output).read_text())["features"]]
    return list(csv.reader(Path(output).read_text(encoding="utf-8-sig").splitlines()))


def repack(name, part, old, new):
    with zipfile.ZipFile(name) as archive:
        parts = {member: archive.read(member) for member in archive.namelist()}
    assert old in parts[part]
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in parts.items():
            archive.writestr(member, content.replace(old, new) if member == part else content)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_numeric_cell_is_never_parsed(decimal):
    prices = [1.459, "n/a", 1.519, "1,609", "#DIV/0!"]
    save([["price", "litres"], *([price, "32,5"] for price in prices)])
    found = numbers(0, decimal=decimal).values
    assert found == pytest.approx([1.459, float("nan"), 1.519, 1.609, float("nan")], nan_ok=True)
    assert numbers(1, decimal=decimal).values.tolist() == [32.5] * 5


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        ([1500, 2300, "1.234", 1800], [1500, 2300, 1234, 1800], ""),
        ([1.5, 2.3, "1,234", 1.8], [1.5, 2.3, 1.234, 1.8], ""),
        ([(0.07, "0%"), (7.5, "0.0\\%"), (8, '0.0"%"'), "9%"], [7, 7.5, 8, 9], "%"),
        ([(0.07, "0.00%;[Red]-0.00%"), (0.5, "0.0% "), 0.25, 0], [7, 50, 25, 0], "%"),
        ([(1, "[$€-407]0"), (2, '0.00 "€"'), 3, "4 €"], [1, 2, 3, 4], "€"),
        ([(x, '"$"#,##0_);("$"#,##0)') for x in range(4)], [0, 1, 2, 3], "$"),
        ([(x, "_-* #,##0.00\\ _€_-") for x in range(4)], [0, 1, 2, 3], ""),
    ],
)
def test_each_cell_is_read_by_its_own_format(cells, values, unit):
    save(with_column(cells))
    assert (numbers().values.tolist(), numbers().unit) == (values, unit)


@pytest.mark.parametrize("odd", [(3, "[$€-407]0"), (3, "[$CHF] 0"), (0.5, "0%")])
def test_two_currencies_are_refused(command, odd):
    save(with_column([(1, "$0"), "$2", odd, (4, "$0")]))
    assert "line 4, column 'c'" in (error := command.error("cluster", "t.xlsx"))
    assert "one unit" in error


def test_predict_knows_a_currency_by_its_format():
    save(with_column([(x + 0.5, "$0") for x in range(4)]))
    result = covey.cluster("t.xlsx", k=2, method="kmeans")
    save(with_column([(x + 0.5, "0 €") for x in range(4)]))
    with pytest.raises(ValueError, match="is in €"):
        result.predict("t.xlsx")


@pytest.mark.parametrize(
    ("cell", "text", "typed"),
    [
        ("1.10", "1.10", "1.10"),
        ("007", "007", "007"),
        ("12", "12", "12"),
        (12, "12", 12),
        (1.459, "1.459", 1.459),
        (True, "TRUE", True),
        ("#N/A", "#N/A", "#N/A"),
        ((2134, "00000"), "02134", "02134"),
        ((12345678, "000\\-00\\-0000"), "012-34-5678", "012-34-5678"),
        ((7, '"ID-"000'), "ID-007", "ID-007"),
        ((0.125, "0.0%"), "12.5%", 0.125),
        ((12.5, "0.0\\%"), "12.5%", 12.5),
        ((DAY, "d/m/yy"), "2020-03-01", DAY),
        ((MOMENT, "d/m/yy h:mm"), "2020-03-01 12:30:05", MOMENT),
        ((datetime.time(8, 15), "h:mm"), "08:15:00", datetime.time(8, 15)),
        ((datetime.timedelta(hours=1500), "[h]:mm"), "1500:00:00", datetime.timedelta(hours=1500)),
        ((datetime.date(1850, 1, 1), "yyyy-mm-dd"), "-18260", -18260),
    ],
)
def test_a_cell_keeps_its_type_in_every_output(command, cell, text, typed):
    save(with_column([cell, None, cell, cell]))
    assert write(command, "o.csv")[1][2] == text
    found = write(command, "o.parquet")["c"].to_pylist()
    assert (found, type(found[0])) == ([typed, None, typed, typed], type(typed))
    before, after = openpyxl.load_workbook("t.xlsx").active["C2"], write(command, "o.xlsx")["C2"]
    for what in ("value", "data_type", "number_format"):
        assert getattr(after, what) == getattr(before, what)


def test_a_mixed_column_loses_no_cell(command):
    cells = [1.459, "#DIV/0!", "1.10", (3, "0.00")]
    save(with_column(cells))
    assert write(command, "o.parquet")["c"].to_pylist() == ["1.459", "#DIV/0!", "1.10", "3"]
    features = write(command, "o.geojson", "--lat", "a", "--lon", "b")
    assert [feature["c"] for feature in features] == [1.459, "#DIV/0!", "1.10", 3]
    written = write(command, "o.xlsx")["C"][1:]
    assert [cell.data_type for cell in written] == ["n", "e", "s", "n"]
    assert [cell.number_format for cell in written] == ["General"] * 3 + ["0.00"]


def test_dates_with_and_without_times_are_timestamps(command):
    save(with_column([DAY, MOMENT, None, DAY]))
    midnight = datetime.datetime(2020, 3, 1)
    assert write(command, "o.parquet")["c"].to_pylist() == [midnight, MOMENT, None, midnight]


@pytest.mark.parametrize(
    ("formula", "moved"),
    [
        ("=B5+C5", "=A2+B2"),
        ("=$B5/SUM(B$5:$B$8)", "=$A2/SUM(A$2:$A$5)"),
        ("=SUM(B5:B900)+MAX(B:B)", "=SUM(A2:A5)+MAX(A:A)"),
        ("=B5*$C$2", "=A2*(0.2)"),
        ('=IF(Sheet!B5>1E5,"B5 ""C5""",LOG10(C5))&TRUE', '=IF(A2>1E5,"B5 ""C5""",LOG10(B2))&TRUE'),
        ("=B5+E5", "=A2+A6"),
        ("=Rates!B5", None),
        ("=B5*rate", None),
        ("=SUM(C2:C8)", None),
        ("=ROW()-4", None),
    ],
)
def test_a_formula_with_no_result_follows_its_cells(command, formula, moved):
    save([["Rate:", 0.2], [], *with_column([formula] * 4)], top=1, left=1)
    cell = write(command, "o.xlsx")["C2"]
    assert (cell.value, cell.data_type) == ((moved, "f") if moved else (formula, "s"))
    assert write(command, "o.parquet")["c"][0].as_py() == (moved or formula)


def test_formulas_with_no_result_are_explained(command):
    save(with_column([f"=A{row}+B{row}" for row in range(2, 6)]))
    assert write(command, "o.csv")[1][2].endswith("=A2+B2")
    assert "no stored result" in covey.cluster("t.xlsx", k=2, method="kmeans").summary()
    assert "line 2, column 'c': the formula" in command.error("cluster", "t.xlsx", "--columns", "c")
    assert "no stored result" in command.error("cluster", "t.xlsx", "--ignore", "a,b")


def test_a_shared_formula_is_spelt_out(command):
    save(with_column(["=A2+$B$2", "=0", 1, 2]))
    sheet, shared = "xl/worksheets/sheet1.xml", b'<f t="shared" si="0"'
    repack("t.xlsx", sheet, b"<f>A2", shared + b' ref="C2:C3">A2')
    repack("t.xlsx", sheet, b"<f>0</f>", shared + b"/>")
    assert [cell.value for cell in write(command, "o.xlsx")["C"][1:3]] == ["=A2+$B$2", "=A3+$B$2"]


def test_a_placeholder_of_zero_is_no_result(command):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b", "placeholder", "computed"])
        for row, cells in enumerate(ROWS, 1):
            sheet.write_row(row, 0, [*cells, f"=A{row + 1}"])
            sheet.write_formula(row, 3, "=ROW()-2", None, row - 1)
    sheet = write(command, "o.xlsx")
    assert (sheet["C2"].value, sheet["D2"].value) == ("=A2", 0)


def test_hidden_columns_stay_hidden(command):
    rows = [[n % 2 * 9 + n / 50, 7000.5 + n, "Secretville" if n % 2 else "Else"] for n in range(40)]
    save([["a", "pay", "town"], *rows], left=1, hidden=[("C", "D")])
    result = covey.cluster("t.xlsx", k=2, method="kmeans")
    assert result.columns == ["a"]
    assert "hidden in the workbook: 'pay', 'town'" in result.summary()
    result.report("r.html")
    result.save("m.covey")
    assert "Secretville" not in Path("r.html").read_text()
    assert b"Secretville" not in zipfile.Path("m.covey", "model.json").read_bytes()

    sheet = write(command, "o.xlsx")
    assert sheet["B2"].value == 7000.5
    assert read_source("o.xlsx", ReadOptions()).hidden_positions(()) == [1, 2]
    asked = covey.cluster("t.xlsx", k=2, method="kmeans", columns=["pay"])
    assert asked.columns == ["pay"]
    assert "hidden in the workbook: 'town'" in asked.summary()


def test_a_hidden_sheet_is_passed_over():
    with xlsxwriter.Workbook("t.xlsx") as book:
        shown, hidden = book.add_worksheet(), book.add_worksheet()
        shown.write_column(0, 0, ["x", 1.5, 2.5])
        hidden.write_column(0, 0, ["y", 3.5, 4.5])
        hidden.hide()
    assert numbers(0).values.tolist() == [1.5, 2.5]
    assert numbers(0, sheet=2).values.tolist() == [3.5, 4.5]


def test_merged_cells_take_their_value(command):
    rows = with_column([5.5, None, 7.5, None])
    save([["Our branches"], *rows], merged=["A1:C1", "C3:C4", "C5:C6"])
    assert numbers().values.tolist() == [5.5, 5.5, 7.5, 7.5]
    assert [row[2] for row in write(command, "o.csv")] == ["c", "5.5", "5.5", "7.5", "7.5"]


def test_merging_for_looks_repeats_no_row_or_column(command):
    rows = [["a", None, "b"], [1.5, None, 2.5], [], [3.5, None, 9.5], [4.5, None, 1.5]]
    save(rows, merged=["A1:B1", "A2:B3", "C2:C3", "A4:B4", "A5:B5"])
    found = command.json("cluster", "t.xlsx", *KMEANS)
    assert (found["columns"], found["rows"]) == (["a", "b"], 3)


@pytest.mark.parametrize(
    "parts", [["Q1", "Q2", "Q1", "Q2"], ["spring", "summer", "fall", "winter"]]
)
def test_merged_headings_name_their_columns(command, parts):
    headings = [["shop", "Sales", None, "Cost", None], [None, *parts]]
    rows = [[f"s{at}", *row, *row] for at, row in enumerate(ROWS)]
    save([["Our shops"], *headings, *rows], merged=["A1:E1", "A2:A3", "B2:C2", "D2:E2"])
    names = command.json("cluster", "t.xlsx", *KMEANS)["columns"]
    assert names[1:3] == [f"Sales - {parts[1]}", f"Cost - {parts[2]}"]
    first, second, third, *_ = write(command, "o.xlsx").values
    assert first == ("shop", "Sales", "Sales", "Cost", "Cost", "cluster", "confidence")
    assert (second[:5], third[0]) == (("shop", *parts), "s0")


def save_ods(rows, columns=""):
    names = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in names)
    body = "".join(row if "table-row" in row else ods_row(row) for row in rows)
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{columns}{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def ods_row(cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'


def ods_cell(kind, value, shown="", more=""):
    key = "time-value" if kind == "time" else "string-value" if kind == "string" else "value"
    return (
        f'<table:table-cell office:value-type="{kind}" office:{key}="{value}" {more}>'
        f"<text:p>{shown}</text:p></table:table-cell>"
    )


def test_an_ods_file_has_its_formats_too(command):
    headings = ["price", "share", "zip", "pay", "time", "twice", "region"]
    rows = [
        ods_cell("currency", a, f"{a} €", 'office:currency="EUR"')
        + ods_cell("percentage", b / 100)
        + ods_cell("float", 2134, "02134")
        + ods_cell("float", a * b)
        + ods_cell("time", "PT36H10M00S")
        + f'<table:table-cell table:formula="of:=[.A{row}]*2"/>'
        + (ods_cell("string", "N", more='table:number-rows-spanned="4"') if row == 2 else "")
        for row, (a, b) in enumerate(ROWS, 2)
    ]
    save_ods(
        ["".join(ods_cell("string", heading) for heading in headings), *rows],
        '<table:table-column table:number-columns-repeated="3"/>'
        '<table:table-column table:visibility="collapse"/>',
    )
    assert command.json("cluster", "t.ods", *KMEANS)["columns"] == ["price", "share"]
    assert numbers(0, "t.ods").unit == "€"
    last = write(command, "o.csv", name="t.ods")[-1]
    assert last[:5] + last[6:7] == ["9.25", "31.5%", "02134", "291.375", "36:10:00", "N"]
    assert write(command, "o.xlsx", name="t.ods")["F5"].value == "=A5*2"


@pytest.mark.parametrize("far", ["XFD1048576", "Z1048576"])
def test_a_far_away_cell_is_named(command, far):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 1, 2])
        sheet.write(far, 1)
    assert f"A1:{far}" in command.error("cluster", "t.xlsx")


def test_declared_sizes_are_not_believed():
    save(with_column([1, 2, 3, 4]), merged=["F1:G2"])
    repack("t.xlsx", "xl/worksheets/sheet1.xml", b'G2"', b'XFD1048576"')
    assert numbers().values.tolist() == [1, 2, 3, 4]


def test_a_file_that_swells_is_refused(command):
    save(with_column([1, 2, 3, 4]))
    repack("t.xlsx", "xl/worksheets/sheet1.xml", b"<sheetData>", b"<sheetData>" + b" " * 2**26)
    assert "unpacks to" in command.error("cluster", "t.xlsx")
    save_ods([ods_row(ods_cell("float", 1, more='table:number-columns-repeated="90"'), 10**6)])
    assert "limit" in command.error("cluster", "t.ods")


@pytest.mark.parametrize(
    ("old", "new"), [(b"</sheetData>", b""), (b'r="A2"', b'r="A"'), (b'r="A2"', b'r="A9999999999"')]
)
def test_damage_is_one_line(command, old, new):
    save(with_column([1, 2, 3, 4]))
    repack("t.xlsx", "xl/worksheets/sheet1.xml", old, new)
    assert "t.xlsx is not a workbook that can be read" in command.error("cluster", "t.xlsx")


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pa.array([0.1 + 0.2]), 0.1 + 0.2),
        (pa.array([0.1], pa.float32()), 0.1),
        (pa.array([2**60]), str(2**60)),
        (pa.array([Decimal("1.25")]), 1.25),
        (pa.array([Decimal("0.12345678901234567890")]), "0.12345678901234567890"),
        (pa.array([datetime.date(1850, 1, 1)]), "1850-01-01"),
        (pa.array([MOMENT]), MOMENT),
        (pa.array([datetime.timedelta(seconds=90)]), datetime.timedelta(seconds=90)),
        (pa.array([7]).dictionary_encode(), 7),
        *((pa.array([text]), text) for text in ("=1+1", "{=1}", "#N/A", "<r>x</r>", " a ")),
    ],
)
def test_a_typed_column_is_written_whole(column, value):
    write_workbook(file := io.BytesIO(), [piece_of("=x", column)], 1)
    heading, cell = openpyxl.load_workbook(file).active["A"]
    assert (heading.data_type, cell.value) == ("s", value)
    assert cell.data_type not in ("f", "e")


@pytest.mark.parametrize(
    ("owner", "step"),
    [(xlsxwriter.worksheet.Worksheet, "write_number"), (zipfile.ZipFile, "write")],
)
def test_an_interrupted_write_leaves_nothing(tmp_path, monkeypatch, owner, step):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(owner, step, interrupt)
    file = io.BytesIO()
    with pytest.raises(KeyboardInterrupt):
        write_workbook(file, [piece_of("x", [1.5])], 1)
    gc.collect()  # whatever was left open would warn now
    assert (file.getvalue(), list(tmp_path.iterdir())) == (b"", [])


FULL_DISK = """
import errno, gc, io, os, resource, sys, tempfile, warnings
import numpy as np
from covey.inputs.tables.table import Table
from covey.outputs.writers.piece import Piece
from covey.outputs.writers.workbook import write_workbook

warnings.simplefilter("error")
tempfile.tempdir, sys.stderr = os.getcwd(), sys.stdout
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for rows in (2, 60, 2000):
    try:
        piece = Piece(Table("t", [], []), np.arange(rows), np.ones(rows))
        write_workbook(io.BytesIO(), [piece], rows)
    except OSError as error:
        print(errno.errorcode[error.errno], os.listdir())
    gc.collect()
"""


def test_a_failed_write_is_one_plain_error():
    assert run_python(FULL_DISK).splitlines() == ["EFBIG []"] * 3
