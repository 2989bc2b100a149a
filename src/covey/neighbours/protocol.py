"""What the density methods ask about neighbours. Balls are closed, and hold their own centre."""

from typing import NamedTuple, Protocol

from covey._types import Array, Floats, Mask


class SpanningTree(NamedTuple):
    """A minimum spanning tree under mutual reachability: max(distance, both core distances)."""

    ends: Array  # (rows - 1) x 2
    lengths: Floats
    core_distances: Floats


class Neighbours(Protocol):
    """A neighbour search. Except in `spanning_tree`, arrays are by point, not by row.

    Equal rows may share a point, and points are in any order.
    """

    def point_weights(self, weights: Floats | None) -> Floats | None:
        """The weight at each point, from that of each row. None stands for all ones."""

    def by_row(self, by_point: Array) -> Array:
        """For each row, the value at its point."""

    def weights_within(self, radius: float, weights: Floats | None, enough: float) -> Floats:
        """The weight in each point's ball. Counting may stop once it is above `enough`."""

    def groups_within(self, radius: float, members: Mask) -> Array:
        """A number per member, shared by those that a chain of balls joins; -1 for the rest."""

    def nearest(self, radius: float, seekers: Mask, sources: Mask) -> Array:
        """For each seeker in turn, the nearest source in its ball, or else -1."""

    def spanning_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        """Core distances reach the `min_samples`-th row; other distances are divided by `alpha`."""
