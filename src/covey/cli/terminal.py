"""What the commands show: progress on standard error, results on standard output."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.cli.options import FLAGS

if TYPE_CHECKING:
    import typer

    from covey._progress import Progress

_WIDEST = 80
_QUOTES = ("'", '"')
_MAY_BE_PATHS = ("--truth", "--model")
_OPTION_NAMES = "|".join([*FLAGS, "by", "force", "keep_rows", "page"])
_OPTION = re.compile(f"`({_OPTION_NAMES})(?:=([^`]+))?`")


class Words(list[str]):
    """A table's column of text, which is aligned to the left."""


def printable(text: str) -> str:
    """Text that stays on one line and cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def in_flags(message: str) -> str:
    """A message of the library, with each option that it names as a flag."""

    def flag(found: re.Match[str]) -> str:
        name, value = found[1].replace("_", "-"), found[2]
        if value in (None, "True", "False"):
            return "-k" if name == "k" else f"--no-{name}" if value == "False" else f"--{name}"
        return f"--{name} {shlex.quote(value[1:-1]) if value.startswith(_QUOTES) else value}"

    return printable(_OPTION.sub(flag, message))


def warn(message: object, *details: object) -> None:
    print(f"covey: {in_flags(str(message))}", file=sys.stderr)


def failure(error: OSError | MemoryError | ValueError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "there is not enough memory for this job"
    return str(error)


def flush_output() -> None:
    """Flush standard output now: at exit, a failure would be reported as a traceback."""
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def command_line(context: "typer.Context") -> str:
    """The command as a report shows it. Paths are cut to their names, to give away no folders."""
    words = context.command_path.split()
    for parameter in context.command.params:
        value, flag = context.params[str(parameter.name)], parameter.opts[0]
        if value is None or value == parameter.default or parameter.name in ("as_json", "device"):
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            is_path = isinstance(item, Path) or (flag in _MAY_BE_PATHS and os.path.exists(item))
            text = Path(item).absolute().name if is_path else str(item)
            if isinstance(item, bool):
                words.append(flag if item else parameter.secondary_opts[0])
            else:
                words += [flag, text] if flag.startswith("-") else [text]
    return shlex.join(words)


def print_json(facts: dict[str, Any], *written: Path | None) -> None:
    print(json.dumps({**facts, "written": [str(path) for path in written if path]}))


def table_lines(columns: Mapping[str, list[str]]) -> list[str]:
    """The lines of a table, from each heading's cells."""
    padded = []
    for name, values in columns.items():
        cells = [c if len(c) <= _WIDEST else c[: _WIDEST - 3] + "..." for c in (name, *values)]
        cells = list(map(printable, cells))
        width, align = max(map(len, cells)), str.ljust if isinstance(values, Words) else str.rjust
        padded.append([align(cell, width) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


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
