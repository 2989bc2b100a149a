"""Names for the types and constants that pass between modules."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]  # float64, which NumPy's stubs lose track of in arithmetic
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]
StrPath = str | PathLike[str]
# Told the stage, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]

NOISE = -1
EARTH_KM = 6371.0088  # the mean radius


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Ignore progress."""
