"""Writes the profiles as a table, with a row for each cluster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from covey.inputs.tables.table import Table
from covey.outputs.tables import write_pieces
from covey.outputs.writers.piece import BarePiece
from covey.pipeline.profiles import Profile


def write_profile_table(path: Path, profiles: Sequence[Profile], verbatim: bool) -> None:
    rows, count = [_cells(profile) for profile in profiles], len(profiles)
    headings = list(dict.fromkeys(["cluster", *(heading for row in rows for heading in row)]))
    columns = [
        pa.chunked_array([pa.array([row.get(heading) for row in rows], from_pandas=True)])
        for heading in headings
    ]
    piece = BarePiece(
        Table("the profiles", headings, columns), np.arange(count, dtype=np.int32), np.ones(count)
    )
    write_pieces(path, [piece], count, verbatim=verbatim)


def _cells(profile: Profile) -> dict[str, Any]:
    cells: dict[str, Any] = {
        "cluster": profile.cluster,
        "cluster_name": profile.name,
        "size": profile.size,
        "share": profile.share,
        "description": profile.description,
    }
    if value := profile.value:
        cells[f"{value.column} total"] = value.total
        cells[f"{value.column} mean"] = value.mean
        cells[f"{value.column} share"] = value.share
    for name, median in profile.medians.items():
        cells[f"{name} median"] = median
        cells[f"{name} lower quartile"], cells[f"{name} upper quartile"] = profile.quartiles[name]
    for name, (level, share) in profile.commonest.items():
        cells[f"{name} commonest"], cells[f"{name} commonest, share"] = level, share
    if profile.words:
        cells["words"] = ", ".join(profile.words)
    return cells
