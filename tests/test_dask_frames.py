"""A Dask collection is computed once, so rows, weights and results stay together."""

import gc
import tempfile
from collections import Counter
from itertools import count
from uuid import uuid4

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from samples import groups
from sklearn.base import clone

import covey
from covey.rows import dask as dask_rows
from covey.rows.spill import Spill

FEATURES = ["a", "b"]
PARTS = 4


@pytest.fixture(autouse=True)
def without_a_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def table(rng):
    X, truth = groups(rng, [[0, 0], [9, 0], [0, 9]], size=40)
    table = pd.DataFrame(X, columns=FEATURES)
    return table.assign(weight=truth * 2.0, key=rng.integers(9, size=120)).sample(
        frac=1, random_state=0, ignore_index=True
    )


class Fickle:
    """A source whose partitions come in a new order each time that they are read."""

    def __init__(self, table):
        self._table, self._seeds, self._token = table, count(), uuid4().hex
        self.reads, self._last = Counter(), {}
        self.frame = dd.from_map(self, range(PARTS), meta=table[:0])

    def __dask_tokenize__(self):
        return self._token

    def __call__(self, part):
        self.reads[part] += 1
        self._last[part] = self._table[part::PARTS].sample(frac=1, random_state=next(self._seeds))
        return self._last[part]

    def as_read_once(self):
        assert self.reads == dict.fromkeys(range(PARTS), 1)
        return pd.concat([self._last[part] for part in range(PARTS)])


@pytest.fixture(params=["in memory", "in files"])
def kept(request, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if request.param == "in files":
        monkeypatch.setattr(dask_rows, "_MOST_LOCAL_BYTES", 0)
    return request.param


MOVES = {
    "sort_values": lambda frame: frame.sort_values("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "set_index": lambda frame: frame.set_index("key"),
    "sample": lambda frame: frame.sample(frac=1.0),
    "filter": lambda frame: frame[frame.key >= 0].fillna(0),
}


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_weights_follow_their_rows(table, move):
    frame = move(Fickle(table).frame)
    rows, weights = frame[FEATURES], frame.weight
    for model in (covey.KMeans(2, random_state=0), covey.GaussianMixture(1)):
        here = clone(model).fit(table[FEATURES], sample_weight=table.weight)
        expected = here.score(table[FEATURES], sample_weight=table.weight)
        model.fit(rows, sample_weight=weights)
        assert model.score(rows, sample_weight=weights) == pytest.approx(expected)


WEIGHTS = {
    "none": lambda frame: None,
    "a series": lambda frame: frame.weight,
    "other partitions": lambda frame: frame.weight.repartition(npartitions=3),
    "NumPy": lambda frame: np.arange(120.0),
}


@pytest.mark.parametrize("weigh", WEIGHTS.values(), ids=WEIGHTS)
def test_kmeans_reads_a_frame_once(table, kept, weigh):
    source = Fickle(table)
    model, weights = covey.KMeans(3, init=[[0, 0], [9, 0], [0, 9]]), weigh(source.frame)
    distances = model.fit_transform(source.frame[FEATURES], sample_weight=weights).compute()
    labels, read = model.labels_.compute(), source.as_read_once()
    weights = read.weight if isinstance(weights, dd.Series) else weights
    here = clone(model).fit(read[FEATURES], sample_weight=weights)
    assert model.inertia_ == pytest.approx(here.inertia_)
    np.testing.assert_array_equal(labels, here.labels_)
    np.testing.assert_allclose(distances, here.transform(read[FEATURES]))


@pytest.mark.parametrize(
    ("model", "fitting", "applying"),
    [
        (covey.KMeans(3, random_state=0), "fit_predict", "predict"),
        (covey.GaussianMixture(3, random_state=0), "fit_predict", "predict"),
        (covey.PCA(1), "fit_transform", "transform"),
    ],
)
def test_results_are_of_the_rows_that_were_fitted(table, kept, model, fitting, applying):
    source, model = Fickle(table), clone(model)
    found = getattr(model, fitting)(source.frame[FEATURES]).compute()
    np.testing.assert_allclose(found, getattr(model, applying)(source.as_read_once()[FEATURES]))


@pytest.mark.parametrize("lengths", [None, [30] * PARTS], ids=["unknown sizes", "known sizes"])
def test_an_array_and_its_column_of_weights_are_read_once(table, kept, lengths):
    source = Fickle(table)
    array = source.frame.to_dask_array(lengths)
    model = covey.KMeans(2, random_state=0).fit(array[:, :2], sample_weight=array[:, 2])
    labels, read = model.labels_.compute(), source.as_read_once().to_numpy()
    np.testing.assert_array_equal(labels, model.predict(read[:, :2]))
    assert model.inertia_ == pytest.approx(-model.score(read[:, :2], sample_weight=read[:, 2]))


def test_temporary_files_last_only_while_a_result_needs_them(table, kept, tmp_path):
    model = covey.KMeans(2)
    distances = model.fit_transform(dd.from_pandas(table, PARTS))
    gc.collect()
    assert len(list(tmp_path.glob("*/*.npy"))) == (PARTS if kept == "in files" else 0)
    del distances
    gc.collect()
    assert not list(tmp_path.iterdir())
    assert len(model.labels_.compute()) == len(table)


def test_an_array_larger_than_the_disk_is_not_kept(table, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(Spill, "room", lambda: 0)
    X, model = table.to_numpy(), covey.KMeans(2, init=table[:2])
    distances = model.fit_transform(da.from_array(X, (50, 2)), sample_weight=X[:, 2])
    assert not list(tmp_path.iterdir())
    here = clone(model).fit(X, sample_weight=X[:, 2])
    np.testing.assert_allclose(distances, here.transform(X))
    np.testing.assert_array_equal(model.labels_, here.labels_)


@pytest.mark.parametrize("dtype", ["Float64", "Int64", "float64[pyarrow]", object])
def test_a_missing_value_is_located(table, dtype):
    table = table.round().astype(dtype)
    with dask.config.set({"dataframe.convert-string": False}):
        model = covey.KMeans(2).fit(dd.from_pandas(table, PARTS))
        table.loc[97, "weight"] = pd.NA
        frame = dd.from_pandas(table, PARTS)
    with pytest.raises(ValueError, match="in chunk 3, the data contains NaN at row 7, column 2"):
        model.predict(frame).compute()
    with pytest.raises(ValueError, match="NaN at row 97, column 2"):
        model.fit(frame)
    with pytest.raises(ValueError, match="cannot be nan, as it is at row 97"):
        model.fit(frame[FEATURES], sample_weight=frame.weight)


def test_too_few_weights(table):
    with pytest.raises(ValueError, match=r"shape \(119,\), but there are 120 rows"):
        covey.KMeans(2).fit(dd.from_pandas(table, PARTS), sample_weight=np.ones(119))
