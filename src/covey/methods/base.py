"""What the pipeline asks of a method."""

from abc import ABC, abstractmethod
from typing import ClassVar

from covey._progress import Progress
from covey.choose.problem import Problem
from covey.model.fit import Fit
from covey.options import FitParams
from covey.rows.protocols import Rows


class Method(ABC):
    title: ClassVar[str]
    # The parameters that it takes besides k. The first settles the number of clusters.
    parameters: ClassVar[tuple[str, ...]] = ()
    is_by_density: ClassVar[bool] = False  # so its parameters suit one number of rows alone
    is_compared: ClassVar[bool] = True  # by covey.compare
    has_alternatives: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True
    needs_every_row: ClassVar[bool] = True  # in memory, so that a sample would change its answer

    @abstractmethod
    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        """The parameters with nothing left to choose, and a sentence on how they were chosen."""

    @abstractmethod
    def fit(self, problem: Problem, params: FitParams) -> Fit:
        """The clusters, in any order, for resolved parameters."""


class ChunkedMethod(Method):
    """A method that fits by passes over the rows, wherever those live."""

    needs_every_row = False

    @abstractmethod
    def fit_rows(self, rows: Rows, params: FitParams, progress: Progress) -> Fit:
        """The model, centres and facts. Labelling the rows is left to the model."""

    def is_spherical(self, params: FitParams) -> bool:
        """Whether it wants its `Rows` read at unit length."""
        return False
