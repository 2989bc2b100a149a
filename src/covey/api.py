"""From whatever the user has to a `Clustering`."""

import inspect
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import structs

from covey._progress import Progress, no_progress
from covey._types import StrPath
from covey.inputs.streams.stream import connected, paths_in
from covey.methods import METHODS, method_named
from covey.options import FitParams, Options
from covey.pipeline.fitting import with_implied_method
from covey.pipeline.labelling import Assignment
from covey.pipeline.run import Fitter, preprocess, read_dataset
from covey.result import Clustering, result_of
from covey.rows.gpu import gpu_for
from covey.storage.archive import read_document

# The first of each is the default.
_IMAGE_METHODS = {
    "shape": ("spectral", "kmeans", "gmm"),
    "subject": ("graph", "spectral", "kmeans", "gmm"),
}


def cluster(
    data: Any,
    *,
    method: str = "auto",
    k: int | Literal["auto"] = "auto",
    eps: float | str = "auto",
    min_samples: int | None = None,
    min_cluster_size: int | None = None,
    pca: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    seed: int = 0,
    noise: bool = True,
    alternative: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    scale: Literal["auto", "standard", "none"] | None = None,
    per: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    text: Sequence[str] | None = None,
    model: StrPath | None = None,
    truth: Any = None,
    weights: Any = None,
    value: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    transpose: bool = False,
    scheduler: str | None = None,
    device: Any = None,
    progress: Progress = no_progress,
) -> Clustering:
    """Find the groups in the rows of `data`, or report that there are none.

    `data` is an array or memory map; a pandas, Polars or Arrow table; a Dask array or frame; or the
    path of a CSV, Excel, Parquet or .npy file, or a list of paths. It may be larger than memory.
    A table's columns are chosen and scaled; an array's are taken to be in one unit. A list of
    strings, or a table's column `text`, is clustered by topic; see docs/texts.md.

    Whatever is given is obeyed, and the rest is chosen. `eps` and `min_samples` imply DBSCAN, and
    `min_cluster_size` HDBSCAN. `pca` clusters that many principal components. With "cosine"
    only the rows' directions count, as suits embeddings, and nothing is scaled. Without `noise`,
    every usable row gets a cluster. `alternative` takes the first or second of the result's
    `alternatives`. From `columns` on, the options are those of the command line; see
    docs/tables.md. `truth` and `weights` may also be one class or number for each row. `progress`
    is called with a stage's name, the steps done, and the steps in all or None. The result keeps
    a reference to `data` for `plot`, `report` and `write`.

    With COVEY_GPU_KERNELS=1, `device="cuda"` or an array on a GPU runs k-means, mixtures and the
    search for neighbours there. A copy on the host serves for all else; see docs/scale.md.

    >>> import numpy as np, covey
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> covey.cluster(X).verdict
    'none'
    >>> X[:100] += 10
    >>> covey.cluster(X).sizes.tolist()
    [200, 100]
    """
    keywords = dict(locals())
    options = _options_in(keywords, data)
    options = replace(options, fit=with_implied_method(options.fit))
    with connected(options.read.scheduler):
        dataset = read_dataset(data, options, is_weighted=weights is not None)
        fitter = Fitter(dataset, options.fit, progress, truth, weights, options.columns.value)
        result = result_of(fitter, options.fit, paths_in(data), _call(cluster, data, keywords))
    fitter.silence()
    return result


def compare(
    data: Any, *, progress: Progress = no_progress, **options: Any
) -> dict[str, Clustering]:
    """Run several methods on the same rows, each with those of `cluster`'s options that it takes.

    Each result is under its method's title, and its `facts` have the `seconds` that it took.

    >>> import numpy as np, covey
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 10 * (np.arange(300) % 2)[:, None]
    >>> covey.compare(X)["K-means"].sizes.tolist()
    [150, 150]
    """
    if unknown := set(options) - (
        set(cluster.__kwdefaults__ or ()) - {"method", "pca", "alternative"}
    ):
        raise TypeError(f"compare() got an unexpected keyword argument {min(unknown)!r}")
    given, results = _options_in(options, data), {}
    truth, weights = options.get("truth"), options.get("weights")
    with connected(given.read.scheduler):
        dataset = read_dataset(data, given, is_weighted=weights is not None)
        fitter = Fitter(dataset, given.fit, progress, truth, weights, given.columns.value)
        fitter.problem()[0].natural_k  # noqa: B018  (shared work, so no method is timed with it)
        for name in METHODS:
            method = method_named(name)
            if not method.is_compared or not (weights is None or method.takes_weights):
                continue
            others: dict[str, Any] = {
                n: None for n in FitParams.method_parameters() if n not in method.parameters
            }
            params = replace(
                given.fit, method=name, k=None if method.parameters else given.fit.k, **others
            )
            call, started = _call(cluster, data, options | {"method": name}), time.perf_counter()
            results[method.title] = result = result_of(fitter, params, paths_in(data), call)
            result.facts["seconds"] = time.perf_counter() - started
    return results


def cluster_images(
    images: Any,
    k: int | Literal["auto"] = "auto",
    method: Literal["auto", "graph", "spectral", "kmeans", "gmm"] = "auto",
    *,
    by: Literal["shape", "subject"] = "shape",
    model: StrPath | None = None,
    pca: int | None = None,
    truth: Any = None,
    seed: int = 0,
    alternative: int = 0,
    device: Any = None,
    progress: Progress = no_progress,
) -> Clustering:
    """Sort small images, such as digits, glyphs or icons, by shape; or photos by subject.

    `images` is an array of count x height x width, with any channels last; a folder; or a list of
    pictures, IDX files or .npy files. By "shape", edges and colours count, but "kmeans" and "gmm"
    take raw pixels, or `pca` components of them. By "subject", a pretrained `model` describes each
    photo: a name on the Hugging Face Hub, or a folder. `truth`, for `scores` and the report, is a
    class per image, label files, or "folders". The result's `centers` are average images.
    `alternative` takes the first or second of its `alternatives`. `device` is as in `cluster`.

    >>> import covey
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> covey.cluster_images(digits.images, k=10, truth=digits.target).scores["accuracy"] > 0.9
    True
    """
    keywords = dict(locals())
    from covey.inputs.image_sets import open_images
    from covey.inputs.subjects import open_photos

    if by not in _IMAGE_METHODS:
        raise ValueError(f"`by` is shape or subject, not {by!r}")
    if method not in ("auto", *(methods := _IMAGE_METHODS[by])):
        raise ValueError(f"by {by}, `method` is one of auto, {', '.join(methods)}, not {method!r}")
    if model is not None and by != "subject":
        raise ValueError("`model` goes with `by='subject'`")
    chosen = methods[0] if method == "auto" else method
    settled = {"method": chosen, "device": gpu_for(device, images)}
    options = Options(FitParams.among(keywords | settled))
    source, files = open_photos(images, model, progress) if by == "subject" else open_images(images)
    if len(source.pixels) < 2:
        failures = [origin.failure for origin in source.origins if origin.error]
        raise ValueError(
            "; ".join(["there is only one image; clustering takes at least two", *failures[:1]])
        )
    dataset = preprocess(source, options)
    truth = dataset.preprocessor.resolve_truth(truth, source)
    call = _call(cluster_images, images, keywords | {"truth": None})
    fitter = Fitter(dataset, options.fit, progress, truth)
    result = result_of(fitter, options.fit, files, call)
    fitter.silence()
    return result


def load(path: StrPath, *, model: StrPath | None = None) -> Clustering:
    """The `Clustering` that `save` wrote. It predicts and describes, but has no rows to plot.

    `model` says where the pretrained model of the fit is now, if it has moved.
    """
    saved = read_document(Path(path).expanduser())
    preprocessor = saved.preprocessor
    if model is not None:
        if not hasattr(preprocessor, "model"):
            raise ValueError(f"{path} was fitted without a pretrained `model`")
        preprocessor = structs.replace(preprocessor, model=str(model))
    sizes = np.array([profile.size for profile in saved.profiles], np.int64)
    labels, confidence = saved.labels.astype(np.int32), saved.confidence.astype(np.float64)
    return Clustering(
        centers=saved.centres,
        treatments=saved.columns,
        method=saved.method,
        verdict=saved.verdict,
        reason=saved.reason,
        facts=dict(saved.facts),
        messages=saved.messages,
        given_names={p.cluster: p.given_name for p in saved.profiles if p.given_name},
        values=tuple(p.value for p in saved.profiles),
        _preprocessor=preprocessor,
        _model=saved.model,
        _assignment=Assignment(labels, confidence, sizes, saved.rows, saved.unlabelled),
        _profiles=partial(list, saved.profiles),
        _left_out=saved.left_out,
        _holds_rows=saved.holds_rows,
    )


def _options_in(keywords: dict[str, Any], data: Any) -> Options:
    device = gpu_for(keywords.get("device"), data)
    if device and keywords.get("scheduler"):
        raise ValueError("Dask's workers send no rows to a GPU; give `scheduler` or `device`")
    return Options.among(keywords | dict.fromkeys(_by_row(keywords)) | {"device": device})


def _by_row(keywords: dict[str, Any]) -> list[str]:
    """The keywords that give a value for each row, in place of a column's name."""
    return [name for name in ("truth", "weights") if np.ndim(keywords.get(name, ""))]


def _call(function: Any, data: Any, given: dict[str, Any]) -> str:
    """The call as a report shows it. A path is cut to its name, which gives away no folders."""
    by_row = _by_row(given)
    given = given | dict.fromkeys(by_row) | {"progress": no_progress, "device": None}
    if (model := given.get("model")) and Path(model).expanduser().is_dir():
        given["model"] = Path(model).name
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    changed = [
        f"{n}={given[n]!r}"
        for n in list(defaults)[1:]
        if n in given and repr(given[n]) != repr(defaults[n])
    ]
    if "weights" in by_row:
        changed.append("weights=weights")
    source = repr(Path(data).name) if isinstance(data, str | Path) else "data"
    return f"covey.{function.__name__}({', '.join([source, *changed])})"
