"""What the density methods ask about neighbours. Balls are closed, and hold their own centre."""

from typing import NamedTuple, Protocol

from covey._types import Array, Floats, Mask


class SpanningTree(NamedTuple):
    """A minimum spanning tree under mutual reachability: max(distance, both core distances)."""

    ends: Array  # (rows - 1) x 2
    lengths: Floats
    core_distances: Floats


class Neighbours(Protocol):
    count: int

    def weights_within(self, radius: float, weights: Floats | None, enough: float) -> Floats:
        """The weight in each row's ball. Counting may stop once it is above `enough`."""

    def groups_within(self, radius: float, members: Mask) -> Array:
        """A number per member, shared by those that a chain of balls joins; -1 for the rest."""

    def nearest(self, radius: float, seekers: Mask, sources: Mask) -> tuple[Array, Floats]:
        """For each seeker in turn, the nearest source in its ball or else -1, and the distance."""

    def spanning_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        """Core distances reach the `min_samples`-th row; other distances are divided by `alpha`."""
