"""The clustering methods. Each is a module with a `METHOD`, loaded when it is first needed."""

from typing import Any

from covey._fork import import_in_turn

METHODS = {
    "auto": "covey.methods.auto",
    "kmeans": "covey.methods.kmeans",
    "gmm": "covey.methods.gmm",
    "dbscan": "covey.methods.dbscan",
    "hdbscan": "covey.methods.hdbscan",
    "ward": "covey.methods.ward",
    "spectral": "covey.methods.spectral",
    "graph": "covey.methods.graph",
}


def method_named(name: str) -> Any:
    """The `Method` of that name."""
    return import_in_turn(METHODS[name]).METHOD
