"""Bare rows of numbers, from an array or a .npy file."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from covey._types import Array
from covey.inputs.tables.place import RowPlaces
from covey.inputs.tables.table import Table
from covey.options import ReadOptions


@dataclass(frozen=True)
class Block:
    values: Array
    source: str = "the array"
    is_file: bool = False
    row_places: RowPlaces | None = None  # if the rows are some of the source's

    def __len__(self) -> int:
        return len(self.values)

    def as_table(self, options: ReadOptions) -> Table:
        columns = [pa.chunked_array([np.ascontiguousarray(column)]) for column in self.values.T]
        return Table(self.source, [""] * len(columns), columns, options, row_places=self.row_places)


Source = Table | Block
