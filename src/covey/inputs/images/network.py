"""A pretrained network that turns photos into vectors of what they show."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from covey._extras import import_extra
from covey._types import Array
from covey.inputs.embedding.cache import Cache
from covey.inputs.hub import model_file

_WEIGHTS = "model.safetensors"  # unlike a pickle, it can hold no code
_CONFIG, _PREPROCESSING = "config.json", "preprocessor_config.json"
_SAFELY = {"local_files_only": True, "trust_remote_code": False}


class Preprocessed(NamedTuple):
    """A photo as the network takes it, and the key of its vector in the cache."""

    pixels: Array
    key: bytes


class Network:
    """A vision model of the transformers library, on a GPU if there is one."""

    def __init__(self, model: str) -> None:
        self._torch, transformers = import_extra("torch"), import_extra("transformers")
        weights = model_file(model, [_WEIGHTS], [_CONFIG, _PREPROCESSING])
        preprocessing = model_file(model, [_PREPROCESSING])  # cached weights may lack it
        try:
            with _quiet(transformers.logging):
                self._processor = transformers.AutoImageProcessor.from_pretrained(
                    preprocessing.parent, backend="pil", **_SAFELY
                )
                network, loading = transformers.AutoModel.from_pretrained(
                    weights.parent,
                    use_safetensors=True,
                    dtype=self._torch.float32,
                    output_loading_info=True,
                    **_SAFELY,
                )
        except Exception as error:  # damage can surface as nearly any error
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(f"cannot load {model} as a model of images: {reason}") from error
        # Missing weights are made up at random. Classifiers are often saved without their pooler.
        missing = loading["missing_keys"]
        if needed := sorted(name for name in missing if "pooler" not in name.split(".")):
            raise ValueError(f"the model {model} lacks some of its weights, such as {needed[0]}")
        self._has_pooler = not missing
        self._device = self._torch.accelerator.current_accelerator(check_available=True) or "cpu"
        network.to(self._device)
        self._forward = getattr(network, "get_image_features", network)  # CLIP also takes text
        self._cache, self._digest = Cache(), hashlib.sha256()
        for path in (weights, weights.with_name(_CONFIG)):
            with path.open("rb") as file:
                self._digest.update(hashlib.file_digest(file, "sha256").digest())

    def preprocess(self, photo: Image.Image) -> Preprocessed:
        """Apply the model's own preprocessing to an RGB photo. Any thread may call this."""
        found = self._processor(photo, input_data_format="channels_last", return_tensors="np")
        pixels, digest = found["pixel_values"][0], self._digest.copy()
        digest.update(pixels.tobytes())
        return Preprocessed(pixels, digest.digest())

    def embed(self, photos: Sequence[Preprocessed]) -> Array:
        """One float32 vector for each photo."""
        known = self._cache.read(photo.key for photo in photos)
        if new := {photo.key: photo.pixels for photo in photos if photo.key not in known}:
            vectors = self._run(list(new.values())).astype("<f4")
            entries = {key: vector.tobytes() for key, vector in zip(new, vectors, strict=True)}
            self._cache.write(entries)
            known |= entries
        return np.stack([np.frombuffer(known[photo.key], "<f4") for photo in photos])

    def _run(self, inputs: Sequence[Array]) -> Array:
        with self._torch.inference_mode():
            batch = self._torch.from_numpy(np.stack(inputs)).to(self._device)
            found = self._forward(pixel_values=batch)
            pooled = found.get("pooler_output") if self._has_pooler else None
            vectors = found.last_hidden_state[:, 0] if pooled is None else pooled
            return vectors.flatten(1).cpu().numpy()


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hides the bar and the table that transformers prints as it loads weights."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
