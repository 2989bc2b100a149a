"""Scores for a clustering. Everywhere, the label -1 is noise and not a cluster."""

from covey.metrics.agreement import matched_accuracy, purity
from covey.metrics.dispersion import calinski_harabasz_score, davies_bouldin_score
from covey.metrics.silhouette import silhouette_samples, silhouette_score

__all__ = [
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "matched_accuracy",
    "purity",
    "silhouette_samples",
    "silhouette_score",
]
