"""Programs written for scikit-learn, with only their imports changed."""

import numpy as np
import pandas as pd
import pytest
from samples import groups, same_clusters
from scipy import sparse
from sklearn import cluster, decomposition, metrics, mixture
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import covey
from covey.metrics import silhouette_samples, silhouette_score

CENTRES = np.array([[9.0, 0, 1], [0, 9, 1], [1, 1, 9]])
each_kmeans = pytest.mark.parametrize("kind", [covey.KMeans, covey.MiniBatchKMeans])
each_type = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
close = np.testing.assert_allclose


@pytest.fixture
def X(rng):
    return groups(rng, CENTRES, size=40)[0]


@pytest.fixture
def truth():
    return np.arange(3).repeat(40)


def with_attributes(model, **attributes):
    vars(model).update(attributes)
    return model


@each_kmeans
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    "form", [np.array, np.float32, np.int64, np.asfortranarray, np.ndarray.tolist, pd.DataFrame]
)
def test_centres_set_by_hand(X, truth, kind, is_fitted, form):
    model = kind(2).fit(X) if is_fitted else kind()
    model.cluster_centers_ = form(CENTRES)
    distances = metrics.pairwise_distances(X, CENTRES)
    np.testing.assert_array_equal(model.predict(X), truth)
    close(model.transform(X), distances)
    close(model.score(X), -np.square(distances.min(axis=1)).sum())
    assert len(model.get_feature_names_out()) == 3


@each_kmeans
def test_centres_edited_in_place(X, kind):
    model = kind(3, random_state=0).fit(X)
    model.cluster_centers_[[0, 2]] = model.cluster_centers_[[2, 0]]
    np.testing.assert_array_equal(model.predict(X), 2 - model.labels_)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_partial_fit_goes_on_from_centres_set_by_hand(X, truth, is_fitted):
    model = covey.MiniBatchKMeans(3, init=CENTRES)
    if is_fitted:
        model.partial_fit(X)
    model.cluster_centers_ = given = np.float32(CENTRES[::-1])
    np.testing.assert_array_equal(model.partial_fit(X).labels_, 2 - truth)
    np.testing.assert_array_equal(given, CENTRES[::-1])
    close(model.cluster_centers_, given, atol=0.5)


def test_cosine_centres_may_have_any_length(X, truth):
    centres = CENTRES * [[1e-3], [1], [1e3]]
    model = with_attributes(covey.KMeans(metric="cosine"), cluster_centers_=centres)
    close(model.transform(X), metrics.pairwise_distances(X, CENTRES, "cosine"), atol=1e-12)


@pytest.mark.parametrize(
    ("centres", "message"),
    [(np.eye(2), r"shape \(any, 3\), but has \(2, 2\)"), ([[0, 0, np.nan]], "contains NaN")],
)
def test_bad_centres_are_named(X, centres, message):
    with pytest.raises(ValueError, match=f"cluster_centers_.*{message}"):
        with_attributes(covey.KMeans(), cluster_centers_=centres).predict(X)


@each_type
@pytest.mark.parametrize("spread", ["precisions_cholesky_", "covariances_"])
def test_a_mixture_set_by_hand(X, kind, spread):
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    given = {name: np.float32(getattr(theirs, name)) for name in ("weights_", "means_", spread)}
    ours = with_attributes(covey.GaussianMixture(covariance_type=kind, random_state=0), **given)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        close(getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-5, atol=1e-6)
    assert theirs.score(ours.sample(5000)[0]) == pytest.approx(theirs.score(X), abs=0.1)
    ours.set_params(n_components=3, warm_start=True, max_iter=1, tol=0).fit(X)
    close(ours.means_, theirs.means_, atol=1e-3)


def test_lower_triangular_factors_of_the_precisions(X, rng):
    roots = rng.normal(size=(3, 3, 6))
    factors = np.linalg.cholesky(np.linalg.inv(roots @ roots.transpose(0, 2, 1)))
    given = {"weights_": np.array([0.5, 0.3, 0.2]), "means_": CENTRES}
    ours, theirs = (
        with_attributes(module.GaussianMixture(3), precisions_cholesky_=factors, **given)
        for module in (covey, mixture)
    )
    close(ours.score_samples(X), theirs.score_samples(X))


def test_a_fitted_mixture_that_is_edited(X):
    model = covey.GaussianMixture(3, random_state=0).fit(X)
    before = model.predict_proba(X)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(model, name, getattr(model, name)[::-1])
    close(model.predict_proba(X), before[:, ::-1], atol=1e-12)
    model.weights_[:] = 0, 1, 0
    model.covariances_[1] = np.diag([100, 1, 0])
    close(model.sample(5000)[0].std(axis=0), [10, 1, 0], rtol=0.05, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weights_", [1.0, 0], r"weights_ should have the shape \(1,\)"),
        ("weights_", [-1.0], "weights_ must not be negative"),
        ("covariances_", -np.eye(3)[None], "covariances_ must be positive"),
        ("precisions_cholesky_", np.zeros((1, 3, 3)), "positive-definite"),
    ],
)
def test_bad_mixture_parameters_are_named(X, name, value, message):
    with pytest.raises(ValueError, match=message):
        with_attributes(covey.GaussianMixture().fit(X), **{name: value}).sample()


def test_half_a_mixture_is_not_fitted(X):
    with pytest.raises(NotFittedError, match="set weights_, means_"):
        with_attributes(covey.GaussianMixture(), means_=CENTRES).predict(X)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("is_fitted", [False, True])
def test_components_set_by_hand(X, rng, whiten, is_fitted):
    given = {"components_": np.float32(rng.normal(size=(2, 3))), "mean_": np.arange(3)}
    given |= {"explained_variance_": np.array([4.0, 9])} if whiten else {}
    ours, theirs = (module.PCA(whiten=whiten) for module in (covey, decomposition))
    for model in (ours, theirs):
        with_attributes(model.fit(X) if is_fitted else model, **given)
    close(scores := ours.transform(X), theirs.transform(X), atol=1e-9)
    close(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    assert ours.get_feature_names_out().tolist() == ["pca0", "pca1"]


def test_the_likelihood_of_components_that_are_not_orthonormal(X, rng):
    axes = rng.normal(size=(2, 3))
    ours, theirs = (
        with_attributes(module.PCA(2).fit(X), components_=axes) for module in (covey, decomposition)
    )
    close(ours.get_covariance(), theirs.get_covariance())
    close(ours.get_precision(), theirs.get_precision())
    close(ours.score_samples(X), theirs.score_samples(X))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_in_precomputed_distances(X, truth, rng, store, dtype):
    exact = metrics.pairwise_distances(X := np.vstack([X, X]), metric="cosine")
    rounded = store((exact + 2e-7 * rng.choice([-1, 1], exact.shape)).astype(dtype))
    for model in (covey.DBSCAN(0.05), covey.HDBSCAN(30)):
        expected = clone(model).set_params(metric="cosine").fit_predict(X)
        assert same_clusters(model.set_params(metric="precomputed").fit_predict(rounded), expected)
        assert same_clusters(model.predict(rounded), expected)
    labels = np.tile(truth, 2)
    expected = silhouette_samples(X, labels, metric="cosine")
    close(silhouette_samples(rounded, labels, metric="precomputed"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((3, 5), -1e-3, "Negative values.*row 3, column 5"),
        ((3, 3), 1, "zeros on its diagonal, but row 3"),
        ((3, 5), np.nan, "NaN.*row 3, column 5"),
        ((3, 5), np.inf, "finite distances"),
    ],
)
def test_bad_precomputed_distances(X, truth, place, value, message):
    distances = metrics.pairwise_distances(X)
    distances[place] = value
    with pytest.raises(ValueError, match=message):
        silhouette_score(distances, truth, metric="precomputed")


def largest_difference(a, b):
    return np.abs(a - b).max()


@pytest.mark.parametrize("sample", [{}, {"sample_size": 50, "random_state": 3}])
@pytest.mark.parametrize(
    ("store", "options"),
    [
        (np.asarray, {"metric": "l1", "n_jobs": 1}),
        (np.asarray, {"metric": "mahalanobis"}),
        (np.asarray, {"metric": "minkowski", "p": 3}),
        (np.asarray, {"metric": largest_difference}),
        (lambda X: X * (X > 9), {"metric": "cosine"}),
        (lambda X: X > 1, {"metric": "jaccard"}),
        (sparse.csr_array, {"metric": "cosine"}),
        (sparse.csc_matrix, {}),
        (metrics.pairwise_distances, {"metric": "precomputed"}),
    ],
)
def test_silhouettes_by_any_metric(X, truth, monkeypatch, store, options, sample):
    monkeypatch.setattr(covey.metrics.silhouette, "_BLOCK_MEGABYTES", 0.04)
    expected = metrics.silhouette_score(store(X), truth, **options, **sample)
    assert silhouette_score(store(X), truth, **options, **sample) == pytest.approx(expected)


def test_precomputed_silhouettes_leave_noise_out(X, truth):
    truth[::7] = -1
    found = silhouette_samples(metrics.pairwise_distances(X), truth, metric="precomputed")
    close(found, silhouette_samples(X, truth))


@pytest.mark.parametrize(
    ("store", "options"),
    [
        (np.asarray, {"metric": "chebyshev"}),
        (np.asarray, {"metric": "minkowski", "metric_params": {"p": 3}}),
        (np.asarray, {"metric": "mahalanobis", "metric_params": {"VI": np.diag([1.0, 2, 1])}}),
        (np.asarray, {"metric": "mahalanobis", "metric_params": {"V": np.diag([1.0, 2, 1])}}),
        (np.asarray, {"metric": largest_difference}),
        (sparse.csr_array, {}),
    ],
)
def test_density_by_any_metric(X, store, options):
    X = store(X[::2])
    ours, theirs = (module.DBSCAN(1.3, **options).fit(X) for module in (covey, cluster))
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    assert same_clusters(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.predict(X), ours.labels_)
    options = {"min_cluster_size": 10, "min_samples": 1, "copy": True, **options}
    ours = covey.HDBSCAN(store_centers="both", **options).fit(X)
    assert same_clusters(ours.labels_, cluster.HDBSCAN(**options).fit_predict(X))
    np.testing.assert_array_equal(ours.predict(ours.medoids_), range(3))


def test_numbers_as_text_and_labels_in_a_column(X, truth):
    model = covey.KMeans(3, init=CENTRES)
    np.testing.assert_array_equal(model.fit_predict(X.astype(str).tolist()), truth)
    assert silhouette_score(X, truth[:, None]) == silhouette_score(X, truth)


@pytest.mark.parametrize("kind", [covey.KMeans, covey.GaussianMixture])
def test_fit_predict_calls_the_fit_of_a_subclass(X, kind):
    class Mine(kind):
        def fit(self, X, y=None, **options):
            self.options_ = options
            return super().fit(X)

    (model := Mine(3)).fit_predict(X)
    assert model.options_ == ({"sample_weight": None} if kind is covey.KMeans else {})


class Tensor:
    """Refuses NumPy as PyTorch's does: with a gradient, or in bfloat16."""

    device = "cpu"

    def __init__(self, values, has_gradient=True, is_narrow=True):
        self._values, self._has_gradient, self._is_narrow = values, has_gradient, is_narrow

    def __len__(self):
        return len(self._values)

    def __array__(self, dtype=None, copy=None):
        if self._has_gradient:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")
        if self._is_narrow:
            raise TypeError("Got unsupported ScalarType BFloat16")
        return np.asarray(self._values, np.float32)

    def detach(self):
        return Tensor(self._values, False, self._is_narrow)

    def float(self):
        return Tensor(self._values, self._has_gradient, False)


def torch_tensor(values):
    torch = pytest.importorskip("torch")
    return torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)


USES = {
    "k-means": lambda X, w, t: covey.KMeans(3, init=t(CENTRES)).fit_transform(t(X), None, t(w)),
    "a list of rows": lambda X, w, t: covey.KMeans(3, init=CENTRES).fit_predict([*map(t, X)]),
    "centres": lambda X, w, t: (
        with_attributes(covey.MiniBatchKMeans(3), cluster_centers_=t(CENTRES))
        .partial_fit(t(X), None, t(w))
        .score(t(X), None, t(w))
    ),
    "mixture": lambda X, w, t: (
        covey.GaussianMixture(3, means_init=t(CENTRES)).fit(t(X), None, t(w)).bic(t(X), t(w))
    ),
    "PCA": lambda X, w, t: covey.PCA().fit(t(X)).inverse_transform(t(X)),
    "DBSCAN": lambda X, w, t: covey.DBSCAN(2).fit(t(X), None, t(w)).predict(t(X)),
    "HDBSCAN": lambda X, w, t: covey.HDBSCAN().fit_predict(t(X)),
    "Ward": lambda X, w, t: covey.AgglomerativeClustering().fit(t(X)).predict(t(X)),
    "silhouette": lambda X, w, t: silhouette_samples(t(X), t(w)),
    "cluster": lambda X, w, t: covey.cluster(t(X), k=3, method="kmeans").predict(t(X)),
    "images": lambda X, w, t: covey.cluster_images(t(X.reshape(-1, 2, 3)), 2, "kmeans").labels,
    "segment": lambda X, w, t: covey.segment(t(np.abs(X).reshape(10, 12, 3) / 16), 2).labels,
}


@pytest.mark.parametrize("tensor", [Tensor, torch_tensor])
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_tensors_in_bfloat16_and_with_gradients(X, truth, use, tensor):
    X, weights = np.round(4 * X) / 4, truth + 1.0  # which bfloat16 holds exactly
    np.testing.assert_array_equal(use(X, weights, tensor), use(X, weights, np.float32))
