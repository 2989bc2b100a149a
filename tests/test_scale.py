"""Streamed files, a real Dask cluster, and mini-batches."""

import json
import os
import signal
import sys
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from pyarrow import parquet
from samples import customers, extra_bytes, groups, run_python, same_partition
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans as TheirMiniBatch

import covey
from covey.metrics import matched_accuracy
from covey.rows import files
from covey.rows.dask import DaskChunks

KMEANS = "-k", 6, "--method", "kmeans"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def embeddings(rng):
    X, truth = groups(rng, rng.normal(size=(6, 64)), 0.3, 500)
    return X.astype(np.float32), truth


@pytest.fixture
def shards(command, embeddings, streamed, monkeypatch):
    monkeypatch.setattr(files, "WINDOW_BYTES", 100_000)
    X, names = embeddings[0], ["a.npy", "b.npy", "c.npy"]
    for name, rows in zip(names, [X[:700], X[:0], np.asfortranarray(X[700:], ">f8")], strict=True):
        np.save(name, rows)
    return names


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "options", [["-k", 6], ["-k", 6, "--method", "gmm"], [], ["-k", 6, "--metric", "cosine"]]
)
def test_npy_files_are_streamed(command, shards, embeddings, options):
    found = command.json("cluster", *shards, "-o", "labels.npy", *options)
    assert same_partition(np.load("labels.npy"), embeddings[1])
    assert (found["rows"], found["sizes"]) == (3000, [500] * 6)


def test_a_streamed_cosine_fit_is_that_of_memory(command, shards, embeddings):
    found = command.json(
        "cluster", *shards, *KMEANS, "--metric", "cosine", "--save", "m", "-o", "l.npy"
    )
    X = embeddings[0]
    assert found["inertia"] == pytest.approx(covey.KMeans(6, metric="cosine").fit(X).inertia_)
    np.testing.assert_array_equal(covey.load("m").predict(50 * X), np.load("l.npy"))
    in_memory = covey.cluster(
        X * np.linspace(1, 99, len(X))[:, None], k=6, method="kmeans", metric="cosine"
    )
    np.testing.assert_allclose(in_memory.centers, found["centers"], atol=1e-6)


def test_parquet_tables_are_prepared_as_in_memory(command, rng, streamed):
    frame = customers(rng, 900)
    frame.loc[::9, "spend"] = np.nan
    frame[:400].to_parquet("a.parquet", row_group_size=70)
    frame[400:].iloc[:, ::-1].to_parquet("b.parquet")
    found = command.json("cluster", "a.parquet", "b.parquet", "-k", 3, "-o", "labels.npy")
    expected = covey.cluster(frame, k=3)
    assert found["columns"] == expected.to_dict()["columns"]
    assert matched_accuracy(expected.labels, np.load("labels.npy")) > 0.995


def test_a_parquet_column_of_embeddings(command, embeddings, streamed):
    X, truth = embeddings
    parquet.write_table(pa.table({"id": np.arange(len(X)), "vector": list(X)}), "a.parquet", 999)
    command.json("cluster", "a.parquet", "a.parquet", "-k", 6, "--metric", "cosine", "-o", "l.npy")
    assert same_partition(np.load("l.npy"), np.tile(truth, 2))
    command.json("cluster", "a.parquet", "-k", 6, "-o", "b.parquet")
    assert same_partition(pd.read_parquet("b.parquet")["cluster"], truth)


def test_a_part_that_does_not_fit_is_named(command, shards):
    np.save("b.npy", np.ones((5, 3)))
    assert "b.npy has 3 columns" in command.error("cluster", *shards)
    Path("b.npy").write_bytes(Path("a.npy").read_bytes()[:-9])
    assert "b.npy is cut short" in command.error("cluster", *shards)
    Path("b.npy").write_text("x,y\n1,2\n")
    assert "must both be" in command.error("cluster", *shards)


@pytest.fixture(scope="module")
def large_map(tmp_path_factory):
    """0.77 GB of float16, in three groups."""
    path, rng = tmp_path_factory.mktemp("large") / "a.npy", np.random.default_rng(0)
    block = groups(rng, rng.normal(size=(3, 128)), 0.5, 10_000)[0].astype(np.float16)
    np.lib.format.open_memmap(path, "w+", np.float16, (3_000_000, 128)).reshape(100, -1, 128)[:] = (
        block
    )
    yield path
    path.unlink()


@linux_only
@pytest.mark.native_only
def test_a_file_larger_than_a_memory_cap(large_map):
    labels = large_map.with_name("labels.npy")
    printed = run_python(f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, (700_000_000,) * 2)
from covey.cli import main
main(["cluster", "{large_map}", "-k", "3", "-o", "{labels}", "--json"])
""")
    assert json.loads(printed)["sizes"] == [1_000_000] * 3
    assert same_partition(np.load(labels)[-30_000:], np.arange(30_000) // 10_000)


@linux_only
@pytest.mark.native_only
def test_a_map_is_not_copied(large_map):
    setup = f"X = np.load('{large_map}', 'r'); X.view('u8').max(); covey.KMeans"
    assert extra_bytes(setup, "covey.KMeans(3).fit(X)") < 150e6


@pytest.mark.parametrize("chunk_rows", [1000, 500], ids=["by calls", "by tasks"])
def test_a_worker_may_die(client, rng, chunk_rows):
    client.wait_for_workers(2)
    X, killed = rng.random((20_000, 4)), []

    def kill(step):
        if step.iteration == 3:
            held = {worker: len(keys) for worker, keys in client.has_what().items()}
            victim = max(held, key=held.get)
            os.kill(client.run(os.getpid)[victim], signal.SIGKILL)
            killed.append(victim)

    here = covey.KMeans(12, init=X[:12], max_iter=10).fit(X)
    there = covey.KMeans(12, init=X[:12], max_iter=10, callback=kill).fit(
        da.from_array(X, (chunk_rows, 4))
    )
    assert killed[0] not in client.scheduler_info()["workers"]
    np.testing.assert_allclose(there.cluster_centers_, here.cluster_centers_, rtol=1e-12)
    np.testing.assert_array_equal(there.labels_.compute(), here.labels_)


@pytest.mark.parametrize("count", [4, 40])
def test_each_chunk_runs_once_on_one_thread(client, count):
    chunks = DaskChunks(da.ones((count, 2), chunks=(1, 2)))
    client.run(lambda: __import__("covey._core")._core.set_thread_count(4))
    for _ in range(2):  # the first pass waits for the chunks, so only the second can be by calls
        found = chunks.gather(lambda c: [(c.index, covey._core.thread_count())], list.__add__)
        assert found == [(index, 1) for index in range(count)]


def test_a_cluster_reads_a_shuffled_frame_once(client, rng, tmp_path):
    X, truth = groups(rng, [[0, 0], [9, 0], [0, 9]])
    table = pd.DataFrame(X, columns=["a", "b"]).assign(weight=truth, key=np.arange(300) % 7)

    def read(part):
        (tmp_path / str(part)).touch(exist_ok=False)
        return table[part::4]

    frame = dd.from_map(read, range(4), meta=table[:0]).shuffle("key")
    model = covey.KMeans(2, random_state=0).fit(frame[["a", "b"]], sample_weight=frame.weight)
    here = covey.KMeans(2, init=model.cluster_centers_).fit(X, sample_weight=truth)
    assert model.inertia_ == pytest.approx(here.inertia_)
    np.testing.assert_array_equal(np.sort(model.labels_.compute()), np.sort(here.labels_))


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_the_command_on_a_cluster(command, client, shards, embeddings, method):
    options = "-k", 6, "--method", method, "--scheduler", client.scheduler.address
    command.json("cluster", *shards, "-o", "labels.npy", *options)
    assert same_partition(np.load("labels.npy"), embeddings[1])


@pytest.mark.parametrize("place", [np.asarray, sparse.csr_array])
def test_mini_batches_are_not_fooled_by_sorted_rows(rng, place):
    X, truth = groups(rng, rng.uniform(0, 100, (30, 5)), 1, 500)
    model = covey.MiniBatchKMeans(30, batch_size=256, random_state=0).fit(place(X))
    assert same_partition(model.labels_, truth)
    assert model.inertia_ == pytest.approx(-model.score(X))
    assert model.inertia_ < 1.005 * covey.KMeans(30, random_state=0).fit(X).inertia_


def test_starved_centres_are_revived(rng):
    X = rng.random((20_000, 3))
    start = np.vstack([X[:20], 50 + X[20:40]])
    ours, theirs = (
        kind(40, init=start, n_init=1, compute_labels=False, random_state=0).fit(X)
        for kind in (covey.MiniBatchKMeans, TheirMiniBatch)
    )
    assert np.bincount(ours.predict(X), minlength=40).min() > 200
    assert ours.score(X) > theirs.score(X)


def test_a_rare_remote_group_keeps_its_centre(rng):
    X = np.vstack([rng.normal(size=(30_000, 2)), rng.normal(500, 1, (20, 2))])
    model = covey.MiniBatchKMeans(3, init=X[[0, 1, -1]], random_state=0).fit(X)
    assert np.bincount(model.labels_)[2] == 20


def test_a_stream_of_batches(rng):
    X, truth = groups(rng, rng.uniform(0, 100, (8, 5)), 2, 2000)
    model = covey.MiniBatchKMeans(8, random_state=0)
    for batch in np.array_split(rng.permutation(X), 100):
        model.partial_fit(batch)
    means = np.array([X[truth == group].mean(axis=0) for group in range(8)])
    np.testing.assert_allclose(model.cluster_centers_[model.predict(means)], means, atol=0.2)
    assert model.n_steps_ == 100


def test_mini_batches_use_every_cluster_without_labels(rng):
    X = np.vstack([np.zeros((50_000, 2)), rng.normal(0, 10, (30, 2))])
    model = covey.MiniBatchKMeans(10, random_state=0, compute_labels=False)
    assert len(set(model.fit_predict(X))) == 10
