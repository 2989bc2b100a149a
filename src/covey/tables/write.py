"""Writes the results for each row, beside the row's own cells where there are any."""

import csv
import io
from pathlib import Path

import numpy as np

from covey._types import Array
from covey.files import replacing
from covey.tables.read import Table

_SUFFIXES = (".csv", ".tsv", ".txt", ".npy")


def check_table_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(_SUFFIXES)}")


def write_results(path: Path, results: dict[str, Array], table: Table | None = None) -> None:
    """Write UTF-8 CSV with the input's separator, or just the `cluster` column as .npy."""
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, results["cluster"])
            return
        names = list(table.names) if table else []
        for name in results:
            names.append(_unused(name, names))
        columns = [column.tolist() for column in results.values()]
        if table and table.decimal_comma:
            columns = [[str(value).replace(".", ",") for value in column] for column in columns]
        added = zip(*columns, strict=True)
        separator = table.separator if table and table.separator != " " else ","
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, delimiter="\t" if path.suffix.lower() == ".tsv" else separator)
        writer.writerow(names)
        if table:
            writer.writerows([*cells, *more] for cells, more in zip(table.rows, added, strict=True))
        else:
            writer.writerows(added)
        text.detach()


def _unused(name: str, taken: list[str]) -> str:
    folded = {other.casefold() for other in taken}
    options = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(option for option in options if option not in folded)
