"""How new rows differ from the fitted ones: in their columns, and in the clusters' sizes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covey._types import Array, Floats
from covey.inputs.columns import Columns
from covey.inputs.dataset import Preprocessor
from covey.inputs.tables.scales import LevelScale, NumberScale, Scale
from covey.pipeline.labelling import Assignment
from covey.pipeline.messages import first_few
from covey.pipeline.profiles import written

# A change must be beyond chance, by so many standard errors, and large enough to matter.
_SURE = 3.5
_LEAST_SHIFT = 0.2  # of a column's standard deviation
_LEAST_GROWTH = 1.15  # the ratio of a cluster's two shares
_LEAST_ROWS = 20  # fewer tell nothing of their month


@dataclass(frozen=True)
class Changes:
    """The columns that `drifted`, each with how; and each changed cluster's shares, old and new."""

    drifted: dict[str, str] = field(default_factory=dict)
    grew: dict[int, tuple[float, float]] = field(default_factory=dict)
    shrank: dict[int, tuple[float, float]] = field(default_factory=dict)
    incomplete: int = 0  # the rows that were placed in spite of a missing value

    def lines(self) -> list[str]:
        lines = []
        if self.incomplete:
            lines.append(
                f"Rows with missing values, placed by what they have: {self.incomplete:,}."
            )
        if self.drifted:
            columns = [f"{name!r} ({how})" for name, how in self.drifted.items()]
            lines.append(f"Drifted since the fit: {first_few(columns)}.")
        for verb, clusters in (("Grew", self.grew), ("Shrank", self.shrank)):
            if told := [f"cluster {c} ({a:.1%} to {b:.1%})" for c, (a, b) in clusters.items()]:
                lines.append(f"{verb}: {first_few(told)}.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        clusters = {"grew": list(self.grew), "shrank": list(self.shrank)}
        return {"drifted": self.drifted, **clusters, "incomplete": self.incomplete}


def changes_since(preprocessor: Preprocessor, sizes: Array, found: Assignment) -> Changes:
    """What changed from a fit whose clusters had these `sizes`."""
    then, now = int(sizes.sum()), int(found.sizes.sum())
    drifted = _drifted(preprocessor, then, found) if isinstance(preprocessor, Columns) else {}
    if not then or now < _LEAST_ROWS:
        return Changes(drifted, incomplete=found.incomplete)
    old, new, both = sizes / then, found.sizes / now, (sizes + found.sizes) / (then + now)
    is_sure = np.abs(new - old) > _SURE * np.sqrt(both * (1 - both) * (1 / then + 1 / now))
    grew, shrank = (
        {int(c): (float(old[c]), float(new[c])) for c in np.flatnonzero(is_sure & is_large)}
        for is_large in (new > _LEAST_GROWTH * old, old > _LEAST_GROWTH * new)
    )
    return Changes(drifted, grew, shrank, found.incomplete)


def _drifted(columns: Columns, fitted_rows: int, found: Assignment) -> dict[str, str]:
    """The columns whose mean has moved on the fitted scale, the furthest first."""
    old, spreads = columns.baseline()
    counts, sums = np.broadcast_to(found.sums, (2, columns.width))
    with np.errstate(all="ignore"):
        new = sums / counts
        shifts = np.abs(new - old) / spreads
        chance = _SURE * np.sqrt(1 / counts + 1 / max(fitted_rows, 1))
    is_drift = (counts >= _LEAST_ROWS) & (spreads > 0) & (shifts > chance.clip(_LEAST_SHIFT))
    ends = np.cumsum([scale.width for scale in columns.scales])[:-1]
    parts = np.split(np.array([np.where(is_drift, shifts, 0), old, new]), ends, axis=1)
    ranked = sorted(zip(columns.scales, parts, strict=True), key=lambda pair: -pair[1][0].max())
    return {scale.name: _how(scale, part[0], part[1:]) for scale, part in ranked if part[0].any()}


def _how(scale: Scale, shifts: Floats, means: Floats) -> str:
    old, new = scale.inverse_transform(means)
    if isinstance(scale, LevelScale):
        at = int(np.where(shifts > 0, new - old, -np.inf).argmax())
        return f"{scale.levels[at] or 'a rare level'} from {old[at]:.0%} to {new[at]:.0%}"
    unit = scale.unit if isinstance(scale, NumberScale) else ""
    return f"typically from {written(old[0], unit)} to {written(new[0], unit)}"
