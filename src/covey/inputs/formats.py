"""Recognises binary files by their first bytes, and maps .npy files."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from covey._types import Array

NPY_MAGIC = b"\x93NUM"
PARQUET_MAGIC = b"PAR1"


def magic_of(path: Path) -> bytes:
    """The first bytes, which tell a file's format whatever its name."""
    with path.open("rb") as file:
        return file.read(len(NPY_MAGIC))


def mapped(path: Path) -> Array:
    try:
        with np.errstate(over="raise"):  # a shape whose size overflows
            return np.lib.format.open_memmap(path, mode="r")
    except ArithmeticError:
        raise ValueError(f"{path} is damaged: its header promises an impossible size") from None
    except (ValueError, EOFError, TokenError) as error:
        raise ValueError(f"{path} is cut short, or not a .npy file of numbers: {error}") from None
