"""The calls that users type, under default settings, and the same for scikit-learn.

Where scikit-learn has no such call, the peer is what its users would write in its place.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import data
from covey._types import Array

_SKLEARN_HOMES = {"GaussianMixture": "mixture", "PCA": "decomposition"}
_SILHOUETTE_ROWS = 5000  # of the peer's sample, where covey gives a verdict
_USUAL_KS = range(2, 16)
_WITHOUT_ROWS = {"get_covariance": (), "get_precision": (), "dbscan_clustering": (1.0,)}
_SCRIPTS = {
    "cluster": """
import sys, pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
table = pd.read_csv(sys.argv[1])
table["cluster"] = KMeans(8).fit_predict(StandardScaler().fit_transform(table))
table.to_csv(sys.argv[2], index=False)
""",
    "predict": """
import pickle, sys, pandas as pd
table = pd.read_csv(sys.argv[1])
table["cluster"] = pickle.load(open(sys.argv[3], "rb")).predict(table.to_numpy())
table.to_csv(sys.argv[2], index=False)
""",
    "choose-k": """
import sys, pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
X = StandardScaler().fit_transform(pd.read_csv(sys.argv[1]))
for k in range(2, 21):
    print(silhouette_score(X, KMeans(k).fit_predict(X)), GaussianMixture(k).fit(X).bic(X))
""",
    "compare": """
import sys, pandas as pd
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
X = StandardScaler().fit_transform(pd.read_csv(sys.argv[1]))
k = max(range(2, 16), key=lambda k: silhouette_score(X, KMeans(k).fit_predict(X)))
for model in KMeans(k), GaussianMixture(k), AgglomerativeClustering(k), DBSCAN(), HDBSCAN():
    labels = model.fit_predict(X)
    print(labels.max() > 0 and silhouette_score(X, labels))
""",
    "images": """
import sys, numpy as np
from sklearn.cluster import SpectralClustering
images = np.load(sys.argv[1])
model = SpectralClustering(10, affinity="nearest_neighbors")
np.savetxt(sys.argv[2], model.fit_predict(images.reshape(len(images), -1) / 255), "%d")
""",
    "segment": """
import sys, numpy as np
from PIL import Image
from sklearn.cluster import KMeans
rgb = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
model = KMeans(8).fit(rgb.reshape(-1, 3))
colours = model.cluster_centers_.astype(np.uint8)[model.labels_]
Image.fromarray(colours.reshape(rgb.shape)).save(sys.argv[2])
""",
}
_PHOTO = "photos/kodim23.png"


class Setting(NamedTuple):
    """Which library is being timed, the data folder, and a folder for files."""

    is_covey: bool
    folder: Path
    scratch: Path

    def estimator(self, name: str, *arguments: Any, **options: Any) -> Any:
        if name == "GraphClustering" and not self.is_covey:
            name, options = "SpectralClustering", options | {"affinity": "nearest_neighbors"}
        module = "covey" if self.is_covey else f"sklearn.{_SKLEARN_HOMES.get(name, 'cluster')}"
        model = getattr(import_module(module), name)(*arguments, **options)
        if hasattr(model, "random_state"):
            model.random_state = 0  # `set_params` takes as long as a small fit
        return model

    def rows(self, name: str) -> Any:
        """An array, or a data frame if the name ends in "frame"."""
        X = _rows(name.removesuffix(" frame"), self.folder)
        return pd.DataFrame(X).add_prefix("x") if name.endswith(" frame") else X


Call = Callable[[Setting], Callable[[], Any]]


@cache
def _rows(name: str, folder: Path) -> Array:
    """Rows by a name such as "blobs 2000x10". Blobs are eight groups, and a cloud has none."""
    kind, shape = name.split()
    count, columns = map(int, shape.split("x"))
    rng = np.random.default_rng(0)
    match kind:
        case "cloud":
            return rng.normal(size=(count, columns))
        case "blobs":
            return rng.normal(rng.normal(0, 4, (8, columns))[rng.integers(8, size=count)])
        case "text":  # unit vectors in 100 loose topics, with a slowly falling spectrum
            topics = rng.normal(0, 0.7, (100, columns))[rng.integers(100, size=count)]
            X = rng.normal(topics) / np.arange(1, columns + 1) ** 0.3
            return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
        case "pixels":
            return data.pixels(folder, count)
        case "lidar":
            return data.lidar(folder)[:count]
        case "mnist" if columns == 784:
            return data.mnist(folder)[:count].astype(np.float32)
        case "mnist":
            return data.mnist_components(folder, columns)[:count].copy()
        case _:
            path = folder / f"labelled/{kind}.csv.gz"
            return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(columns))


def _fit(method: str, name: str, rows: str, options: dict[str, Any], setting: Setting) -> Any:
    X = setting.rows(rows)
    return lambda: getattr(setting.estimator(name, **options), method)(X)


def _by_nearest_row(X: Array, labels: Array) -> Any:
    """The peer of a `predict` that scikit-learn lacks."""
    return import_module("sklearn.neighbors").KNeighborsClassifier(1).fit(X, labels)


def _use(
    method: str, name: str, rows: str, count: int, options: dict[str, Any], setting: Setting
) -> Any:
    X = setting.rows(rows)
    model = setting.estimator(name, **options).fit(X[:5000])
    if not hasattr(model, method):
        model = _by_nearest_row(X[:5000], model.labels_)
    if method in _WITHOUT_ROWS:
        return partial(getattr(model, method), *_WITHOUT_ROWS[method])
    if method == "sample":
        return partial(model.sample, count)
    X = model.transform(X[:count]) if method == "inverse_transform" else X[:count]
    return partial(getattr(model, method), X)


def _fits(name: str, *jobs: Any, method: str = "fit", **options: Any) -> Iterator[tuple[str, Call]]:
    """A job is a name of rows, or that and more options."""
    for job in jobs:
        rows, own = (job, options) if isinstance(job, str) else (job[0], options | job[1])
        label = f"{name}({', '.join(map(str, own.values()))}).{method} {rows}"
        yield label, partial(_fit, method, name, rows, own)


def _uses(name: str, methods: str, rows: str, **options: Any) -> Iterator[tuple[str, Call]]:
    """Each method, on one row and on all."""
    for method in methods.split():
        every = int(rows.split()[1].split("x")[0])
        for count in (every,) if method in _WITHOUT_ROWS else (1, every):
            label = f"{name}({', '.join(map(str, options.values()))}).{method} {count} of {rows}"
            yield label, partial(_use, method, name, rows, count, options)


def _metric(name: str, rows: str, setting: Setting) -> Any:
    X = setting.rows(rows)
    labels = np.argsort(np.argsort(X[:, 0])) * 8 // len(X)
    metrics = import_module("covey.metrics" if setting.is_covey else "sklearn.metrics")
    return partial(getattr(metrics, name), X, labels)


def _agreement(name: str, count: int, setting: Setting) -> Any:
    truth, found = np.random.default_rng(0).integers(10, size=(2, count))
    if setting.is_covey:
        return partial(getattr(import_module("covey.metrics"), name), truth, found)
    table = partial(import_module("sklearn.metrics.cluster").contingency_matrix, truth, found)
    if name == "purity":
        return lambda: table().max(axis=0).sum() / count
    matched = import_module("scipy.optimize").linear_sum_assignment
    return lambda: (counts := table())[matched(counts, maximize=True)].sum() / count


def _judged_kmeans(setting: Setting, X: Array, ks: range) -> tuple[float, int]:
    """The best silhouette, and its k."""
    score = partial(import_module("sklearn.metrics").silhouette_score, sample_size=_SILHOUETTE_ROWS)
    return max((score(X, setting.estimator("KMeans", k).fit_predict(X)), k) for k in ks)


def _cluster(rows: str, k: int | None, setting: Setting) -> Any:
    X = setting.rows(rows)
    if setting.is_covey:
        return partial(import_module("covey").cluster, X, k=k or "auto")
    return partial(_judged_kmeans, setting, X, _USUAL_KS)


def _sweep(name: str, rows: str, setting: Setting) -> Any:
    X, ks = setting.rows(rows), range(2, 11)
    if setting.is_covey:
        return partial(getattr(import_module("covey.choose"), name), X, ks[-1])
    if name == "kmeans_sweep":
        return partial(_judged_kmeans, setting, X, ks)
    if name == "ward_sweep":
        return lambda: setting.estimator("AgglomerativeClustering", compute_distances=True).fit(X)
    return lambda: [setting.estimator("GaussianMixture", k).fit(X).bic(X) for k in ks]


def _choose_eps(rows: str, setting: Setting) -> Any:
    """The peer reads eps off the curve of distances to the fifth neighbour, and tries it."""
    X = setting.rows(rows)
    if setting.is_covey:
        return partial(import_module("covey.choose").choose_eps, X)
    search = import_module("sklearn.neighbors").NearestNeighbors()

    def run() -> Any:
        eps = np.quantile(search.fit(X).kneighbors(X)[0][:, -1], 0.9)
        return setting.estimator("DBSCAN", eps).fit(X)

    return run


def _compare(rows: str, setting: Setting) -> Any:
    X = setting.rows(rows)
    if setting.is_covey:
        return partial(import_module("covey").compare, X)

    def run() -> None:
        k = _judged_kmeans(setting, X, _USUAL_KS)[1]
        setting.estimator("GaussianMixture", k).fit_predict(X)
        setting.estimator("AgglomerativeClustering", k).fit(X)
        setting.estimator("DBSCAN").fit(X)
        setting.estimator("HDBSCAN").fit(X)

    return run


def _loaded(method: str, rows: str, count: int, setting: Setting) -> Any:
    """A saved model's labels. covey scales a frame's columns, and so must its peer."""
    X = setting.rows(rows)
    if setting.is_covey:
        covey, path = import_module("covey"), setting.scratch / f"{method}{rows}{count}.covey"
        covey.cluster(X, method=method).save(path)
        return partial(covey.load(path).predict, X[:count])
    model = setting.estimator("GaussianMixture" if method == "gmm" else "KMeans", 8)
    if isinstance(X, pd.DataFrame):
        scaler = import_module("sklearn.preprocessing").StandardScaler()
        model = import_module("sklearn.pipeline").make_pipeline(scaler, model)
    model.fit(X)
    model = _by_nearest_row(X, model.labels_) if method == "hdbscan" else model
    return partial(model.predict, X[:count])


def _segment(setting: Setting) -> Any:
    rgb = np.asarray(Image.open(setting.folder / _PHOTO).convert("RGB"))
    if setting.is_covey:
        return partial(import_module("covey").segment, rgb, 8)
    return lambda: setting.estimator("KMeans", 8).fit_predict(rgb.reshape(-1, 3))


def _images(setting: Setting) -> Any:
    X = setting.rows("mnist 5000x784")
    if setting.is_covey:
        return partial(import_module("covey").cluster_images, X.reshape(-1, 28, 28), 10)
    return lambda: setting.estimator("GraphClustering", 10).fit(X)


def _command(name: str, rows: str, setting: Setting) -> Any:
    """A whole process, from a CSV file to a labelled one."""
    X, source = setting.rows(rows), setting.scratch / "rows.csv"
    output, model = setting.scratch / "labelled.csv", setting.scratch / "model.covey"
    np.savetxt(source, X, "%.4f", ",", header=",".join("abcdefghij"), comments="")
    model.unlink(missing_ok=True)
    if setting.is_covey:
        import_module("covey").cluster(source, k=8, method="kmeans").save(model)
        own = {
            "cluster": [source, "-k", "8", "--method", "kmeans", "-o", output],
            "predict": [model, source, "-o", output],
            "choose-k": [source],
            "compare": [source],
        }
        return partial(_run, output, "-m", "covey", name, *own[name])
    model.write_bytes(pickle.dumps(setting.estimator("KMeans", 8).fit(X)))
    return partial(_run, output, "-c", _SCRIPTS[name], source, output, model)


def _segment_command(setting: Setting) -> Any:
    photo, output = setting.folder / _PHOTO, setting.scratch / "segments.png"
    if setting.is_covey:
        return partial(_run, output, "-m", "covey", "segment", photo, "-k", "8", "-o", output)
    return partial(_run, output, "-c", _SCRIPTS["segment"], photo, output)


def _images_command(setting: Setting) -> Any:
    source, output = setting.scratch / "digits.npy", setting.scratch / "sorted.csv"
    np.save(
        source, (255 * setting.rows("mnist 5000x784")).round().astype(np.uint8).reshape(-1, 28, 28)
    )
    if setting.is_covey:
        return partial(_run, output, "-m", "covey", "images", source, "-k", "10", "-o", output)
    return partial(_run, output, "-c", _SCRIPTS["images"], source, output)


def _run(output: Path, *arguments: Any) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    output.unlink(missing_ok=True)


def _estimator_calls() -> Iterator[tuple[str, Call]]:
    small, medium = ("iris 150x4", "blobs 2000x10"), ("blobs 50000x20", "cloud 50000x20")
    yield from _fits("KMeans", *small, *medium, "pixels 2000000x3", "mnist 20000x784", n_clusters=8)
    yield from _fits("KMeans", "text 30000x384", n_clusters=200)
    yield from _uses("KMeans", "predict transform score", "blobs 300000x20", n_clusters=8)
    yield from _uses("KMeans", "predict transform", "text 30000x384", n_clusters=200)
    yield from _fits("KMeans", "blobs 2000x10 frame", n_clusters=8)
    yield from _uses("KMeans", "predict", "blobs 300000x20 frame", n_clusters=8)
    yield from _fits("MiniBatchKMeans", *small, "blobs 300000x20", "text 30000x384", n_clusters=8)
    yield from _uses("MiniBatchKMeans", "partial_fit", "blobs 1000x20", n_clusters=8)
    yield from _uses("MiniBatchKMeans", "predict", "blobs 300000x20", n_clusters=8)
    yield from _fits("KMeans", "blobs 50000x20", method="fit_transform", n_clusters=8)
    large = "blobs 300000x20", "blobs 10000x128", "pixels 300000x3", "mnist 20000x20"
    yield from _fits("GaussianMixture", ("iris 150x4", {"n_components": 3}))
    yield from _fits("GaussianMixture", small[1], "cloud 20000x10", *large, n_components=8)
    for kind in ("tied", "diag", "spherical"):
        shapes = "blobs 2000x10", "blobs 50000x20"
        yield from _fits("GaussianMixture", *shapes, n_components=8, covariance_type=kind)
    scores = "predict predict_proba score_samples bic sample"
    yield from _uses("GaussianMixture", scores, "blobs 300000x20", n_components=8)
    yield from _fits("PCA", *small, "blobs 1000000x20", "text 30000x384", "text 500x5000")
    yield from _fits("PCA", "mnist 20000x784", method="fit_transform", n_components=50)
    yield from _uses("PCA", "transform inverse_transform score", "text 30000x384", n_components=50)
    yield from _uses("PCA", "get_covariance get_precision", "text 5000x384", n_components=50)
    yield from _uses("PCA", "transform", "blobs 300000x20", n_components=2)
    yield from _fits("DBSCAN", *small, "lidar 100000x3", "cloud 50000x4", "text 10000x384")
    yield from _fits("HDBSCAN", *small, "lidar 20000x3", "cloud 10000x10", "text 2000x384")
    yield from _fits("AgglomerativeClustering", *small, "lidar 10000x3", "text 3000x384")
    for name in ("DBSCAN", "HDBSCAN", "AgglomerativeClustering"):
        yield from _uses(name, "predict", "blobs 50000x4")
    yield from _uses("HDBSCAN", "predict", "text 2000x384")
    yield from _uses("HDBSCAN", "dbscan_clustering", "blobs 5000x4")
    shapes = "iris 150x4", "cloud 500x2", "cloud 2000x4"
    yield from _fits("SpectralClustering", *shapes, n_clusters=3)
    yield from _fits("SpectralClustering", *shapes, n_clusters=3, affinity="nearest_neighbors")
    yield from _fits("GraphClustering", "text 5000x384", n_clusters=20)
    yield from _uses("GraphClustering", "predict", "text 3000x384", n_clusters=20)


def _other_calls() -> Iterator[tuple[str, Call]]:
    for rows in ("iris 150x4", "blobs 10000x10", "text 10000x384"):
        yield f"silhouette_score {rows}", partial(_metric, "silhouette_score", rows)
    yield (
        "silhouette_samples blobs 2000x10",
        partial(_metric, "silhouette_samples", "blobs 2000x10"),
    )
    for name in ("calinski_harabasz_score", "davies_bouldin_score"):
        for rows in ("iris 150x4", "blobs 300000x20"):
            yield f"{name} {rows}", partial(_metric, name, rows)
    for name in ("purity", "matched_accuracy"):
        for count in (150, 1_000_000):
            yield f"{name} {count}", partial(_agreement, name, count)
    for name in ("kmeans_sweep", "mixture_sweep"):
        yield f"{name} blobs 10000x10", partial(_sweep, name, "blobs 10000x10")
    yield "ward_sweep blobs 5000x10", partial(_sweep, "ward_sweep", "blobs 5000x10")
    yield "choose_eps blobs 20000x4", partial(_choose_eps, "blobs 20000x4")
    yield "compare blobs 2000x10", partial(_compare, "blobs 2000x10")
    tables = "iris 150x4", "wine 178x13", "wdbc 569x30", "blobs 2000x10"
    for rows in (*tables, "blobs 300000x20", "cloud 20000x10", "text 10000x384"):
        yield f"cluster {rows}", partial(_cluster, rows, None)
    for method, kind in (("kmeans", ""), ("kmeans", " frame"), ("gmm", ""), ("hdbscan", "")):
        for count in (1, 20_000):
            call = partial(_loaded, method, f"blobs 20000x4{kind}", count)
            yield f"load({method}).predict {count}{kind}", call
    yield "segment", _segment
    yield "cluster_images", _images
    yield "covey segment", _segment_command
    yield "covey images", _images_command
    for name in ("choose-k", "compare"):
        yield f"covey {name} blobs 2000x10", partial(_command, name, "blobs 2000x10")
    for name in ("cluster", "predict"):
        for rows in ("blobs 2000x10", "blobs 300000x10"):
            yield f"covey {name} {rows}", partial(_command, name, rows)


CALLS: dict[str, Call] = dict([*_estimator_calls(), *_other_calls()])
