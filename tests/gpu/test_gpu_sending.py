"""`device="cuda"` gives the CPU's results, whether the rows fit on the GPU or go in chunks."""

import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from samples import groups, same_partition
from sklearn.base import clone

import covey
from covey.neighbours.graph import find_neighbours
from covey.rows.device import DeviceRows
from covey.rows.gpu import sending, transfer
from covey.rows.gpu.rows import GpuRows
from covey.rows.homes import on_host

CENTRES = [[0, 0, 0, 0], [12, 0, 1, 0], [0, 12, 0, 1]]
ROWS, ROW_BYTES = 160, 224


@pytest.fixture
def X(rng):
    return rng.permutation(groups(rng, CENTRES, 1, 60)[0])[:ROWS]


@pytest.fixture
def chunked(monkeypatch):
    """The GPU has two places for chunks, each of 64 rows of four float64 columns."""
    monkeypatch.setattr(sending, "_PLACES", 2)
    monkeypatch.setattr(transfer, "free_bytes", lambda device: 4 * 2 * 64 * ROW_BYTES)


@pytest.fixture(params=["whole", "chunked"])
def either_way(request):
    if request.param == "chunked":
        request.getfixturevalue("chunked")


@pytest.fixture
def sent(monkeypatch):
    """The first row of each tensor that is sent."""
    starts = []

    def upload(parts, span, device):
        starts.append(span.start)
        return transfer.upload(parts, span, device)

    monkeypatch.setattr(sending, "upload", upload)
    return starts


@pytest.fixture
def whole_searches(monkeypatch, device):
    """Hundreds of passes would take the interpreter minutes, so there the array API does them."""
    monkeypatch.setattr("covey.methods.kmeans._SMALL_RUNS", 1)
    for name in ("partition", "nearest", "weighted_sample") if device == "cpu" else ():
        monkeypatch.setattr(GpuRows, name, getattr(DeviceRows, name))


@pytest.fixture
def foreign(device):
    """Copies an array to the device, in another library than PyTorch."""
    if device == "cuda":
        return pytest.importorskip("cupy").asarray
    return pytest.importorskip("array_api_strict").asarray


def same(found, expected):
    assert type(found) is type(expected)
    assert getattr(found, "dtype", None) == getattr(expected, "dtype", None)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def both(model, *arguments):
    return clone(model).set_params(device="cuda").fit(*arguments), model.fit(*arguments)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_kmeans_from_the_same_start(X, rng, either_way, metric):
    weights = rng.integers(3, size=ROWS)
    weights[64:128] = 0  # a whole chunk
    there, here = both(covey.KMeans(3, init=X[:3], max_iter=3, metric=metric), X, None, weights)
    for name in ("cluster_centers_", "labels_", "history_"):
        same(getattr(there, name), getattr(here, name))
    for method in ("predict", "transform", "score"):
        same(getattr(there, method)(X), getattr(here, method)(X))
    assert b"torch" not in pickle.dumps(there)


def test_chunks_share_their_units_and_fill_an_empty_cluster(X, chunked):
    X = X * np.where(np.arange(ROWS) < 64, 1e-250, 1e-240)[:, None]
    there, here = both(covey.KMeans(3, init=np.vstack([X[-2:], X[-1]]), max_iter=2), X)
    same(there.labels_, here.labels_)
    same(there.cluster_centers_ * 1e240, here.cluster_centers_ * 1e240)


def test_a_default_fit_finds_the_groups(X, either_way, whole_searches):
    there, here = both(covey.KMeans(3, random_state=0), X)
    assert same_partition(there.labels_, here.labels_)


def test_a_mixture(X, rng, either_way):
    model = covey.GaussianMixture(3, means_init=CENTRES, tol=0, max_iter=2, reg_covar=1e-6)
    there, here = both(model, X, None, rng.random(ROWS))
    same(there.covariances_, here.covariances_)
    for method in ("predict", "predict_proba", "score_samples", "icl"):
        same(getattr(there, method)(X), getattr(here, method)(X))


@pytest.mark.parametrize("shape", [(ROWS, 4), (20, 120)])
def test_pca(rng, either_way, shape):
    X = 1e3 + rng.normal(size=shape) * np.linspace(0, 3, shape[1])
    there, here = both(covey.PCA(2), X)
    same(there.explained_variance_, here.explained_variance_)
    same(scores := there.fit_transform(X), here.transform(X))
    same(there.inverse_transform(scores), here.inverse_transform(scores))


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", ">f8", "i1", "u1", "u4", "i8", "?"])
def test_storage_does_not_matter(tmp_path, X, monkeypatch, dtype):
    monkeypatch.setattr(transfer, "_STAGE_BYTES", 200)
    values = (X > 0.5 if dtype == "?" else X + 10).astype(dtype)
    np.save(tmp_path / "a.npy", np.asfortranarray(values))
    mapped = np.load(tmp_path / "a.npy", "r")[::-1]
    there, here = both(covey.PCA(2), mapped)
    same(there.mean_, here.mean_)
    assert there.transform(mapped).dtype == here.transform(mapped).dtype
    np.testing.assert_allclose(there.transform(mapped), here.transform(mapped), atol=1e-5)


def test_rows_that_fit_are_sent_once(X, sent):
    covey.KMeans(3, init=X[:3], max_iter=2, device="cuda").fit(X)
    assert len(sent) == 1


@pytest.mark.parametrize("model", [covey.KMeans(3, init=CENTRES), covey.GaussianMixture(tol=1)])
def test_chunks_stay_if_they_can_and_otherwise_leave_at_once(X, chunked, sent, monkeypatch, model):
    alive, counts = weakref.WeakSet(), []

    def counted(*arguments):
        alive.add(rows := GpuRows(*arguments))
        counts.append(len(alive))
        return rows

    monkeypatch.setattr(sending, "GpuRows", counted)
    gc.disable()
    try:
        clone(model).set_params(device="cuda").fit(X)
        assert not alive
    finally:
        gc.enable()
    assert (sent.count(0), max(counts)) == (1, 2)
    assert sent.count(64) == sent.count(128) > 1


def test_bad_rows_are_located(X, either_way):
    model = covey.KMeans(3, metric="cosine").fit(X).set_params(device="cuda")
    for value, fault in ((np.nan, "NaN at row 150, column 0"), (0, "row 150 is all zeros")):
        X[150] = value
        for use in (model.predict, clone(model).fit):
            with pytest.raises(ValueError, match=fault):
                use(X)


def test_a_full_gpu_is_named(X, monkeypatch):
    monkeypatch.setattr(transfer, "free_bytes", lambda device: 0)
    with pytest.raises(MemoryError, match="too little free memory"):
        covey.KMeans(3, device="cuda").fit(X)


def test_an_array_stays_on_its_device_unless_another_is_named(X, place, sent):
    model = covey.KMeans(3, init=CENTRES, device=torch.device("cuda"))
    assert isinstance(model.fit(place(X)).labels_, torch.Tensor)
    assert type(model.set_params(device="cpu").fit(place(X)).labels_) is np.ndarray
    assert not sent


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_cluster(X, either_way, whole_searches, sent, method):
    there, here = (covey.cluster(X, method=method, k=3, device=name) for name in ("cuda", None))
    assert sent
    assert same_partition(there.labels, here.labels)
    same(there.confidence, here.confidence)


def test_an_animation_repeats_the_fit_on_the_device(X, whole_searches, sent):
    result = covey.cluster(X, method="kmeans", k=3, device="cuda")
    sent.clear()
    same(result.animate().steps[-1].centres, result.centers)
    assert sent


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_cluster_works_on_the_device_of_a_tensor(X, place, whole_searches, sent, dtype):
    tensor = place(X, dtype).requires_grad_()
    here = covey.cluster(tensor, method="kmeans", k=3, device="cpu")
    assert not sent
    there = covey.cluster(tensor, method="kmeans", k=3, truth=place(here.labels))
    assert sent
    assert there.scores["accuracy"] == 1
    same(there.predict(tensor), there.labels)


def test_the_search_for_neighbours_is_given_the_device(X, place, monkeypatch):
    devices = []

    def on_the_cpu(values, count, seed, origin=None, device=None):
        devices.append(device)
        return find_neighbours(values, count, seed, origin)

    for module in ("graph_layers", "spectral"):
        monkeypatch.setattr(f"covey.methods.{module}.find_neighbours", on_the_cpu)
    for use in (
        lambda: covey.GraphClustering(3).fit(place(X)).predict(place(X)),
        lambda: covey.GraphClustering(3, device="cuda").fit(X),
        lambda: covey.cluster(place(X), method="graph", k=3),
        lambda: covey.cluster_images(X.repeat(16, 1).reshape(-1, 8, 8), 3, device="cuda"),
    ):
        devices.clear()
        use()
        assert devices[0]


@pytest.mark.parametrize("files", [["a.npy", "b.npy"], ["a.parquet"]])
def test_the_command_streams_files(X, command, streamed, either_way, whole_searches, sent, files):
    np.save("a.npy", X[:90].astype(np.float32))
    np.save("b.npy", np.asfortranarray(X[90:]))
    pq.write_table(pa.table(dict(zip("abcd", X.T, strict=True))), "a.parquet", 50)
    usual = "cluster", *files, "--method", "kmeans", "-k", 3, "-o"
    there, here = (
        command.json(*usual, "there.npy", "--device", "cuda"),
        command.json(*usual, "here.npy"),
    )
    assert sent
    assert there["inertia"] == pytest.approx(here["inertia"])
    same(np.load("there.npy"), np.load("here.npy"))


def test_no_output_names_the_device(X, command, whole_searches):
    np.save("a.npy", X)
    command.json("cluster", "a.npy", "--device", "cuda", "--report", "a.html", "--save", "a.covey")
    result = covey.cluster(X, device="cuda")
    result.report("b.html")
    for name in ("a.html", "b.html"):
        assert b"cuda" not in Path(name).read_bytes()
    assert same_partition(covey.load("a.covey").predict(X), result.labels)


@pytest.mark.parametrize("library", ["place", "foreign"])
def test_results_come_back_in_the_library_of_the_rows(X, request, library):
    placed = request.getfixturevalue(library)(X)
    for model, fit, use in (
        (covey.KMeans(3, init=CENTRES), "fit", "transform"),
        (covey.MiniBatchKMeans(3, init=CENTRES, random_state=0), "partial_fit", "predict"),
        (covey.GaussianMixture(3, means_init=CENTRES), "fit", "predict_proba"),
        (covey.PCA(2), "fit", "transform"),
    ):
        there, here = getattr(clone(model), fit)(placed), getattr(model, fit)(X)
        found = getattr(there, use)(placed)
        assert type(found) is type(getattr(there, "labels_", found)) is type(placed)
        same(np.asarray(on_host(found)), getattr(here, use)(X))
    assert covey.cluster(placed, method="gmm", k=3).k == 3


def test_the_callers_stream_and_mode_are_kept_to(X, device, monkeypatch):
    monkeypatch.setattr(transfer, "_STAGE_BYTES", 200)
    stream = torch.cuda.Stream() if device == "cuda" else None
    with torch.cuda.stream(stream), torch.inference_mode():
        there, here = both(covey.KMeans(3, init=CENTRES), X)
        same(there.transform(X), here.transform(X))
