"""Names for the types and constants that pass between modules."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]  # float64, which NumPy's stubs lose track of in arithmetic
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]
StrPath = str | PathLike[str]

NOISE = -1
EARTH_KM = 6371.0088  # the mean radius
