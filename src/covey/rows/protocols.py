"""What the algorithms ask of rows, wherever those live. Only small statistics come back."""

from typing import NamedTuple, Protocol

from covey._types import Floats, Labels, Mask


class Totals(NamedTuple):
    """The clusters that a set of centres makes. An empty cluster's mean is its centre."""

    weights: Floats
    means: Floats
    scatters: Floats  # weighted squared distances to the mean
    inertia: float  # weighted squared distances to the centres


class Partition(Protocol):
    """The rows' nearest centres. It is a cache: any centres may follow any others."""

    labels: Labels

    def assign(self, centres: Floats) -> Totals:
        """Give each row to its nearest centre; of equally near ones, the first."""

    def farthest_rows(self) -> tuple[Floats, Floats]:
        """Each cluster's row farthest from its centre, and the squared distance."""

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        """Look at the chosen clusters along one unit axis each.

        Returns each one's scatter matrix times its axis, and a histogram over +-span whose bins
        hold a weight and a weighted sum of positions.
        """


class Seeder(Protocol):
    """The rows' potentials: weight times squared distance to the nearest seed, if there is one."""

    def draw(self, fractions: Floats, /) -> Floats | None:
        """The rows at these fractions of the total potential, or None if that is zero."""

    def weigh(self, candidates: Floats, /) -> Floats:
        """Numbers in proportion to the potential that each candidate would remove."""

    def add(self, point: Floats, candidate: int, /) -> None:
        """Add a seed; `candidate` is its place in the last `weigh`, or -1."""


class Rows(Protocol):
    """Weighted rows. Everything that passes in or out is in working units; see `Units`."""

    count: int
    columns: int
    on_sphere: bool  # rows are read at unit length, and centres belong there too

    def partition(self, clusters: int) -> Partition: ...

    def seeder(self, clusters: int) -> Seeder: ...

    def distinct(self) -> tuple[Floats, Floats]:
        """The distinct rows that have weight, in a fixed order, and their weights."""
