"""Plain matplotlib drawings. Each takes an optional `ax` and returns it.

Of many rows, a sample is drawn, and the axis says so.
"""

from covey.plot.animation import Animation, animate_kmeans, animate_mixture
from covey.plot.curves import criteria, elbow, explained_variance, k_distances, silhouettes
from covey.plot.files import save
from covey.plot.mixtures import bell_curves, density, ellipses, memberships, surface
from covey.plot.pictures import images, reconstructions, segments
from covey.plot.points import clusters, core_points
from covey.plot.regions import voronoi
from covey.plot.style import panels
from covey.plot.trees import dendrogram

__all__ = [
    "Animation",
    "animate_kmeans",
    "animate_mixture",
    "bell_curves",
    "clusters",
    "core_points",
    "criteria",
    "dendrogram",
    "density",
    "elbow",
    "ellipses",
    "explained_variance",
    "images",
    "k_distances",
    "memberships",
    "panels",
    "reconstructions",
    "save",
    "segments",
    "silhouettes",
    "surface",
    "voronoi",
]
