"""A folder of Parquet parts is read as the table that it holds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

import covey
from covey.metrics import matched_accuracy

KMEANS = ("-k", 2, "--method", "kmeans")


@pytest.fixture
def frame(command, rng):
    """Also written as the twelve parts of the folder `events`."""
    groups = rng.integers(2, size=(120, 1))
    frame = pd.DataFrame(rng.normal(size=(120, 2)) + 20 * groups, columns=["a", "b"])
    Path("events/_temporary").mkdir(parents=True)
    for part in range(12):
        frame[10 * part : 10 * part + 10].to_parquet(f"events/part-{part}.parquet")
    for name in ("_SUCCESS", ".part-0.parquet.crc", "README.md"):
        Path("events", name).write_text("")
    for name in ("_metadata", ".hidden.parquet", "_temporary/part-0.parquet"):
        frame.to_parquet(f"events/{name}")
    return frame


def test_every_command_reads_the_parts_in_order(command, frame):
    expected = covey.cluster(frame, k=2, method="kmeans").labels.tolist()
    assert covey.cluster("events", k=2, method="kmeans").labels.tolist() == expected
    command.json("cluster", "events", *KMEANS, "-o", "o.parquet", "--save", "m")
    command.json("predict", "m", "events", "-o", "events/o.csv")
    for written in (pd.read_parquet("o.parquet"), pd.read_csv("events/o.csv")):
        pd.testing.assert_frame_equal(written.iloc[:, :-2], frame)
        assert written.cluster.tolist() == expected
    assert command.json("compare", "events", "-k", 2)["results"][0]["rows"] == 120
    assert command.json("choose-k", "events", "--max-k", 2)["rows"] == 120


def test_partition_keys_become_columns(command, frame):
    frame = frame.assign(year=np.repeat([9, 10], 60), zip=np.tile(["02134", "a/b c", None], 40))
    frame.set_axis(pd.Index(np.arange(120) ** 2, name="id")).to_parquet(
        "hive", partition_cols=["year", "zip"]
    )
    command.json("cluster", "hive", *KMEANS, "--columns", "a,b", "-o", "o.parquet")
    written = pd.read_parquet("o.parquet")
    assert written.year.is_monotonic_increasing
    pd.testing.assert_frame_equal(written.sort_index().reset_index(drop=True).iloc[:, :-2], frame)


def test_each_part_keeps_its_index_and_columns(command, frame):
    Path("ids").mkdir()
    frame[:60].set_axis(pd.RangeIndex(500, 560, name="id")).to_parquet("ids/0")
    later = frame[60:].set_axis(pd.Index(np.arange(60) ** 2, name="id")).assign(note="new")
    later[["note", "b", "a"]].to_parquet("ids/1")
    command.json("cluster", "ids", *KMEANS, "--columns", "a,b", "-o", "o.parquet")
    written = pd.read_parquet("o.parquet")
    assert written.index.tolist() == [*range(500, 560), *later.index]
    assert written.note.isna().tolist() == [True] * 60 + [False] * 60
    assert written.a.tolist() == frame.a.tolist()


def test_a_large_folder_is_streamed_with_its_keys(command, frame, streamed):
    for side, rows in enumerate((frame[:50], frame[50:])):
        Path(f"hive/side={side}").mkdir(parents=True)
        rows.rename_axis("id").to_parquet(f"hive/side={side}/0.parquet", row_group_size=7)
    command.json("cluster", "hive", *KMEANS, "--columns", "side", "-o", "o.parquet")
    written = parquet.read_table("o.parquet")
    assert matched_accuracy(np.arange(120) < 50, written["cluster"].to_numpy()) == 1
    assert written["id"].to_pylist() == list(range(120))


def test_no_output_replaces_or_joins_the_parts(command, frame):
    Path("link.parquet").symlink_to("events/part-1.parquet")
    for name in ("events/part-1.parquet", "link.parquet"):
        assert "is an input" in command.error("cluster", "events", "-o", name)
    assert "a part of the input" in command.error("cluster", "events", "-o", "events/new.parquet")
    with pytest.raises(ValueError, match="is an input"):
        covey.cluster("events", k=2, method="kmeans").save("events/part-1.parquet")
    assert parquet.read_schema("events/part-1.parquet").names == ["a", "b"]


def test_what_is_no_table_is_named(command, frame):
    frame.assign(a="text").to_parquet("events/part-3.parquet")
    assert "part-3.parquet does not agree" in command.error("cluster", "events")
    Path("events/part-3.parquet").write_bytes(b"")
    assert "part-3.parquet is a damaged" in command.error("cluster", "events")
    Path("events/_delta_log").mkdir()
    assert "Delta" in command.error("cluster", "events")
    assert "no Parquet files" in command.error("cluster", "events/_delta_log")
