"""Reading tables as people save them."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, dataset_of

import covey
from covey.inputs.tables.cells import number
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.split import split
from covey.inputs.tables.table import Table
from covey.options import ReadOptions

CLEAN = "größe,price,kind\n1.5,1200,a\n2.25,980,b\n-3,15000,c\n"
VALUES = [[1.5, 1200], [2.25, 980], [-3, 15000]]


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", ignore=(), **hints):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_as))
        return dataset_of(tmp_path / "t.csv", ignore=ignore, scale="none", **hints)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n,,,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Year,2026\n" + CLEAN.replace("\n", ",,,\n") + "\nRows,3\n",
        CLEAN + "0.75,17180,Total\n",
        CLEAN.replace("kind\n", "kind\ncm,EUR,-\n"),
        "Survey of 2026\n\n" + CLEAN + "\nSource: us\n",
        "größe;price;kind\n1,5;1.200 €;a\n2,25;980 €;b\n-3;15.000 €;c\n",
        'größe,price,kind\n1.5,"$1,200",a\n2.25,$980,b\n(3),"$15,000",c\n',
    ],
)
def test_the_same_table_saved_another_way(read, text):
    dataset = read(text)
    assert dataset.values.tolist() == VALUES
    assert dataset.preprocessor.names == ["größe", "price"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    assert read(CLEAN, encoding).preprocessor.names == ["größe", "price"]


def test_another_code_page_must_be_named(read):
    text = CLEAN.replace("größe", "размер")
    with pytest.raises(ValueError, match="`encoding`"):
        read(text, "cp1251")
    assert read(text, "cp1251", encoding="cp1251").preprocessor.names[0] == "размер"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("Title\n1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("x\n1,5\n2,25\n", [[1.5], [2.25]]),
        ("x\n1\n2\n", [[1], [2]]),
        ("land,2019,2020\nA,5,6\nB,7,8\n", [[5, 6], [7, 8]]),
        ("0,1\n0.5,0.25\n1.5,2.0\n", [[0.5, 0.25], [1.5, 2]]),
        (",x\n0,5.5\n1,7\n2,9\n", [[5.5], [7], [9]]),
        ("0,1,2\n150,120,133\n101,170,190\n", [[150, 120, 133], [101, 170, 190]]),
        ("land,1990,2020\nA,5,6\nB,7,8\n", [[5, 6], [7, 8]]),
        ("land,2022,2021\nA,5,6\nB,7,8\n", [[5, 6], [7, 8]]),
        ("n,25%,50%,75%\nA,5,6,9\nB,7,8,1\n", [[5, 6, 9], [7, 8, 1]]),
        ("1950,2000\n1800,1700\n2100,2200\n", [[1950, 2000], [1800, 1700], [2100, 2200]]),
        ("tags,x,y\n3;7,1.5,2.5\n4;9,3.5,4.5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("x,\ty\n1.5,\t2.5\n3.5,\t4.5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("a\tb\n1.234\t1\n2.500\t2\n980\t3\n", [[1234, 1], [2500, 2], [980, 3]]),
        (",x\n0,5.5\n100,7\n205,9\n", [[5.5], [7], [9]]),
        ("brand,x\nA,5\nB,7\nTotal,3\n", [[5], [7], [3]]),
        ("n,a,b\nx,1,2\ny,3,4\nz,2,2\nSumme,6,8\n", [[1, 2], [3, 4], [2, 2]]),
        ("a,b\n1,2\n3,4\n2,2\n6,8\n", [[1, 2], [3, 4], [2, 2]]),
        ("a,b\n-$1,5 %\n$ 2,7%\n", [[-1, 5], [2, 7]]),
        ("a;b\n1 200,5;CHF 3\n2\xa0000;CHF 4\n", [[1200.5, 3], [2000, 4]]),
        ("zip,x\n02134,1\n10001,2\n", [[1], [2]]),
    ],
)
def test_headers_and_columns(read, text, values):
    assert read(text).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows under it"),
        ("a,b\n1,2\n", "only one row"),
        ("a,b\nann,hello\nbob,world\n", "no numbers or categories"),
        ("a\0\0\0\1b", "not a table"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a,b,c\n1,2,3\n3,4\n6,7,8\n", "line 3 has 2 cells"),
        ("a,b,c\n1,2,3\n6,7,8\n3,4", "line 4 has 2 cells"),
        ("a,b\nabout 1,2\n3,4\n6,7\n", "line 2, column 'a': 'about 1' is not a number"),
        ("a,b\n1,2\n3,inf\n6,7\n", "line 3, column 'b'"),
        ("a;b\n1.234;2\n3.456;4\n", "may be 1.234 or 1234"),
        ('a,b\n1,"2\n3,4\n', "quotation mark"),
        ('a,b\n1,x\n3,"y', "quotation mark"),
        ("a,b\n$1,2\n€3,4\n", "line 3, column 'a'.* one unit"),
        ("a,b\n5%,2\n0.07,4\n", "line 3, column 'a'.* one unit"),
        ("n,x,y\na,<0.1,<0.1\nb,3,4\nc,5,6\n", "line 2, column 'x': '<0.1' is not"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("missing", ["", "NA", "n/a", " NULL ", "?", "-", "#N/A", "nan", "Unknown"])
@pytest.mark.parametrize("row", [0, 1, 2])
def test_a_row_of_missing_values_is_kept_wherever_it_is(read, missing, row):
    rows = ["bob,3,4", "cat,5,6"]
    rows.insert(row, f"ann,{missing},{missing}")
    assert read("\n".join(["name,x,y", *rows])).usable.tolist() == [at != row for at in range(3)]


def test_options_settle_doubt(read):
    features = read("a;b\n1.234;2\n3.456;4\n", ignore=["B"], decimal=",")
    assert features.values.tolist() == [[1234], [3456]]
    assert read("7,3\n1,2\n4,9\n", header=True).preprocessor.names == ["7", "3"]
    assert len(read("0,1,2\n7,3,9\n", header=False).values) == 2
    assert read("My data\n10,2\n30,4\n", separator=",", header=False).values.shape == (2, 2)
    assert read("# x y\n1 2\n3 4\n").preprocessor.names == ["x", "y"]
    assert read("a,b\n1,2\nx,4\n5,9\n", missing=["X"]).incomplete_rows.tolist() == [1]
    with pytest.raises(ValueError, match="no column 'c'"):
        read(CLEAN, ignore=["c"])


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_survive_either_spelling(value):
    assert number(repr(value), ".") == number(repr(value).replace(".", ","), ",") == value
    grouped = f"{value:,.2f}"
    swapped = grouped.translate(str.maketrans(",.", ".,"))
    assert number(grouped, ".") == number(swapped, ",") == float(f"{value:.2f}")


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=8),
    st.sampled_from(["{:.2f}", "${:,.2f}", "{:,.1f} €", "{:.3e}", "{:.1f}%", " {:+.2f} "]),
    st.sampled_from(".,"),
)
def test_a_column_reads_as_its_cells_do(values, spelling, mark):
    swap = str.maketrans(",.", ".," if mark == "," else ",.")
    cells = [spelling.format(value).translate(swap) for value in values]
    table = Table("t", ["x"], [pa.chunked_array([cells])], ReadOptions(decimal=mark))
    assert read_numbers(table, [0])[0].values.tolist() == [number(c, mark) for c in cells]


@given(
    st.lists(st.lists(st.text('ab,"\n1', max_size=3), min_size=1, max_size=3), min_size=1),
    st.sampled_from(["\n", "\r\n"]),
)
def test_splitting_agrees_with_the_csv_module(rows, ending):
    csv.writer(text := io.StringIO(), lineterminator=ending).writerows(rows)
    found = [cells for _, cells in split(text.getvalue(), ",").rows(slice(None))]
    assert found == [cells for cells in rows if "".join(cells).strip()]


def _as_workbook(frame, path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = workbook.add_worksheet("Data")
        sheet.write(0, 1, "Our customers")
        for line, cells in enumerate([frame.columns, *frame.itertuples(index=False)], 2):
            sheet.write_row(line, 1, [None if cell != cell else cell for cell in cells])


def _decorated(frame):
    return frame.assign(
        spend=frame.spend.map("${:,.2f}".format),
        returned=frame.returned.map("{}%".format, "ignore"),
    )


WAYS = {
    "t.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "de.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", na_rep="k.A.", index=False, encoding="cp1252"
    ),
    "signs.csv": lambda frame, path: _decorated(frame).to_csv(path, quoting=csv.QUOTE_ALL),
    "bare.csv": lambda frame, path: frame.to_csv(path, header=False, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.npy": lambda frame, path: np.save(path, frame.select_dtypes("number").to_numpy()),
    "t.xlsx": _as_workbook,
}


@pytest.fixture(scope="module")
def clean():
    frame = customers(np.random.default_rng(0))
    frame.loc[::17, "returned"] = np.nan
    return frame, covey.cluster(frame).labels


@pytest.mark.parametrize("name", WAYS)
def test_every_way_to_save_a_table_gives_the_same_labels(clean, tmp_path, name):
    frame, labels = clean
    WAYS[name](frame, tmp_path / name)
    result = covey.cluster(tmp_path / name, sheet="data" if name == "t.xlsx" else None)
    assert [c.kind for c in result.treatments if c.is_used].count("number") == 3
    np.testing.assert_array_equal(result.labels, labels)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda f: pl.from_pandas(f).lazy(),
        pd.DataFrame.convert_dtypes,
    ],
)
def test_every_kind_of_frame_gives_the_same_labels(clean, convert):
    np.testing.assert_array_equal(covey.cluster(convert(clean[0])).labels, clean[1])


def test_standard_input(clean, tmp_path):
    command = [sys.executable, "-m", "covey", "cluster", "-", "-o", tmp_path / "labels.npy"]
    subprocess.run(command, input=clean[0].to_csv().encode(), check=True, capture_output=True)
    np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), clean[1])


def test_files_that_cannot_be_read(clean, tmp_path):
    _as_workbook(clean[0], tmp_path / "t.xlsx")
    np.save(tmp_path / "b.npy", np.array([{}]))
    (tmp_path / "c.parquet").write_bytes(b"PAR1 and no more")
    (tmp_path / "d.xlsx").write_bytes(b"PK\3\4 and no more")
    for name, message in {
        "t.xlsx": "'Notes', 'Data'; say which with `sheet`",
        "b.npy": r"not rows of numbers",
        "c.parquet": "damaged Parquet",
        "d.xlsx": "not a workbook",
    }.items():
        with pytest.raises(ValueError, match=message):
            covey.cluster(tmp_path / name)


BASE = [(f"n{i}", 10 * (i % 3) + i / 100, 5 * (i % 3) + i % 7 / 10) for i in range(60)]


def base_file(folder, at=None, extra=None, separator=","):
    rows = [("name", "x", "y"), *BASE]
    if extra:
        rows.insert(at, extra)
    (folder / "a.csv").write_text("\n".join(separator.join(map(str, row)) for row in rows))
    return folder / "a.csv"


@pytest.mark.parametrize(
    "row", [("Count Basie", 21, 9), ("Total Wine", 21, 9), ("Mary Ann van Dyke", "", "")]
)
def test_a_last_row_with_an_odd_name_is_data(tmp_path, row):
    assert len(covey.cluster(base_file(tmp_path, 99, row), k=3).labels) == 61


@pytest.mark.parametrize(("at", "summed"), [(1, BASE), (31, BASE[:30])])
def test_totals_amid_the_rows_take_no_cluster(tmp_path, at, summed):
    total = ("East Total", *np.sum([row[1:] for row in summed], axis=0))
    result = covey.cluster(base_file(tmp_path, at, total), k=3, method="kmeans")
    assert (result.sizes.tolist(), result.labels[at - 1]) == ([20, 20, 20], -1)


def test_a_first_row_of_words_is_not_the_header(tmp_path):
    path = base_file(tmp_path, 1, ("Al", "refused", "refused"))
    with pytest.raises(ValueError, match="line 2, column 'x'"):
        covey.cluster(path)
    result = covey.cluster(path, missing="refused")
    assert result.columns == ["x", "y"]
    assert result.predict(path).tolist() == result.labels.tolist()


def test_quotation_marks_inside_a_cell_are_not_lost(command, tmp_path):
    command.json("cluster", base_file(tmp_path, 5, ('"Big" Al', 1, 1), "\t"), "-o", "b.csv")
    assert pd.read_csv("b.csv", sep="\t")["name"][4] == '"Big" Al'
    assert "quotation" in command.error("cluster", base_file(tmp_path, 5, ('"Big" Al', 1, 1)))


def test_a_workbook_is_read_as_it_is_shown(command):
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(2, 1, ["branch", "x", "rate"])
        for place, style in enumerate(["00000", "General", "0%"]):
            cells = [(2134 + 37 * i, x, 0.09 + i / 100)[place] for i, (_, x, _) in enumerate(BASE)]
            sheet.write_column(3, place + 1, cells, workbook.add_format({"num_format": style}))
    assert command.json("cluster", "a.xlsx", "-o", "b.xlsx")["columns"] == ["x", "rate"]
    command.json("cluster", "b.xlsx", "-o", "c.csv")
    assert Path("c.csv").read_text().splitlines()[1].startswith("02134,0,9%,")


def test_predict_knows_sentinels_and_currencies():
    frame = pd.DataFrame([(f"${x + 5:.2f}", y) for _, x, y in BASE], columns=["x", "y"])
    result = covey.cluster(frame, k=3, method="kmeans")
    assert result.predict(frame.assign(y=-999), force=True).tolist() == result.labels.tolist()
    with pytest.raises(ValueError, match="is in €"):
        result.predict(frame.assign(x=frame["x"].str.replace("$", "€")))
