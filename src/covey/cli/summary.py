"""What a command says of its result."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.cli.terminal import Words, counted, in_flags, printable, table_lines, warn

if TYPE_CHECKING:
    from covey import Clustering

Columns = Mapping[str, list[str]]

_MOST_CLUSTERS, _MOST_LINES, _MOST_NAMES = 30, 20, 4


def warn_of_fit(result: Any, asked: int | None, noun: str) -> None:
    if asked and result.k < asked:
        warn(f"only {counted(result.k, 'cluster')} instead of {asked:,}: the rest got no {noun}s")
    if result.facts.get("converged") is False:
        warn("the mixture had not settled when its iterations ran out")


def score_lines(scores: dict[str, float], truth: object) -> list[str]:
    listed = ", ".join(f"{name} {score:z.3f}" for name, score in scores.items())
    return [f"Against {truth}: {listed}."] if scores else []


def show_sizes(
    sizes: list[int], total: int, noun: str, more: Columns, colours: Sequence[str] = ()
) -> None:
    """Print a table of the largest clusters. A terminal shows each one's colour beside it."""
    columns = {
        "cluster": [str(number) for number in range(len(sizes))],
        f"{noun}s": [f"{size:,}" for size in sizes],
        "share": [f"{size / total:.1%}" for size in sizes],
        **more,
    }
    shown = {name: type(cells)(cells[:_MOST_CLUSTERS]) for name, cells in columns.items()}
    heading, *lines = table_lines(shown)
    if lines:
        print(f"\n{heading}")
    for cluster, line in enumerate(lines):
        if colours and sys.stdout.isatty():
            from rich.console import Console

            print(line, end="  ")
            Console().print(" " * 6, style=f"on {colours[cluster]}")
        else:
            print(line)
    if len(sizes) > _MOST_CLUSTERS:
        print(f"... and {len(sizes) - _MOST_CLUSTERS:,} smaller ones; --json lists all.")


def descriptions(result: "Clustering") -> Columns:
    if not any(profile.traits for profile in result.profiles()):
        return {}
    return {"what sets it apart": Words(profile.description for profile in result.profiles())}


def input_lines(result: "Clustering") -> list[str]:
    """What was done with each column. Of many, those that fared alike share a line."""
    rows = [(column.name, column.kind, column.treatment) for column in result.treatments]
    if len(rows) > _MOST_LINES:
        alike: dict[tuple[str, str], list[str]] = {}
        for name, kind, treatment in rows:
            alike.setdefault((kind, treatment.partition(";")[0]), []).append(name)
        rows = [(_listed(names), *key) for key, names in alike.items()]
    headings = ("column", "taken for", "treatment")
    columns = {name: Words(row[at] for row in rows) for at, name in enumerate(headings)}
    return [*(table_lines(columns) if rows else []), *map(in_flags, result.notes)]


def show(
    result: "Clustering", truth: object, more: Columns, closing: list[str], *written: Path | None
) -> None:
    print(*map(in_flags, [*result.messages, *score_lines(result.scores, truth)]), sep="\n")
    show_sizes(
        result.sizes.tolist(),
        result.rows,
        result.noun,
        {**_names(result), **_values(result), **more},
    )
    if result.differences:
        print("\nOther answers:")
    for number, difference in result.differences.items():
        print(f"  --alternative {number}  {printable(difference)}")
    if closing:
        print("", *closing, sep="\n")
    show_written(*written)


def show_written(*written: Path | None) -> None:
    if paths := [str(path) for path in written if path]:
        print(f"\nWrote {printable(', '.join(paths))}.")


def _names(result: "Clustering") -> Columns:
    given = result.given_names
    return {"name": Words(given.get(at, "") for at in range(result.k))} if given else {}


def _values(result: "Clustering") -> Columns:
    if not (value := result.to_dict().get("value") if any(result.values) else None):
        return {}
    name = value["column"]
    return {
        f"total {name.removesuffix(' total')}": _amounts(value["totals"]),
        f"mean {name}": _amounts(value["means"]),
        f"share of {name}": ["-" if share is None else f"{share:.1%}" for share in value["shares"]],
    }


def _amounts(amounts: list[float | None]) -> list[str]:
    """The amounts with the same decimals, so that they line up."""
    largest = max((abs(amount) for amount in amounts if amount), default=0)
    form = "z,.0f" if largest >= 1000 else "z.2f" if largest >= 1 else "z.3g"
    return ["-" if amount is None else format(amount, form) for amount in amounts]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
