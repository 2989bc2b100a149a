"""covey.cluster and covey.cluster_images: from whatever the user has to a `Clustering`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from covey.groups import Recipe, no_progress
from covey.inputs.tables.prepare import Wishes
from covey.inputs.tables.read import is_path
from covey.inputs.tables.table import Hints
from covey.outcome import Study
from covey.outputs.files import input_path
from covey.reading import read_for, read_images_for, with_truth
from covey.result import Clustering


def cluster(
    data: Any,
    *,
    method: Literal["auto", "kmeans", "gmm", "dbscan", "hdbscan", "spectral"] = "auto",
    k: int | Literal["auto"] = "auto",
    eps: float | str = "auto",
    min_samples: int | None = None,
    min_cluster_size: int | None = None,
    pca: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    scale: Literal["auto", "standard", "none"] | None = None,
    lat: str | None = None,
    lon: str | None = None,
    truth: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
) -> Clustering:
    """Find the groups in the rows of `data`, or report that there are none.

    `data` is an array, a pandas, Polars or Arrow table, or the path of a CSV, Excel, Parquet or
    .npy file. A table's columns are chosen and scaled; an array's are taken to be in one unit.

    Whatever is given is obeyed, and the rest is chosen. `eps` and `min_samples` imply DBSCAN, and
    `min_cluster_size` HDBSCAN. `pca` clusters that many principal components. With "cosine"
    only the rows' directions count, as suits embeddings, and nothing is scaled. From `columns` on,
    the options are those of the command line; see docs/tables.md. `truth` may also be one class for
    each row. The result keeps a reference to `data` for `plot`, `stability` and `report`.

    >>> import numpy as np, covey
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> covey.cluster(X).verdict
    'none'
    >>> X[:100] += 10
    >>> covey.cluster(X).sizes.tolist()
    [200, 100]
    """
    classes, truth = (truth, None) if np.ndim(truth) else (None, truth)
    call = python_call("cluster", data, locals(), cluster.__kwdefaults__ or {})
    if metric not in ("euclidean", "cosine"):
        raise ValueError(f"metric is 'euclidean' or 'cosine', not {metric!r}")
    sizes = min_samples, min_cluster_size
    recipe = Recipe(method, None if k == "auto" else k, seed, pca, None, *sizes, metric == "cosine")
    lat, lon, truth = (None if name is None else str(name) for name in (lat, lon, truth))
    wishes = Wishes(_names(columns), _names(ignore), scale, lat, lon, truth)
    hints = Hints(separator, header, decimal, sheet, encoding, _names(missing))
    dataset, recipe = read_for(data, hints, wishes, recipe, eps)
    dataset = dataset if classes is None else with_truth(dataset, classes)
    inputs = (input_path(data),) if is_path(data) else ()
    return Clustering(Study(dataset, recipe, no_progress, call), inputs)


def cluster_images(
    images: Any,
    k: int | Literal["auto"] = "auto",
    method: Literal["spectral", "kmeans", "gmm"] = "spectral",
    *,
    pca: int | None = None,
    truth: Any = None,
    seed: int = 0,
) -> Clustering:
    """Sort small images, such as digits, glyphs or icons, into groups.

    `images` is an array of count x height x width, with any channels last; a folder; or a list of
    pictures, IDX files or .npy files. "spectral" goes by shape and colour, and the others by raw
    pixels, or by `pca` components of them. `truth`, for `scores` and the report, is a class per
    image, label files, or "folders". The result's `centers` are average images.

    >>> import covey
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> covey.cluster_images(digits.images, k=10, truth=digits.target).scores["accuracy"] > 0.9
    True
    """
    from covey.inputs.images.folders import input_files

    shown = {"k": k, "method": method, "pca": pca, "seed": seed}
    call = python_call("cluster_images", images, shown, dict.fromkeys(shown))
    images = list(images) if hasattr(images, "__next__") else images
    files = input_files(images)
    recipe = Recipe(method, None if k == "auto" else k, seed, pca)
    study = Study(*read_images_for(files or images, recipe, truth), no_progress, call)
    return Clustering(study, tuple(file.absolute() for file in files))


def python_call(function: str, data: Any, given: dict[str, Any], defaults: dict[str, Any]) -> str:
    """The call as a report shows it. A path is cut to its name, which gives away no folders."""
    changed = [
        f"{n}={given[n]!r}" for n, usual in defaults.items() if repr(given[n]) != repr(usual)
    ]
    source = repr(Path(data).name) if is_path(data) else "data"
    return f"covey.{function}({', '.join([source, *changed])})"


def _names(names: Sequence[str] | None) -> tuple[str, ...]:
    return () if names is None else (names,) if isinstance(names, str) else tuple(map(str, names))
