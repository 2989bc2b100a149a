"""How a model says that it is to be used, in the files that sentence-transformers writes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from covey._types import Array

TOKENIZER = "tokenizer.json"
FILES = (
    TOKENIZER,
    "tokenizer_config.json",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)

_STEPS = {"Transformer", "Pooling", "Normalize"}
_MOST_TOKENS = 512  # the work grows with the square of the length, and a topic shows early
_POOLINGS = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "lasttoken": lambda tokens: tokens[:, -1],
}


@dataclass(frozen=True)
class Settings:
    most_tokens: int
    prefix: str
    pools_prefix: bool
    is_lower_case: bool
    poolings: tuple[str, ...]

    @classmethod
    def read(cls, folder: Path, model: str) -> Self:
        """The folder's settings. A bare network's tokens are averaged."""
        tokenizer, limits, network, modules, transformer, usage, pooling = (
            _read_json(folder / name) for name in FILES
        )
        steps, poolings = {m["type"].rpartition(".")[2] for m in modules}, _poolings(pooling)
        if others := (steps - _STEPS) | (set(poolings) - set(_POOLINGS)):
            raise ValueError(f"the model {model} has a step that covey lacks: {min(others)}")
        truncation = {} if modules else tokenizer.get("truncation") or {}
        lengths = (
            transformer.get("max_seq_length") or limits.get("model_max_length"),
            truncation.get("max_length"),
            network.get("max_position_embeddings"),
        )
        prompts = {name.lower(): text for name, text in (usage.get("prompts") or {}).items()}
        default = prompts.get(str(usage.get("default_prompt_name")).lower())
        return cls(
            most_tokens=int(min([_MOST_TOKENS, *filter(None, lengths)])),
            prefix=prompts.get("clustering") or default or "",
            pools_prefix=pooling.get("include_prompt", True),
            is_lower_case=transformer.get("do_lower_case", False),
            poolings=poolings,
        )

    def pooled(self, tokens: Array) -> Array:
        """One vector for each text, from those of its tokens."""
        return np.hstack([_POOLINGS[name](tokens) for name in self.poolings])


def _poolings(config: dict[str, Any]) -> tuple[str, ...]:
    """Newer files name the poolings, and older ones have a flag for each."""
    if named := config.get("pooling_mode"):
        return (named,) if isinstance(named, str) else tuple(named)
    flags = (key for key, is_set in config.items() if key.startswith("pooling_mode_") and is_set)
    return tuple(flag.split("_")[2] for flag in flags) or ("mean",)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
