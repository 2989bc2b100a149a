"""Columns named by a pattern or a range, and tables on their side."""

import numpy as np
import pandas as pd
import pytest

import covey

KMEANS = {"method": "kmeans", "k": 2}
HEADINGS = ["age", "Q", "Q1", "Q2", "Q10", "7:00", "8:00", "a*b", "axb", "size [cm]"]


@pytest.mark.parametrize(
    ("columns", "ignore", "expected"),
    [
        ("q*", [], ["Q", "Q1", "Q2", "Q10"]),
        ("Q?,age", [], ["Q1", "Q2", "age"]),
        ("Q1:Q10", ["Q2"], ["Q1", "Q10"]),
        ("7:00:8:00", [], ["7:00", "8:00"]),
        ("a*b", [], ["a*b"]),
        ("* [cm]", [], ["size [cm]"]),
        (None, ["Q*", "7:00:axb"], ["age", "size [cm]"]),
    ],
)
def test_patterns(rng, columns, ignore, expected):
    table = pd.DataFrame(rng.normal(size=(40, len(HEADINGS))), columns=HEADINGS)
    assert covey.cluster(table, columns=columns, ignore=ignore, **KMEANS).columns == expected


@pytest.mark.parametrize("columns", ["Z*", "Q1:Q99"])
def test_a_pattern_must_match(rng, columns):
    table = pd.DataFrame(rng.normal(size=(40, len(HEADINGS))), columns=HEADINGS)
    with pytest.raises(ValueError, match="has no column"):
        covey.cluster(table, columns=columns)


@pytest.fixture
def genes(rng):
    values = rng.normal(size=(30, 12)) + 6 * (np.arange(12) % 3 == 0)
    names = pd.Index([f"G{n}" for n in range(30)], name="gene")
    return pd.DataFrame(values.round(3), names, [f"S{n}" for n in range(12)])


@pytest.mark.parametrize("name", ["g.csv", "g.xlsx", "g.parquet"])
def test_transposed_files(genes, command, name):
    annotated = genes.assign(description="a kinase")
    write = {"g.csv": annotated.to_csv, "g.xlsx": annotated.to_excel}
    write.get(name, annotated.to_parquet)(name)
    fit = "--method", "kmeans", "-k", 2, "--save", "m.covey", "--keep-rows"
    found = command.json("cluster", name, "--transpose", *fit, "-o", "o.xlsx")
    assert found["columns"] == list(genes.index)
    rows = pd.read_excel("o.xlsx", index_col="name", engine="openpyxl")
    assert list(rows.index) == list(genes.columns)
    np.testing.assert_array_equal(rows[genes.index], genes.T)
    assert list(rows.cluster) == [1, 0, 0] * 4
    assert command.json("predict", "m.covey", name, "--transpose")["sizes"] == [8, 4]


def test_transposed_frames_and_arrays(genes):
    for data in (genes, genes.reset_index(), genes.reset_index(drop=True), genes.to_numpy()):
        result = covey.cluster(data, transpose=True, **KMEANS)
        assert result.centers.shape == (2, 30)
        assert result.labels.tolist() == [1, 0, 0] * 4
