"""Checks an estimator's parameters against the annotations of its constructor."""

import math
from collections.abc import Callable
from functools import cache
from inspect import signature
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np
from numpy.random import Generator, RandomState
from numpy.typing import ArrayLike

from covey.rows.gpu import is_device


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value. It is both kinds of error, as in scikit-learn."""


class Rule(NamedTuple):
    wording: str
    allows: Callable[[Any], bool]

    def __repr__(self) -> str:
        return f"<{self.wording}>"


def at_least(low: int, kind: type[Any] = Integral) -> Rule:
    wording = f"{'an int' if kind is Integral else 'a finite number'} of at least {low}"
    kinds = (int, kind) if kind is Integral else (int, float, kind)  # the abstract kinds are slow
    return Rule(wording, lambda value: isinstance(value, kinds) and low <= value < math.inf)


def between(low: float, high: float) -> Rule:
    wording = f"a number in the range ({low}, {high})"
    return Rule(wording, lambda value: isinstance(value, Real) and low < float(value) < high)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (
        not np.isscalar(value) and (hasattr(value, "__len__") or hasattr(value, "shape"))
    )


Count = Annotated[int, at_least(1)]
Whole = Annotated[int, at_least(0)]
NonNegative = Annotated[float, at_least(0, Real)]
Positive = Annotated[float, between(0, math.inf)]
Values = Annotated[ArrayLike, Rule("an array-like", _is_array)]
Device = Annotated[Any, Rule("'cpu', 'cuda', 'cuda:N' or such a torch.device", is_device)] | None
Seed = Whole | RandomState | Generator | None


def check_parameters(estimator: object, kind: type) -> None:
    """Check the parameters that `kind` takes. The estimator may be of a subclass with others."""
    for name, default, rules in _parameters(kind):
        value = getattr(estimator, name, default)
        if value is default:
            continue
        for rule in rules:
            if rule.allows(value):
                break
        else:
            raise InvalidParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{' or '.join(rule.wording for rule in rules)}. Got {value!r} instead."
            )


@cache
def _parameters(kind: type) -> list[tuple[str, Any, list[Rule]]]:
    return [(p.name, p.default, _rules(p.annotation)) for p in signature(kind).parameters.values()]


def _rules(annotation: Any) -> list[Rule]:
    """The alternatives that an annotation allows."""
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return [rule for part in parts for rule in _rules(part)]
    if kind is Annotated:
        return [parts[1]]
    if kind is Literal:
        return [Rule(" or ".join(map(repr, parts)), lambda v: isinstance(v, str) and v in parts)]
    kinds: Any = {bool: (bool, np.bool_), int: Integral}.get(kind, kind)
    wording = "None" if kind is type(None) else f"of type {kind.__name__}"
    return [Rule(wording, lambda value: isinstance(value, kinds))]
