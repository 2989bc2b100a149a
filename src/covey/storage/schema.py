"""Format 2 of a model file's document. A change to any record in it changes the format."""

from typing import Any, Literal

import msgspec

from covey._types import NOISE, Array, Floats
from covey.model.fit import Verdict
from covey.model.model import Model
from covey.model.record import require
from covey.pipeline.profiles import Profile

VERSION = 2


class Treatment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a column was taken for, and what was done with it."""

    name: str
    kind: str
    treatment: str
    is_used: bool


class Document(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal["covey-model"] = "covey-model"
    version: int = VERSION
    written_by: str
    holds_rows: bool
    preprocessor: Any  # one of the registered inputs, which its `kind` names
    model: Model
    method: str
    verdict: Verdict
    reason: str
    messages: tuple[str, ...]
    facts: dict[str, bool | int | float]
    columns: tuple[Treatment, ...]
    left_out: tuple[str, ...] = ()
    centres: Floats
    profiles: tuple[Profile, ...]
    rows: int
    unlabelled: int
    labels: Array  # none, for data that was Dask's
    confidence: Floats

    def __post_init__(self) -> None:
        k, counts = len(self.profiles), [self.unlabelled, *(p.size for p in self.profiles)]
        require(self.labels, "labels", None, least=NOISE)
        if self.confidence.shape != self.labels.shape or len(self.labels) not in (0, self.rows):
            raise ValueError("its labels do not match its rows")
        if self.centres.shape[:1] != (k,) or self.model.label_map.max(initial=NOISE) >= k:
            raise ValueError("its model does not match its clusters")
        if min(counts) < 0 or not max(sum(counts), 1) <= self.rows < 2**63:
            raise ValueError("its sizes do not match its rows")
        if not self.messages:
            raise ValueError("it has no summary")
