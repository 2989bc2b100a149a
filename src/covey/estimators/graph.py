"""The GraphClustering estimator."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin

from covey._types import Labels
from covey.estimators.common import generator, input_array
from covey.estimators.parameters import Count, Device, Seed, check_parameters
from covey.methods.graph_answers import Communities
from covey.rows.gpu import gpu_for
from covey.rows.homes import on_host
from covey.rows.local import LocalRows


class GraphClustering(ClusterMixin, BaseEstimator):
    """Communities in the graph of nearest neighbours, for embeddings and other wide rows.

    Rows of more than 50 columns are compared by their direction from the mean, and others by
    Euclidean distance. No row is left as noise, and the fitted estimator holds no row.

    Parameters
    ----------
    n_clusters : int, optional
        By default, as many as change least with the resolution, or one if the rows form one cloud.
    random_state : int, RandomState, Generator or None, default=0
    device : {"cuda", "cuda:N", "cpu"} or torch.device, optional
        Where to search for neighbours; by default, where X is. The rest, `predict` included, is
        done on the CPU, and results are NumPy arrays. A GPU needs ``covey[gpu]``
        and ``COVEY_GPU_KERNELS=1``.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Numbered from the largest cluster.
    probabilities_ : array of shape (n_samples,)
        The confidence in each label.
    cluster_centers_ : array of shape (n_clusters_, n_features)
    n_clusters_ : int
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> import numpy as np
    >>> from covey import GraphClustering
    >>> rng = np.random.default_rng(0)
    >>> topics = rng.normal(size=(3, 100))
    >>> model = GraphClustering().fit(rng.normal(topics.repeat([90, 60, 30], axis=0)))
    >>> model.n_clusters_, model.predict(topics).tolist()
    (3, [0, 1, 2])
    """

    device: Device = None

    def __init__(
        self, n_clusters: Count | None = None, *, random_state: Seed = 0, device: Device = None
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the clusters of X."""
        check_parameters(self, GraphClustering)
        device = gpu_for(self.device, X)
        values = input_array(self, on_host(X), fitting=True)
        k = None if self.n_clusters is None else int(self.n_clusters)
        if k and k > len(values):
            raise ValueError(f"n_samples={len(values)} should be >= n_clusters={k}")
        seed = int(generator(self.random_state).integers(2**31))
        fit = Communities(values, LocalRows(values), seed, device).fit(k).by_size()
        self.labels_, self.probabilities_ = fit.labels, fit.confidence
        self.cluster_centers_, self.n_clusters_ = fit.centres, fit.k
        self._model = fit.model
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The likeliest cluster of each row."""
        values = input_array(self, on_host(X), fitting=False)
        return self._model.predict(values)[0]
