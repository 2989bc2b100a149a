"""The options of a clustering: how to fit, which columns to use, and how to read a file.

Each is a keyword in Python and, by the description beside it, a flag of the command line. Messages
name an option as Python does, between backticks, which the command line turns into its flag.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from covey._progress import Progress, no_progress
from covey.methods import METHODS

_KM_PER_UNIT = {"m": 0.001, "km": 1.0, "mi": 1.609344, "ft": 0.0003048}
_DISTANCE = re.compile(r"(.*?)(?: ?(m|km|mi|ft)(?:(?<=mi)les?)?)?")


class Flag(NamedTuple):
    """How an option is typed on the command line, and the values that it takes anywhere."""

    type: Any
    help: str
    metavar: str | None = None
    least: int | None = None
    choices: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # if they are not just --name
    is_for_some_methods: bool = False


def option(default: Any, *flag: Any, **details: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(*flag, **details)})


class _Options:
    @classmethod
    @cache
    def flags(cls) -> dict[str, Flag]:
        return {f.name: f.metadata["flag"] for f in fields(cls) if f.metadata}  # type: ignore[arg-type]

    @classmethod
    def among(cls, keywords: dict[str, Any]) -> Self:
        """The options of this kind that the keywords hold."""
        return cls(**{name: keywords[name] for name in cls.flags() if name in keywords})

    def __post_init__(self) -> None:
        for name, flag in self.flags().items():
            value = getattr(self, name)
            if flag.type == list[str]:
                many = () if value is None else [value] if isinstance(value, str) else value
                self._set(name, tuple(map(str, many)))
            elif value is None:
                continue
            elif flag.choices and value not in flag.choices:
                raise ValueError(f"`{name}` is one of {', '.join(flag.choices)}, not {value!r}")
            elif flag.least is not None and not (
                isinstance(value, Integral) and int(value) >= flag.least
            ):
                raise ValueError(
                    f"`{name}` must be a whole number from {flag.least} up, not {value!r}"
                )
            elif flag.metavar == "COLUMN":
                self._set(name, str(value))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class FitParams(_Options):
    """How to cluster. What is None is left to be chosen."""

    method: str = option("auto", str, "How to cluster.", choices=tuple(METHODS))
    k: int | None = option(
        None, str, "The number of clusters, or auto.", "N", 1, names=("-k", "--clusters")
    )
    eps: float | None = option(
        None,
        str,
        "For dbscan: how near neighbours are, in the columns' units, or as 200m, 5km or 3mi.",
        "DISTANCE",
        is_for_some_methods=True,
    )
    min_samples: int | None = option(
        None,
        int,
        "For dbscan and hdbscan: the rows that make a place dense.",
        least=1,
        is_for_some_methods=True,
    )
    min_cluster_size: int | None = option(
        None, int, "For hdbscan: the least size of a cluster.", least=2, is_for_some_methods=True
    )
    pca: int | None = option(None, int, "Cluster the N leading principal components.", "N", 1)
    metric: str = option(
        "euclidean",
        str,
        "cosine: only the rows' directions count.",
        choices=("euclidean", "cosine"),
    )
    seed: int = option(0, int, "The same seed gives the same result.", least=0)
    noise: bool = option(
        True,
        bool,
        "Whether rows far from every cluster are left as noise, or join the nearest.",
        names=("--noise/--no-noise",),
    )
    alternative: int = option(
        0, int, "Take the automatic method's first or second alternative answer.", "N", 0
    )
    device: str | None = option(
        None,
        str,
        "A GPU to work on: cuda, or cuda:1. It needs covey[gpu] and COVEY_GPU_KERNELS=1.",
        "NAME",
    )
    on_globe: bool = False  # the rows are places, and eps is in kilometres along the ground
    are_vectors: bool = False  # the columns are in one unit and mean nothing singly

    @classmethod
    def method_parameters(cls) -> list[str]:
        """The parameters that only some methods take."""
        return [name for name, flag in cls.flags().items() if flag.is_for_some_methods]

    def __post_init__(self) -> None:
        if isinstance(self.k, str):
            text = self.k.strip().lower()
            self._set("k", None if text == "auto" else int(text) if text.isdecimal() else self.k)
        if isinstance(self.eps, str):
            self._parse_eps(self.eps)
        if self.eps is not None and not (isinstance(self.eps, Real) and 0 < self.eps < math.inf):
            raise ValueError(f"`eps` must be a number above 0, not {self.eps!r}")
        super().__post_init__()
        if self.on_globe and self.metric == "cosine":
            raise ValueError("places are clustered by distance on the globe, not by cosine")

    def _parse_eps(self, text: str) -> None:
        found = _DISTANCE.fullmatch(text.strip().lower())
        try:
            assert found
            eps = None if found[0] == "auto" else float(found[1]) * _KM_PER_UNIT.get(found[2], 1)
        except (ValueError, AssertionError):
            raise ValueError(
                "`eps` takes a number, a distance such as 200m, 5km or 3mi, or 'auto', "
                f"not {text!r}"
            ) from None
        self._set("eps", eps)
        self._set("on_globe", bool(found[2]))


@dataclass(frozen=True, kw_only=True)
class ColumnOptions(_Options):
    """Which columns to use, and how. No `scale` means "auto" for a table, else "none"."""

    columns: Sequence[str] = option(
        (), list[str], "Cluster these columns, and no others. Also as 'Q*' or Q1:Q12.", "A,B"
    )
    ignore: Sequence[str] = option((), list[str], "Leave these columns out.", "A,B")
    scale: str | None = option(
        None,
        str,
        "auto: standardise, with logs of skewed amounts. The default with --eps is none.",
        choices=("auto", "standard", "none"),
    )
    truth: str | None = option(
        None, str, "Keep a column out of the fit, and score against it.", "COLUMN"
    )
    weights: str | None = option(
        None, str, "Weigh each row by this column, which stays out of the fit.", "COLUMN"
    )
    value: str | None = option(
        None, str, "Give each cluster's total, mean and share of this column.", "COLUMN"
    )
    per: str | None = option(
        None, str, "Roll a log up into one row for each value of this column.", "COLUMN"
    )
    lat: str | None = option(None, str, "Latitude, in degrees.", "COLUMN")
    lon: str | None = option(None, str, "Longitude, in degrees.", "COLUMN")
    text: Sequence[str] = option((), list[str], "Cluster the texts in this column by topic.", "A,B")
    model: str | None = option(
        None, str, "The pretrained model: its name on the Hugging Face Hub, or a folder.", "NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None:
            self._set("model", str(self.model))
        if (self.lat is None) != (self.lon is None):
            raise ValueError("`lat` and `lon` go together")
        if self.per is not None and (self.text or self.lat or self.model):
            raise ValueError("`per` rolls up amounts and categories, so without `text` or `lat`")
        if self.text and (self.columns or self.lat or self.scale == "standard"):
            raise ValueError("`text` is clustered alone, so without `columns`, `lat` or `scale`")

    @property
    def unread(self) -> list[str]:
        return [*self.ignore, *(name for name in (self.truth, self.weights) if name is not None)]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(_Options):
    """What the user says of a file. What is None is worked out from the file."""

    separator: str | None = option(
        None, str, "The character between cells, or 'tab'. Found if not given."
    )
    header: bool | None = option(
        None,
        bool,
        "Whether the columns have headings. Found if not given.",
        names=("--header/--no-header",),
    )
    decimal: str | None = option(
        None, str, "The decimal mark, where the file leaves doubt.", "[.|,]"
    )
    sheet: str | int | None = option(None, str, "A workbook's sheet: its name, or number from 1.")
    encoding: str | None = option(None, str, "The text's code page, such as cp1251.")
    missing: Sequence[str] = option(
        (), list[str], "One more spelling of a missing value. May be repeated.", "TEXT"
    )
    transpose: bool | None = option(
        None,
        bool,
        "Cluster the table's columns, as when genes are in rows.",
        names=("--transpose",),
    )
    scheduler: str | None = option(
        None, str, "Fit on this Dask cluster, whose workers read the files.", "ADDRESS"
    )
    ignored: Sequence[str] = ()  # the fitted columns that count as missing in new rows
    headings: Sequence[str] = ()  # of the fitted table, by which a header of numbers is known

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator in ("tab", "\\t"):
            self._set("separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"`separator` takes one character, or 'tab', not {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is '.' or ',', not {self.decimal!r}")

    def ignores(self, name: str) -> bool:
        """Whether this column is among the `ignored`, of which one may list several."""
        parts = (part for given in self.ignored for part in (given, *given.split(",")))
        return name.casefold() in (part.strip().casefold() for part in parts)

    def ignored_beyond(self, names: Iterable[str]) -> list[str]:
        """Those of the `ignored` that are none of these columns."""
        known = {name.casefold() for name in names}
        unknown = (given for given in self.ignored if given.strip().casefold() not in known)
        parts = (part.strip() for given in unknown for part in given.split(","))
        return [part for part in parts if part and part.casefold() not in known]

    def adding(self, missing: Sequence[str], decimal: str | None) -> "ReadOptions":
        """With what was said of the file that a model was fitted on."""
        return replace(self, missing=(*self.missing, *missing), decimal=self.decimal or decimal)


@dataclass(frozen=True)
class Options:
    """All the options of one call."""

    fit: FitParams
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    read: ReadOptions = field(default_factory=ReadOptions)
    progress: Progress = no_progress  # for an input that is slow to turn into rows

    @classmethod
    def among(cls, keywords: dict[str, Any]) -> "Options":
        return cls(
            FitParams.among(keywords),
            ColumnOptions.among(keywords),
            ReadOptions.among(keywords),
            keywords.get("progress", no_progress),
        )
