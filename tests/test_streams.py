"""Data in parts, or too large for memory, goes through `covey.cluster` as any other does."""

import json
from functools import partial
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet
from samples import groups, same_partition

import covey

SIZES = [1500, 900, 600]
CUTS = [(0, 1000), (1000, 1000), (1000, None)]  # the second part is empty
TABLES = ["parquet", "csv", "dask frame"]
ARRAYS = ["npy", "map", "dask array", "dask array of unknown size"]
KMEANS = {"k": 3, "method": "kmeans"}


@pytest.fixture(autouse=True)
def sampled(streamed, monkeypatch, tmp_path):
    """Every method chooses on a sample of 600 rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("covey.inputs.streams.stream.LEAST_SAMPLE", 600)
    monkeypatch.setattr("covey.pipeline.run._WHOLE_BYTES", 0)
    for name in ("_SAMPLE", "_LARGE_SAMPLE"):
        monkeypatch.setattr(f"covey.pipeline.run.{name}", (600, 1 << 22))


@pytest.fixture
def table(rng):
    """Sorted by group, so that no part is like the whole."""
    X, truth = groups(rng, [[0, 0, 0], [12, 0, 12], [0, 12, 12]], size=SIZES)
    return pd.DataFrame(X, columns=list("abc")).assign(kind=np.array(list("xyz"))[truth])


def in_parts(table, kind):
    X, parts = table[list("abc")].to_numpy(), [table[first:end] for first, end in CUTS]
    names = [f"{number}.{kind}" for number in range(len(parts))]
    match kind:
        case "parquet":
            for name, part in zip(names, parts, strict=True):
                part.to_parquet(name, index=False, row_group_size=400)
        case "npy":
            for name, part in zip(names, parts, strict=True):
                np.save(name, part[list("abc")].to_numpy())
        case "csv":
            for name, part in zip(names := names[::2], parts[::2], strict=True):
                part.to_csv(name, index=False)
        case "map":
            np.save("map.npy", X)
            return np.load("map.npy", "r")
        case "dask frame":
            return dd.from_map(lambda cut: table[slice(*cut)], CUTS, meta=table[:0])
        case "dask array":
            return da.from_array(X, (700, 2))
        case "dask array of unknown size":
            padded = da.from_array(np.vstack([np.full((1000, 3), 99.0), X]), (1000, 3))
            return padded[padded[:, 0] != 99]
    return names


@pytest.mark.parametrize("options", [{}, KMEANS], ids=["auto", "kmeans"])
@pytest.mark.parametrize("kind", TABLES + ARRAYS)
def test_every_kind_is_labelled_scored_written_and_saved(table, kind, options):
    data, expected = in_parts(table, kind), np.repeat([0, 1, 2], SIZES)
    result = covey.cluster(data, truth="kind" if kind in TABLES else expected, **options)
    assert isinstance(result.labels, da.Array if "dask" in kind else np.ndarray)
    np.testing.assert_array_equal(result.labels, expected)
    assert (result.sizes.tolist(), result.scores["accuracy"]) == (SIZES, 1)
    assert sorted(result.confusion.values(), reverse=True) == SIZES
    result.write("out.csv")
    np.testing.assert_array_equal(pd.read_csv("out.csv")["cluster"], expected)
    result.save("model")
    np.testing.assert_array_equal(covey.load("model").predict(data), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 3},
        {"method": "kmeans"},
        {"k": 3, "method": "gmm", "pca": 2},
        {"method": "dbscan"},
        {"method": "hdbscan"},
        {"k": 3, "method": "spectral"},
    ],
    ids=str,
)
def test_the_method_and_answer_are_those_of_memory(table, options):
    result, whole = (covey.cluster(d, **options) for d in (in_parts(table, "parquet"), table))
    assert (result.method, result.k, result.verdict) == (whole.method, whole.k, whole.verdict)
    assert np.mean(result.labels == whole.labels) > 0.98
    np.testing.assert_allclose(result.centers, whole.centers, atol=0.3)


@pytest.mark.parametrize("kind", ["parquet", "dask frame"])
def test_every_output_has_every_row(table, kind):
    result = covey.cluster(in_parts(table, kind), **KMEANS)
    read_xlsx = partial(pd.read_excel, engine="openpyxl")
    readers = {"out.parquet": pd.read_parquet, "out.tsv": pd.read_table, "out.xlsx": read_xlsx}
    for name, read in readers.items():
        result.write(name)
        written = read(name)
        np.testing.assert_allclose(written["b"], table["b"])
        np.testing.assert_array_equal(written["cluster"], result.labels)
    result.write("out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), result.labels)


def test_places_are_streamed_to_geojson(table):
    covey.cluster(in_parts(table, "parquet"), lat="a", lon="b", **KMEANS).write("out.geojson")
    features = json.loads(Path("out.geojson").read_text())["features"]
    assert same_partition([point["properties"]["cluster"] for point in features], table["kind"])
    assert features[-1]["geometry"]["coordinates"] == pytest.approx(table.loc[2999, ["b", "a"]])


def test_profiles_report_and_plot_speak_of_all_the_rows(table):
    result = covey.cluster(in_parts(table, "dask frame"), **KMEANS)
    profiles = result.profiles()
    assert [(p.size, p.share) for p in profiles] == [(size, size / 3000) for size in SIZES]
    assert profiles[2].medians == pytest.approx({"a": 0, "b": 12, "c": 12}, abs=0.3)
    assert profiles[2].commonest == {"kind": ("z", 1)}
    assert "3,000 rows" in result.plot().get_title()
    result.report("report.html")
    assert all(count in Path("report.html").read_text() for count in ("3,000", "1,500"))


def test_a_dask_collection_is_never_gathered(table, monkeypatch):
    frame = in_parts(table, "dask frame")
    with monkeypatch.context() as patch:
        for lazy in (dd.DataFrame, da.Array):
            patch.setattr(lazy, "compute", lambda *_, **__: pytest.fail("gathered"))
        result = covey.cluster(frame, truth="kind", **KMEANS)
        result.write("out.parquet")
        result.save("model")
        lazy = result.labels, result.confidence, result.predict(frame)
    assert {array.chunks for array in lazy} == {((1000, 0, 2000),)}
    assert same_partition(frame.assign(cluster=result.labels).compute()["cluster"], table["kind"])
    with pytest.raises(ValueError, match="no rows"):
        result.predict(frame[frame.a > 99])


@pytest.mark.parametrize("kind", ["parquet", "csv", "dask array"])
def test_a_small_far_group_that_the_sample_misses(rng, kind):
    table = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=list("abc"))
    table[-6:] += 500
    result = covey.cluster(in_parts(table, kind), k=2)
    assert result.features.max() < 100
    assert result.sizes.tolist() == [19_994, 6]
    far = result.profiles()[1]
    assert list(far.medians.values()) == pytest.approx(table[-6:].median().tolist())
    assert far.description.count("very high") == 3


@pytest.mark.parametrize("kind", TABLES)
def test_a_column_that_is_missing_from_some_row_on(table, kind):
    table.loc[2600:, "c"] = np.nan
    table["kind"] = "x"  # so that it places no row
    table.loc[2990, list("abc")] = np.nan
    table = pd.concat([table[:2600], *[table[2600:]] * 4], ignore_index=True)
    result = covey.cluster(in_parts(table, kind), **KMEANS)
    assert (result.sizes.tolist(), result.unlabelled) == ([1796, 1500, 900], 4)
    np.testing.assert_allclose(result.centers[0], [0, 12, 12], atol=0.5)
    assert result.treatments[2].treatment.endswith("missing, in a sample of 600")


def test_a_category_that_first_appears_in_the_last_row(table):
    table.loc[2999, "kind"] = "w"
    data = in_parts(table, "parquet")
    assert covey.cluster(data, columns=["a", "b", "kind"], **KMEANS).sizes.tolist() == SIZES
    assert covey.cluster(data, truth="kind", **KMEANS).confusion["w", 2] == 1


@pytest.mark.parametrize("options", [{}, KMEANS], ids=["auto", "kmeans"])
@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("parquet", "2.parquet, row 1501, column 'b'"),
        ("csv", "2.csv, line 1502, column 'b'"),
        ("npy", "2.npy, row 1501"),
        ("map", "row 2500, column 1"),
        ("dask frame", "partition 2, row 1501, column 'b'"),
        ("dask array", "row 2500, column 1"),
        ("dask array of unknown size", "chunk 3, .* row 500, column 1"),
    ],
)
def test_an_error_gives_the_place_in_the_users_data(table, kind, place, options):
    table.loc[2500, "b"] = np.inf
    with pytest.raises(ValueError, match=place):
        covey.cluster(in_parts(table, kind), **options)


@pytest.mark.parametrize("options", [[], ["-k", 3, "--method", "kmeans"]], ids=["auto", "kmeans"])
@pytest.mark.parametrize(("output", "decodes"), [("out.npy", 2), ("out.parquet", 3)])
def test_parquet_is_decoded_to_sample_to_label_and_to_copy(
    command, table, monkeypatch, options, output, decodes
):
    counts, read = [], parquet.ParquetFile.iter_batches

    def counting(*arguments):
        for batch in read(*arguments):
            counts.append(len(batch))
            yield batch

    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", counting)
    command.json("cluster", *in_parts(table, "parquet"), *options, "-o", output, "--save", "m")
    assert sum(counts) == decodes * len(table)


def test_a_text_file_past_the_limit_names_the_ways_out(command, table, monkeypatch):
    monkeypatch.setattr("covey.inputs.tables.read.MOST_BYTES", 1000)
    table.to_csv("large.csv")
    assert "split it, or save it as Parquet" in command.error("cluster", "large.csv")
