"""Typed cells as text."""

import pyarrow as pa


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell as it would be typed; null stays null."""
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.string())
