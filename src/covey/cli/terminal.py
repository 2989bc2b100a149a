"""What the commands show: progress on standard error, results on standard output."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey._types import Array
    from covey.grouping import Groups, Progress

_MOST_ROWS = 30


def printable(text: str) -> str:
    """Text that stays on one line and cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def row_results(labels: "Array", confidence: "Array | None") -> dict[str, "Array"]:
    """The columns that an output file gains."""
    if confidence is None:
        return {"cluster": labels}
    return {"cluster": labels, "confidence": confidence.round(6)}


def print_json(facts: dict[str, Any], *written: Path | None) -> None:
    print(json.dumps({**facts, "written": [str(path) for path in written if path]}))


def print_table(columns: list[tuple[str, list[str]]]) -> None:
    cells = [[name, *values] for name, values in columns]
    widths = [max(map(len, column)) for column in cells]
    for row in zip(*cells, strict=True):
        print(
            "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar that follows the stages of a job, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich import console, progress

    columns = ("{task.description}", progress.BarColumn(), "{task.fields[steps]}")
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=console.Console(stderr=True), transient=True
    ) as bar:
        stages = {"Reading": bar.add_task("Reading", total=None, steps="")}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in stages:
                bar.remove_task(stages.popitem()[1])
                stages[stage] = bar.add_task(stage, total=total, steps="")
            bar.update(
                stages[stage], completed=done, steps=f"{done}/{total}" if total else done or ""
            )

        yield show


class Report:
    """A command's result, printed as sentences and a table, or as one JSON object."""

    def __init__(
        self,
        method: str,
        groups: "Groups",
        asked: int | None,
        noun: str,
        sentences: list[str] | None = None,
    ) -> None:
        self._sizes = groups.sizes.tolist()
        noise = int((groups.labels < 0).sum())
        self._total = sum(self._sizes) + noise
        self.facts: dict[str, Any] = {
            "method": method,
            "k": len(self._sizes),
            "rows": self._total,
            "sizes": self._sizes,
            "noise": noise,
            **{
                name: value if math.isfinite(value) else None
                for name, value in groups.facts.items()
            },
        }
        found = counted(len(self._sizes), "cluster")
        self.sentences = sentences or [
            f"Found {found} in {counted(self._total, noun)} with {method}."
        ]
        if asked and len(self._sizes) < asked:
            self.warn(f"only {found} instead of {asked:,}: the rest got no {noun}s")
        if groups.facts.get("converged") is False:
            self.warn("the mixture had not settled when its iterations ran out")
        if "variance_kept" in groups.facts:
            kept = groups.facts["variance_kept"]
            self.sentences.append(f"The principal components keep {kept:.1%} of the variance.")
        self._columns = [
            ("cluster", [str(number) for number in range(len(self._sizes))]),
            (f"{noun}s", [f"{size:,}" for size in self._sizes]),
            ("share", [f"{size / self._total:.1%}" for size in self._sizes]),
        ]

    def add_column(self, name: str, cells: Sequence[str]) -> None:
        self._columns.append((printable(name), list(cells)))

    @staticmethod
    def warn(message: str) -> None:
        print(f"covey: {printable(message)}", file=sys.stderr)

    def show(self, as_json: bool, *written: Path | None) -> None:
        paths = [str(path) for path in written if path]
        if as_json:
            return print_json(self.facts, *written)
        print(*map(printable, self.sentences), sep="\n")
        if self._sizes:
            self._show_table()
        if paths:
            print(f"\nWrote {printable(' and '.join(paths))}.")

    def _show_table(self) -> None:
        print()
        print_table([(name, cells[:_MOST_ROWS]) for name, cells in self._columns])
        if len(self._sizes) > _MOST_ROWS:
            print(f"... and {len(self._sizes) - _MOST_ROWS:,} smaller ones; --json lists all.")
