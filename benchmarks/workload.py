"""What a workload and a contender are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from covey._types import Array

Arrays = dict[str, Array]
# Imports and converts, then returns the call that is timed. That returns the answer.
Contender = Callable[[Arrays], Callable[[], Arrays]]


@dataclass(frozen=True)
class Workload:
    """`judge(job, answer, reference)` says whether an answer is right, and what it measured.

    The reference is the first contender's answer. Workloads of one `family` share a geometric mean.
    """

    name: str
    family: str | None
    make_job: Callable[[Path], Arrays]
    contenders: dict[str, Contender]
    judge: Callable[[Arrays, Arrays, Arrays], tuple[bool, str]]
