"""covey finds the groups in your data."""

from typing import TYPE_CHECKING, Any

from covey._fork import import_in_turn

if TYPE_CHECKING:
    from covey import choose, datasets, metrics, options, plot
    from covey._core import runtime
    from covey.api import cluster, cluster_images, compare
    from covey.estimators.dbscan import DBSCAN
    from covey.estimators.hdbscan import HDBSCAN
    from covey.estimators.kmeans import KMeans
    from covey.estimators.minibatch import MiniBatchKMeans
    from covey.estimators.mixture import GaussianMixture
    from covey.estimators.pca import PCA
    from covey.inputs.images.colour import lab_from_rgb
    from covey.inputs.images.page import lift_pillow_limit
    from covey.outputs.files import check_outputs
    from covey.report.demo import write_demo
    from covey.result import Clustering, load
    from covey.segmentation.result import Segmentation, segment

__version__ = "0.1.0"
__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "PCA",
    "Clustering",
    "GaussianMixture",
    "KMeans",
    "MiniBatchKMeans",
    "Segmentation",
    "check_outputs",
    "choose",
    "cluster",
    "cluster_images",
    "compare",
    "datasets",
    "lab_from_rgb",
    "lift_pillow_limit",
    "load",
    "metrics",
    "options",
    "plot",
    "runtime",
    "segment",
    "write_demo",
]

# scikit-learn takes over a second to import, so each name loads on first use.
_HOMES = {
    "Clustering": "covey.result",
    "cluster": "covey.api",
    "cluster_images": "covey.api",
    "compare": "covey.api",
    "check_outputs": "covey.outputs.files",
    "lift_pillow_limit": "covey.inputs.images.page",
    "write_demo": "covey.report.demo",
    "runtime": "covey._core",
    "segment": "covey.segmentation.result",
    "Segmentation": "covey.segmentation.result",
    "lab_from_rgb": "covey.inputs.images.colour",
    "load": "covey.result",
    "DBSCAN": "covey.estimators.dbscan",
    "HDBSCAN": "covey.estimators.hdbscan",
    "GaussianMixture": "covey.estimators.mixture",
    "KMeans": "covey.estimators.kmeans",
    "MiniBatchKMeans": "covey.estimators.minibatch",
    "PCA": "covey.estimators.pca",
}


def __getattr__(name: str) -> Any:
    if name in ("choose", "datasets", "metrics", "options", "plot"):
        return import_in_turn(f"covey.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    globals()[name] = value = getattr(import_in_turn(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
