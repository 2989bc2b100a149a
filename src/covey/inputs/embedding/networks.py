"""Runs a model's network, from tokens to their vectors. No code that comes with a model is run."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covey import _core
from covey._extras import import_extra
from covey._fork import import_in_turn
from covey._types import Array


class Network(NamedTuple):
    run: Callable[[Array], Array]  # on texts of one length, so with no padding
    threads: int  # how many batches to run at once


def weight_files() -> list[str]:
    """The files of weights that can be run here, best first."""
    has_torch = find_spec("torch") and find_spec("transformers")
    return ["onnx/model.onnx", "model.onnx", *(["model.safetensors"] if has_torch else [])]


def load_network(weights: Path) -> Network:
    return _by_onnx(weights) if weights.suffix == ".onnx" else _by_torch(weights)


def _by_onnx(weights: Path) -> Network:
    runtime = import_extra("onnxruntime")
    options = runtime.SessionOptions()
    # A thread for each batch never waits for another, and leaves no pool behind to break a fork.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    session = runtime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    names, output = [node.name for node in session.get_inputs()], session.get_outputs()[0].name

    def run(ids: Array) -> Array:
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return session.run([output], {name: inputs[name] for name in names})[0]

    return Network(run, _core.thread_count())


def _by_torch(weights: Path) -> Network:
    torch, transformers = import_in_turn("torch"), import_in_turn("transformers")
    network = transformers.AutoModel.from_pretrained(
        weights.parent, use_safetensors=True, trust_remote_code=False, local_files_only=True
    ).float()

    def run(ids: Array) -> Array:
        with torch.inference_mode():
            tokens = torch.from_numpy(ids)
            return network(input_ids=tokens, attention_mask=torch.ones_like(tokens))[0].numpy()

    return Network(run, 1)  # PyTorch has threads of its own
