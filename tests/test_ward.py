"""Ward's method in the pipeline, and the manual's example of a new method."""

import re
from pathlib import Path

import numpy as np
import pytest
from samples import groups, run_python
from scipy.cluster.hierarchy import fcluster, is_valid_linkage, linkage
from sklearn.metrics import adjusted_rand_score

import covey
from covey import choose
from covey.methods import ward


@pytest.fixture
def blobs(rng):
    return groups(rng, 12 * np.eye(4, 10))


def test_the_result_has_the_tree_and_its_model_file_does_not(tmp_path, blobs):
    X = blobs[0]
    result = covey.cluster(X, k=6, method="ward")
    expected = linkage(result.features, "ward")
    np.testing.assert_allclose(result.linkage, expected)
    assert adjusted_rand_score(result.labels, fcluster(expected, 6, "maxclust")) == 1
    np.testing.assert_array_equal(result.predict(X), result.labels)
    result.save(tmp_path / "ward.covey", keep_rows=True)
    assert covey.load(tmp_path / "ward.covey").linkage is None
    assert covey.cluster(X, k=4, method="kmeans").linkage is None


def test_k_is_chosen(blobs):
    X, truth = blobs
    assert adjusted_rand_score(covey.cluster(X, method="ward").labels, truth) == 1
    sweep = choose.ward_sweep(X, 8)
    assert sweep.best == 4
    np.testing.assert_allclose(sweep.heights, linkage(X, "ward")[:-9:-1, 2])
    assert choose.ward_sweep(np.ones((9, 2))).best == choose.ward_sweep([[1.0]]).best == 1


def test_weights_act_as_repeated_rows(rng, blobs):
    X, copies = blobs[0], rng.integers(4, size=len(blobs[0]))
    weighted = covey.cluster(X, k=9, method="ward", weights=copies)
    repeated = covey.cluster(np.repeat(X, copies, axis=0), k=9, method="ward")
    assert adjusted_rand_score(np.repeat(weighted.labels, copies), repeated.labels) == 1
    np.testing.assert_allclose(
        weighted.linkage[:, 2], repeated.linkage[1 - np.count_nonzero(copies) :, 2]
    )


def test_many_wide_rows_are_gathered_first(monkeypatch, blobs):
    monkeypatch.setattr(ward, "_MOST_WORK", 200_000)
    monkeypatch.setattr(ward, "_LEAST_LEAVES", 20)
    X, truth = blobs
    result = covey.cluster(X, k=4, method="ward")
    assert result.facts["leaves"] == np.count_nonzero(result.linkage[:, 2]) + 1 == 50
    assert "50 small groups" in result.reason
    assert is_valid_linkage(result.linkage)
    np.testing.assert_allclose(result.linkage[-3:, 2], linkage(X, "ward")[-3:, 2])
    assert adjusted_rand_score(result.labels, truth) == 1
    assert not covey.cluster(np.tile(X[::10], (10, 1)), k=4, method="ward").facts


def test_the_manuals_new_method_takes_one_file_and_one_line(monkeypatch, tmp_path, blobs):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    code = re.search(r"`methods/bisect.py`:\s+```py\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "example.py").write_text(code)
    X, truth = blobs
    np.save(tmp_path / "X.npy", X)
    # A fresh interpreter, as the registry is read on import.
    script = """
        import covey.methods
        covey.methods.METHODS["bisect"] = "example"
        covey.cluster("X.npy", method="bisect").save("bisect.covey")
        print(covey.compare("X.npy")["Bisecting k-means"].verdict)
    """
    assert run_python(script) == "separated"
    assert adjusted_rand_score(covey.load(tmp_path / "bisect.covey").predict(X), truth) == 1
