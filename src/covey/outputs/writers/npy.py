"""Writes the labels alone, as a .npy file."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from covey.outputs.writers.piece import Piece, peeked


def write_npy(file: BinaryIO, pieces: Iterable[Piece], count: int) -> None:
    first, pieces = peeked(pieces)
    header = np.lib.format.header_data_from_array_1_0(first.labels) | {"shape": (count,)}
    np.lib.format.write_array_header_1_0(file, header)
    for piece in pieces:
        file.write(piece.labels.astype(first.labels.dtype, copy=False).tobytes())
