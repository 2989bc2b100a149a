"""Parquet's and data frames' columns keep their type, or get a faithful text."""

import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import covey
from covey.inputs.tables.arrow import of_arrow
from covey.inputs.tables.as_text import as_text
from covey.inputs.tables.read import read_source
from covey.options import ReadOptions

KMEANS = ("-k", 2, "--method", "kmeans")
PLACES = ("--lat", "lat", "--lon", "lon")
SPARK = b"org.apache.spark.sql.parquet.row.metadata"
ID = uuid.UUID(bytes=b"sixteen letters.")
NOON = datetime.datetime(2020, 3, 1, 12)
SPAN = datetime.timedelta(hours=26, seconds=90.5)
AS_TEXT = object()

# A cell and its type, and the cell in CSV, GeoJSON and a workbook.
CELLS = {
    "span": (SPAN, pa.duration("ms"), "26:01:30.5", AS_TEXT, SPAN),
    "early": (-90, pa.duration("s"), "-00:01:30", AS_TEXT, datetime.timedelta(seconds=-90)),
    "brief": (1, pa.duration("ns"), "00:00:00.000000001", AS_TEXT, AS_TEXT),
    "uuid": (ID.bytes, pa.uuid(), str(ID), AS_TEXT, AS_TEXT),
    "price": (Decimal("1.10"), pa.decimal128(9, 2), "1.10", AS_TEXT, 1.1),
    "tiny": (Decimal("1e-9"), pa.decimal128(38, 10), "0.0000000010", AS_TEXT, 1e-9),
    "fine": (Decimal(f"0.{'3' * 20}"), pa.decimal128(38, 20), f"0.{'3' * 20}", AS_TEXT, AS_TEXT),
    "bytes": (b"\0\xff", pa.binary(), "0x00ff", AS_TEXT, AS_TEXT),
    "hive": ("é".encode(), pa.binary(), "é", AS_TEXT, AS_TEXT),
    "day": (NOON.date(), pa.date32(), "2020-03-01", AS_TEXT, NOON.replace(hour=0)),
    "noon": (NOON, pa.timestamp("ms"), "2020-03-01 12:00:00.000", AS_TEXT, NOON),
    "nano": (1, pa.timestamp("ns"), "1970-01-01 00:00:00.000000001", AS_TEXT, AS_TEXT),
    "zoned": (0, pa.timestamp("ms", "+05:30"), "1970-01-01 05:30:00.000+0530", AS_TEXT, AS_TEXT),
    "far": (3_000_000, pa.date32(), "10183-09-21", AS_TEXT, AS_TEXT),
    "large": (2**64 - 1, pa.uint64(), str(2**64 - 1), 2**64 - 1, AS_TEXT),
    "narrow": (1.1, pa.float32(), "1.1", 1.1, 1.1),
    "level": ("007", pa.dictionary(pa.int32(), pa.string()), "007", AS_TEXT, AS_TEXT),
    "view": ("a", pa.string_view(), "a", AS_TEXT, AS_TEXT),
    "list": (["a", None], pa.list_(pa.string()), '["a", null]', ["a", None], AS_TEXT),
    "map": ([(1, 2)], pa.map_(pa.int8(), pa.int8()), '{"1": 2}', {"1": 2}, AS_TEXT),
    "record": (
        {"t": [90]},
        pa.struct({"t": pa.list_(pa.duration("s"))}),
        '{"t": ["00:01:30"]}',
        {"t": ["00:01:30"]},
        AS_TEXT,
    ),
}


def places(count=4):
    lon = np.linspace(0.5, 1, count)
    return pd.DataFrame({"lat": np.arange(count) % 2 * 8 + lon, "lon": lon})


def text_frame(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def test_every_type_reaches_every_format(command):
    columns = {name: pa.array([None, c, c, None], kind) for name, (c, kind, *_) in CELLS.items()}
    parquet.write_table(pa.table(places().to_dict("list") | columns), "t.parquet", 3)
    for suffix in ("csv", "geojson", "xlsx", "parquet"):
        command.json("cluster", "t.parquet", *KMEANS, *PLACES, "-o", f"o.{suffix}")
    written = parquet.read_table("o.parquet").drop_columns(["cluster", "confidence"])
    assert written.equals(parquet.read_table("t.parquet"))
    texts, features = text_frame("o.csv"), json.loads(Path("o.geojson").read_text())["features"]
    sheet = {name: cells for name, *cells in openpyxl.load_workbook("o.xlsx").active.columns}
    sheet = {name.value: [cell.value for cell in cells] for name, cells in sheet.items()}
    for name, (_, _, text, *others) in CELLS.items():
        in_json, in_sheet = (text if cell is AS_TEXT else cell for cell in others)
        assert texts[name].tolist() == ["", text, text, ""]
        assert [row["properties"][name] for row in features] == [None, in_json, in_json, None]
        assert sheet[name] == [None, in_sheet, in_sheet, None]


@given(ticks=st.integers(-(2**62), 2**62))
def test_pandas_reads_a_duration_back(ticks):
    text = as_text(pa.chunked_array([[ticks]], pa.duration("ns")))[0].as_py()
    assert pd.Timedelta(text).value == ticks


def unregistered(table):
    """As Arrow reads pandas' types in a process where pandas has not registered them."""
    kind = table.field(0).type
    settings = {"name": kind.extension_name, "metadata": kind.__arrow_ext_serialize__()}
    metadata = {f"ARROW:extension:{key}": value for key, value in settings.items()}
    schema = pa.schema([pa.field("x", kind.storage_type, metadata=metadata)])
    return pa.table([table[0].chunk(0).storage], schema=schema)


@pytest.mark.parametrize(
    "values",
    [
        *(
            pd.period_range("1969-12-30", periods=4, freq=frequency)
            for frequency in ("Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min")
        ),
        pd.interval_range(0.5, 4.5),
        pd.interval_range(0.5, 4.5, closed="left"),
    ],
    ids=lambda values: str(values.dtype),
)
def test_periods_and_intervals_read_as_pandas_prints_them(values):
    table = pa.Table.from_pandas(pd.DataFrame({"x": values.insert(4, None)}))
    for given_table in (table, unregistered(table)):
        found = as_text(of_arrow(given_table, "t", ReadOptions()).columns[0]).to_pylist()
        assert found == [*map(str, values), None]


FRAMES = {
    "range": lambda frame: frame.set_axis(pd.RangeIndex(1001, 1009, 2, name="id")),
    "offset": lambda frame: frame.set_axis(pd.RangeIndex(5, 9)),
    "named": lambda frame: frame.set_axis(pd.Index([*"dcba"], name="id")),
    "shuffled": lambda frame: frame.set_axis([7, 1, 2, 5]),
    "multi": lambda frame: frame.set_axis(
        pd.MultiIndex.from_product([[*"ab"], [3, 1]], names=[*"ij"])
    ),
    "types": lambda frame: frame.assign(
        month=pd.period_range("2020-01", periods=4, freq="M"),
        band=pd.interval_range(0, 4),
        size=pd.Categorical([*"sllm"], [*"sml"], ordered=True),
        count=pd.array([1, None, 2**60 + 1, 4], "Int64"),
    ),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_pandas_reads_its_frame_back(command, kind):
    frame = FRAMES[kind](places())
    frame.attrs = {"units": "degrees"}
    frame.to_parquet("t.parquet")
    for name in ("o.parquet", "o.csv"):
        command.json("cluster", "t.parquet", *KMEANS, *PLACES, "-o", name)
    written, texts = pd.read_parquet("o.parquet"), text_frame("o.csv")
    pd.testing.assert_frame_equal(written.iloc[:, :-2], frame, check_index_type=True)
    assert (list(written)[-2:], written.attrs) == (["cluster", "confidence"], frame.attrs)
    if kind == "types":
        assert texts.iloc[2, 2:-2].tolist() == ["2020-03", "(2, 3]", "l", str(2**60 + 1)]
    else:
        assert (
            texts.iloc[:, 2:-2].values.tolist() == frame.index.to_frame().map(str).values.tolist()
        )


@pytest.mark.parametrize("headings", [[0, 1], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])])
def test_pandas_reads_the_results_beside_headings_that_are_not_text(command, headings):
    places().set_axis(headings, axis=1).to_parquet("t.parquet")
    command.json("cluster", "t.parquet", *KMEANS, "-o", "o.parquet")
    labels = parquet.read_table("o.parquet")["cluster"].to_pylist()
    assert pd.read_parquet("o.parquet")["cluster"].tolist() == labels


def test_the_columns_of_an_index_are_marked(tmp_path):
    FRAMES["multi"](places()).to_parquet(tmp_path / "t.parquet")
    assert read_source(tmp_path / "t.parquet", ReadOptions()).index_positions == (2, 3)


def test_metadata_survives_and_spark_sees_the_results(command):
    fields = [pa.field(name, pa.float64(), False, {"unit": "°"}) for name in ("lat", "lon")]
    spark = {"type": "struct", "fields": [{"name": "lat"}, {"name": "lon"}]}
    schema = pa.schema(fields, {SPARK: json.dumps(spark), "pandas": "not JSON"})
    with parquet.ParquetWriter("t.parquet", schema) as writer:
        writer.write_table(pa.table(places().to_dict("list"), schema=schema))
        writer.add_key_value_metadata({"added": "later"})
    command.json("cluster", "t.parquet", *KMEANS, "-o", "o.parquet")
    written = parquet.read_schema("o.parquet")
    assert all(a.equals(b, check_metadata=True) for a, b in zip(fields, written, strict=False))
    assert (written.metadata[b"added"], written.metadata[b"pandas"]) == (b"later", b"not JSON")
    assert [f["name"] for f in json.loads(written.metadata[SPARK])["fields"]] == written.names


def test_sparks_end_of_time(command):
    table = pa.table(places().to_dict("list") | {"until": [datetime.datetime(9999, 12, 31)] * 4})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with parquet.ParquetWriter("t.parquet", table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({SPARK: "{}"})
    command.json("cluster", "t.parquet", *KMEANS, "-o", "o.csv")
    assert text_frame("o.csv").until[0].startswith("9999-12-31")


def test_polars_columns_of_every_kind_in_many_rows():
    frame = pl.DataFrame(places(2500).to_dict("list")).with_columns(
        blob=pl.lit(b"\0\1"),
        record=pl.struct(word=pl.lit("w"), words=pl.lit(["a"])),
        words=pl.lit(["a", "b"]),
        pair=pl.lit(["a", "b"]).cast(pl.Array(pl.String, 2)),
        level=pl.lit("x").cast(pl.Categorical),
        huge=pl.lit(2**100, pl.Int128),
    )
    for data in (frame, pa.table(frame.drop("huge"))):
        assert covey.cluster(data, k=2, method="kmeans").columns == ["lat", "lon"]


def test_bins_of_pandas_describe_the_clusters():
    frame = places(40).assign(band=lambda rows: pd.cut(rows.lat, [-1, 5, 10]))
    profiles = covey.cluster(frame, k=2, method="kmeans", scale="none").profiles()
    assert any("(5, 10]" in profile.description for profile in profiles)
