"""Known classes, and how clusters fall among them."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from covey._types import Array, Labels
from covey.inputs.tables.arrow import of_arrow
from covey.inputs.tables.kinds import categories, level_key
from covey.inputs.tables.table import Table
from covey.metrics.agreement import scores_against
from covey.options import ReadOptions
from covey.rows.homes import on_host

Confusion = Counter[tuple[str, int]]  # rows by class and cluster


def classes_in(table: Table | None, truth: Any, rows: int) -> tuple[Labels, tuple[str, ...]]:
    """Each row's class, or -1 where it is unknown, and the classes' names."""
    if np.ndim(truth):
        classes = np.ma.asarray(on_host(truth))
        if classes.shape != (rows,):
            raise ValueError(
                f"`truth` must name a column, or give one class for each of {rows:,} rows"
            )
        cells = ["" if cell is None else str(cell) for cell in classes.tolist()]
        table, truth = of_arrow(pa.table({"truth": cells}), "truth", ReadOptions()), "truth"
    if table is None:
        raise ValueError("`truth` needs named columns, and an array has none")
    return categories(table, table.positions([str(truth)])[0])


def confusion_of(codes: Labels, names: tuple[str, ...], labels: Array) -> Confusion:
    known = codes >= 0
    keys = codes[known].astype(np.int64) << 32 | labels[known] + 1
    pairs, counts = np.unique(keys, return_counts=True)
    found = zip((pairs >> 32).tolist(), (pairs & 0xFFFFFFFF).tolist(), counts.tolist(), strict=True)
    return Counter({(names[code], cluster - 1): count for code, cluster, count in found})


def scores_of(confusion: Confusion) -> dict[str, float]:
    if not confusion:
        raise ValueError("the `truth` is empty for every labelled row, so nothing can be scored")
    names, clusters = zip(*confusion, strict=True)
    return scores_against(list(map(level_key, names)), clusters, np.array(list(confusion.values())))
