"""Lays rows flat for the map: by their components, or by their neighbours if that is clearer."""

import numpy as np

from covey._types import Array, Floats, Labels
from covey.drawing.flat import FlatView
from covey.model.fit import sample_of_clusters
from covey.model.predictors import Centres
from covey.model.projection import principal_components
from covey.neighbours.graph import find_neighbours

_LANDMARKS, _NEIGHBOURS, _COMPONENTS = 2000, 10, 32
_WORTH_A_LAYOUT = 0.1  # the share of neighbours that two components put in the wrong cluster
_STEPS, _REPELLED = 150, 15


def lay_out(values: Array, names: list[str], labels: Labels) -> FlatView:
    """The rows in two coordinates, which have no names if they come from the neighbour graph."""
    if values.shape[1] <= 2 or len(values) <= 2 * _NEIGHBOURS:
        return FlatView.of(values, names)
    landmarks = sample_of_clusters(labels, _LANDMARKS)
    view, known = FlatView.of(values[landmarks], names), labels[landmarks]
    flat_agreement = np.mean(known[_nearest(view.points)] == known[:, None])
    if flat_agreement < 1 - _WORTH_A_LAYOUT:
        count = min(_COMPONENTS, values.shape[1], len(landmarks) - 1)
        reduced = principal_components(values[landmarks], count)[0].transform(values)
        nearest = _nearest(reduced[landmarks])
        if np.mean(known[nearest] == known[:, None]) - flat_agreement > _WORTH_A_LAYOUT:
            return FlatView(_by_neighbours(reduced, landmarks, nearest, view.points), "", "")
    assert view.projection is not None
    return FlatView(view.projection.transform(values), view.x_name, view.y_name)


def _nearest(values: Array) -> Array:
    return find_neighbours(values, _NEIGHBOURS, seed=0).nearest


def _by_neighbours(values: Array, landmarks: Array, nearest: Array, start: Floats) -> Floats:
    """The landmarks are laid out, and each other row is scattered round the nearest of them."""
    rng = np.random.default_rng(0)
    places = _settled(nearest, start, rng)
    spacing = np.abs(places[nearest] - places[:, None]).min(axis=1)
    homes = Centres(values[landmarks].astype(np.float64)).predict(values)[0]
    points = places[homes] + np.median(spacing) * (rng.normal(size=(len(values), 2)) @ [1, 1j])
    points[landmarks] = places
    return np.column_stack([points.real, points.imag])


def _settled(nearest: Array, start: Floats, rng: np.random.Generator) -> Array:
    """Places in the complex plane, where neighbours attract and random pairs repel, as in UMAP."""
    count, tails = len(nearest), nearest.ravel()
    places = (3 * start / start.std() @ [1, 1j]).astype(np.complex64)
    for rate in np.linspace(0.5, 0, _STEPS, endpoint=False).tolist():
        offsets = places.take(nearest) - places[:, None]
        pulls = offsets / (1 + np.abs(offsets) ** 2)
        offsets = places[:, None] - places.take(rng.integers(count, size=(count, _REPELLED)))
        squares = np.abs(offsets) ** 2
        pushes = offsets / ((0.05 + squares) * (1 + squares))
        moves = pulls.sum(axis=1) + 4 * pushes.sum(axis=1)
        np.subtract.at(moves, tails, pulls.ravel())
        places += rate / 2 * moves
    return places
