"""Turns a document of format 1, whose models wrap one another, into one of format 2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covey._types import Array

Fields = dict[str, Any]

_INPUTS = {
    "Scaled": "columns",
    "Globe": "places",
    "Pixels": "pixels",
    "Described": "image_features",
}


def migrate(document: Fields, array: Callable[[str], Array]) -> Fields:
    """`array` reads one of the file's arrays by its name."""
    old = _plain(document["outcome"], array)
    preparation = old["preparation"]
    is_cosine = preparation["type"] == "Directions"
    preprocessor = _preprocessor(preparation["inner"] if is_cosine else preparation)
    used = {scale["name"] for scale in preprocessor.get("scales", ())}
    used |= {preprocessor.get("latitude"), preprocessor.get("longitude")}
    uses_all = preprocessor["kind"] == "vectors"
    return {
        "written_by": document["written_by"],
        "holds_rows": True,
        "preprocessor": preprocessor,
        "model": _model(old["model"]) | {"unit_length": is_cosine},
        **_only(old, "method", "verdict", "reason", "facts", "centres", "labels", "confidence"),
        "messages": old["sentences"],
        "columns": [
            {"name": name, "kind": kind, "treatment": done, "is_used": uses_all or name in used}
            for name, kind, done in old["treatments"]
        ],
        "profiles": list(map(_untyped, old["profiles"])),
        "rows": len(old["labels"]),
        "unlabelled": int(np.isnan(old["confidence"]).sum()),
    }


def _plain(node: Any, array: Callable[[str], Array]) -> Any:
    """With arrays, numbers and maps in place, and each record as its fields beside its type."""
    if isinstance(node, list):
        return [_plain(item, array) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return array(node["array"])
    if "float" in node:
        return float(node["float"])
    items = {
        key: _plain(item, array) for key, item in node["map" if "map" in node else "fields"].items()
    }
    return items if "map" in node else {"type": node["type"], **items}


def _only(record: Fields, *names: str) -> Fields:
    return {name: record[name] for name in names if name in record}


def _untyped(record: Fields) -> Fields:
    return {name: value for name, value in record.items() if name != "type"}


def _preprocessor(old: Fields) -> Fields:
    if old["type"] == "Unchanged":
        column = next(iter(old.get("column", ())), None)
        return {
            "kind": "vectors",
            "length": old["width"],
            "range": _untyped(old["usual"]),
            "column": column,
        }
    new = {"kind": _INPUTS[old["type"]], **_untyped(old)}
    if "scales" in new:
        new["scales"] = list(map(_scale, new["scales"]))
    if "projection" in new:
        new["projection"] = _untyped(new["projection"])
    return new


def _scale(old: Fields) -> Fields:
    if old["type"] == "LevelScale":
        return {"kind": "levels", **_untyped(old)}
    number = _only(old, "name", "knee", "centre", "spread", "unit")
    number["sentinels"] = old.get("stand_ins", ())
    return {"kind": "number", "range": _untyped(old["usual"]), **number}


def _model(old: Fields) -> Fields:
    """Unwraps the model from the outside in."""
    model: Fields = {"projections": []}
    renumberings = []
    while "model" in old:
        if old["type"] == "Gapped":
            model["imputer"] = {"variance": old["blur"], **_only(old, "cells", "sizes")}
        elif old["type"] == "Projected":
            model["projections"].append(_untyped(old["projection"]))
        else:
            renumberings.append(np.append(old["numbers"], -1))
        old = old["model"]
    label_map = np.arange(len(renumberings[-1]) - 1)
    for numbers in reversed(renumberings):
        label_map = numbers[label_map]
    return model | {"predictor": _predictor(old), "label_map": label_map.astype(np.int32)}


def _predictor(old: Fields) -> Fields:
    if old["type"] == "NearestCentre":
        return {"kind": "centres", "centres": old["centres"]}
    if old["type"] == "LikeliestGroup":
        return {
            "kind": "mixture",
            "clusters": old["groups"],
            **_only(old, "means", "whiteners", "log_peaks"),
        }
    if old["type"] == "Fenced":
        means, dense = old["mixture"]["means"], old["dense"]
        return _predictor(old["mixture"]) | {
            "dense": [int((means == mean).all(axis=1).argmax()) for mean in dense["means"]],
            "fence": float(dense["log_peaks"].max(initial=0)),
            "outside": _predictor(old["anchors"]),
        }
    usual = old.get("usual", np.inf)
    return {
        "kind": "anchors",
        "points": old["anchors"],
        "reaches": np.append(old["reaches"], 0)[old["labels"]],
        "usual": usual if usual < np.inf else None,
        **_only(old, "labels", "confidence"),
    }
