"""What a command says of its result."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.cli.terminal import counted, print_json, printable, table_lines

if TYPE_CHECKING:
    from covey.dataset import Batch
    from covey.outcome import Study

_MOST_ROWS = 30


class Summary:
    """A command's result, printed as sentences and a table, or as one JSON object."""

    def __init__(
        self, method: str, sizes: list[int], total: int, noun: str, unlabelled: int = 0
    ) -> None:
        self._sizes, self._noun = sizes, noun
        self.facts: dict[str, Any] = {
            "method": method,
            "k": len(sizes),
            "rows": total,
            "sizes": sizes,
            "noise": total - sum(sizes) - unlabelled,
            "unlabelled": unlabelled,
        }
        found = counted(len(sizes), "cluster")
        self.sentences = [f"Found {found} in {counted(total, noun)} with {method}."]
        self.closing: list[str] = []
        self.swatches: list[tuple[int, ...]] = []
        self._left: list[str] = []
        self._columns = [
            ("cluster", [str(number) for number in range(len(sizes))]),
            (f"{noun}s", [f"{size:,}" for size in sizes]),
            ("share", [f"{size / total:.1%}" for size in sizes]),
        ]

    @classmethod
    def of(cls, study: "Study", asked: int | None, noun: str) -> "Summary":
        total, usable = len(study.labels), len(study.groups.labels)
        summary = cls(study.method, study.groups.sizes.tolist(), total, noun, total - usable)
        summary.sentences = list(study.sentences)
        summary.facts |= {"verdict": study.verdict, "reason": study.reason}
        summary.add_facts(study.facts, asked)
        return summary

    def add_facts(self, facts: dict[str, float], asked: int | None) -> None:
        self.facts |= {name: fact if math.isfinite(fact) else None for name, fact in facts.items()}
        if asked and len(self._sizes) < asked:
            found = counted(len(self._sizes), "cluster")
            self.warn(f"only {found} instead of {asked:,}: the rest got no {self._noun}s")
        if facts.get("converged") is False:
            self.warn("the mixture had not settled when its iterations ran out")
        if kept := facts.get("variance_kept"):
            self.sentences.append(f"The principal components keep {kept:.1%} of the variance.")

    def add_scores(self, scores: dict[str, float], truth: str) -> None:
        if scores:
            self.facts["scores"] = scores
            listed = ", ".join(f"{name} {score:.3f}" for name, score in scores.items())
            self.sentences.append(f"Against {truth}: {listed}.")

    def add_skipped(self, batch: "Batch") -> None:
        """Names the pictures that could not be read."""
        from covey.inputs.images.prepare import skipped_notes

        self.sentences += skipped_notes(batch)
        self.facts["skipped"] = [
            {"file": str(file), "page": page, "error": error}
            for file, page, error in batch.origins
            if error
        ]

    def add_column(self, name: str, cells: Sequence[str], left: bool = False) -> None:
        self._columns.append((name, list(cells)))
        self._left += [name] * left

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
        if self.closing:
            print("", *self.closing, sep="\n")
        if paths:
            print(f"\nWrote {printable(', '.join(paths))}.")

    def _show_table(self) -> None:
        columns = [(name, cells[:_MOST_ROWS]) for name, cells in self._columns]
        heading, *lines = table_lines(columns, self._left)
        print("", heading, sep="\n")
        for cluster, line in enumerate(lines):
            print(line, end="  " * bool(self.swatches) or "\n")
            if self.swatches:
                from rich.console import Console

                Console().print(" " * 6, style="on rgb({},{},{})".format(*self.swatches[cluster]))
        if len(self._sizes) > _MOST_ROWS:
            print(f"... and {len(self._sizes) - _MOST_ROWS:,} smaller ones; --json lists all.")
