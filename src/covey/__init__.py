"""covey finds the groups in your data."""

from typing import TYPE_CHECKING, Any

from covey._fork import import_in_turn

if TYPE_CHECKING:
    from covey import choose as choose
    from covey import datasets as datasets
    from covey import metrics as metrics
    from covey import options as options
    from covey import plot as plot
    from covey._core import runtime as runtime
    from covey.api import cluster as cluster
    from covey.api import cluster_images as cluster_images
    from covey.api import compare as compare
    from covey.api import load as load
    from covey.estimators.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from covey.estimators.dbscan import DBSCAN as DBSCAN
    from covey.estimators.graph import GraphClustering as GraphClustering
    from covey.estimators.hdbscan import HDBSCAN as HDBSCAN
    from covey.estimators.kmeans import KMeans as KMeans
    from covey.estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from covey.estimators.mixture import GaussianMixture as GaussianMixture
    from covey.estimators.pca import PCA as PCA
    from covey.estimators.spectral import SpectralClustering as SpectralClustering
    from covey.inputs.images.colour import lab_from_rgb as lab_from_rgb
    from covey.inputs.images.page import lift_pillow_limit as lift_pillow_limit
    from covey.outputs.files import check_outputs as check_outputs
    from covey.outputs.sorting import check_sort_folder as check_sort_folder
    from covey.report.demo import write_demo as write_demo
    from covey.result import Clustering as Clustering
    from covey.segmentation.result import Segmentation as Segmentation
    from covey.segmentation.result import segment as segment

__version__ = "0.1.0"

# scikit-learn takes over a second to import, so each name loads on first use.
_HOMES = {
    "Clustering": "covey.result",
    "cluster": "covey.api",
    "cluster_images": "covey.api",
    "compare": "covey.api",
    "check_outputs": "covey.outputs.files",
    "check_sort_folder": "covey.outputs.sorting",
    "lift_pillow_limit": "covey.inputs.images.page",
    "write_demo": "covey.report.demo",
    "runtime": "covey._core",
    "segment": "covey.segmentation.result",
    "Segmentation": "covey.segmentation.result",
    "lab_from_rgb": "covey.inputs.images.colour",
    "load": "covey.api",
    "AgglomerativeClustering": "covey.estimators.agglomerative",
    "DBSCAN": "covey.estimators.dbscan",
    "HDBSCAN": "covey.estimators.hdbscan",
    "GaussianMixture": "covey.estimators.mixture",
    "GraphClustering": "covey.estimators.graph",
    "KMeans": "covey.estimators.kmeans",
    "MiniBatchKMeans": "covey.estimators.minibatch",
    "PCA": "covey.estimators.pca",
    "SpectralClustering": "covey.estimators.spectral",
}
_SUBMODULES = ("choose", "datasets", "metrics", "options", "plot")
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_in_turn(f"covey.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    globals()[name] = value = getattr(import_in_turn(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
