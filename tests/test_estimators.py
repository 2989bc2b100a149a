"""What every estimator promises."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from samples import STORAGES, groups
from sklearn import cluster, decomposition, mixture
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import covey

NAMESAKES = [
    cluster.KMeans,
    cluster.MiniBatchKMeans,
    cluster.DBSCAN,
    cluster.HDBSCAN,
    cluster.AgglomerativeClustering,
    cluster.SpectralClustering,
    mixture.GaussianMixture,
    decomposition.PCA,
]
READY = [
    covey.KMeans(3, random_state=0),
    covey.GaussianMixture(3, random_state=0),
    covey.MiniBatchKMeans(3, random_state=0),
    covey.PCA(2),
    covey.DBSCAN(6),
    covey.HDBSCAN(),
    covey.AgglomerativeClustering(3),
    covey.GraphClustering(3),
]
each_estimator = pytest.mark.parametrize("estimator", READY, ids=lambda e: type(e).__name__)


def result(estimator, X):
    model = clone(estimator)
    return model.fit_predict(X) if hasattr(model, "predict") else model.fit_transform(X)


@pytest.fixture
def X(rng):
    return groups(rng, [[40, 40, 90], [120, 60, 30], [200, 200, 60]], sd=5)[0].round()


@pytest.mark.filterwarnings("ignore:Found .* distinct clusters")
@parametrize_with_checks(
    [getattr(covey, kind.__name__)() for kind in NAMESAKES] + [covey.GraphClustering()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("theirs", NAMESAKES)
def test_every_parameter_of_the_namesake_is_taken(theirs):
    ours = getattr(covey, theirs.__name__)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)


@each_estimator
def test_every_parameter_is_checked(estimator, X):
    for name in estimator.get_params():
        wrong = [object(), np.nan] + ([] if name == "n_jobs" else [-1])
        for value in wrong + ([] if name in ("metric", "memory") else ["other"]):
            message = f"The '{name}' parameter of {type(estimator).__name__} must be .* Got"
            with pytest.raises(ValueError, match=message) as caught:
                clone(estimator).set_params(**{name: value}).fit(X)
            assert isinstance(caught.value, TypeError)


def test_numpy_scalars_are_parameters_and_subclasses_may_add_their_own(X):
    class Named(covey.KMeans):
        def __init__(self, n_clusters=2, name=None):
            super().__init__(n_clusters, tol=np.float32(0), refine=np.False_, verbose=np.False_)
            self.name = name

    assert clone(Named(np.int8(3), name="mine")).fit_transform(X).shape == (300, 3)
    with pytest.raises(ValueError, match=r"of Named must be an int of at least 1\. Got 2\.5"):
        Named(2.5).fit(X)


@each_estimator
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_matter_and_is_never_written_to(estimator, X, storage, tmp_path):
    stored = STORAGES[storage](X, tmp_path)
    np.testing.assert_allclose(result(estimator, stored), result(estimator, X), atol=1e-3)
    np.testing.assert_array_equal(np.asarray(stored, dtype=float), X)


@each_estimator
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_located(estimator, X, value, name):
    X[217, 1] = X[260, 0] = value
    with pytest.raises(ValueError, match=f"{name} at row 217, column 1"):
        result(estimator, X)


@each_estimator
def test_data_frames_and_pickles(estimator, X):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = pickle.loads(pickle.dumps(clone(estimator).fit(frame)))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    apply = model.predict if hasattr(model, "predict") else model.transform
    np.testing.assert_allclose(apply(frame), result(estimator, X), atol=1e-9)
    with pytest.raises(ValueError, match="feature names"):
        apply(frame[["b", "a", "c"]])


@each_estimator
def test_pipelines_and_searches_in_worker_processes(estimator, X):
    is_reducer, truth = isinstance(estimator, covey.PCA), np.arange(300) // 100
    steps = [StandardScaler(), estimator] + [covey.KMeans(3, random_state=0)] * is_reducer
    name = next(
        n
        for n in ("n_clusters", "n_components", "eps", "min_cluster_size")
        if hasattr(estimator, n)
    )
    grid = {f"{type(estimator).__name__.lower()}__{name}": [3, 0.5] if name == "eps" else [2, 3]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(
        make_pipeline(*steps), grid, scoring="adjusted_rand_score", cv=folds, n_jobs=2
    )
    assert search.fit(pd.DataFrame(X, columns=[*"abc"]), truth).best_score_ > 0.9
