"""From texts to vectors of unit length: tokens, batches of one length, the network and pooling."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from covey._cached import cached_property
from covey._extras import import_extra
from covey._progress import Progress, no_progress
from covey._types import Array, Mask
from covey.inputs.embedding.cache import Cache
from covey.inputs.embedding.networks import Network, load_network, weight_files
from covey.inputs.embedding.settings import FILES, TOKENIZER, Settings
from covey.inputs.hub import model_file
from covey.model.projection import unit_length

_BATCH_TOKENS = 512  # more would spill from the processor's cache
_BLOCK_TEXTS = 4096  # are batched and cached together, so an interrupted run loses few
_CHARACTERS_PER_TOKEN = 32  # far above any language's, so the rest need not be tokenised


class Encoder:
    """A model, whose network is loaded only for a text that is not in the cache."""

    def __init__(self, model: str, weights: Path, files: Sequence[Path]) -> None:
        self._model, self._weights, folder = model, weights, _folder_of(weights)
        tokenizers = import_extra("tokenizers")
        self.settings = Settings.read(folder, model)
        with self._naming_the_model():
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.settings.most_tokens)
        prefix = self._tokenizer.encode(self.settings.prefix)
        is_skipped = self.settings.prefix and not self.settings.pools_prefix
        self._first_pooled = len(prefix) - prefix.special_tokens_mask[-1] if is_skipped else 0
        self._digest = hashlib.sha256(repr(self.settings).encode())
        for path in files:
            with path.open("rb") as file:
                self._digest.update(hashlib.file_digest(file, "sha256").digest())

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> tuple[Array, Mask]:
        """The vectors of one or more distinct texts, and which of them were too long, and cut."""
        cache, found = Cache(), bytearray()
        for first in range(0, len(texts), _BLOCK_TEXTS):
            block = {self._key(text): text for text in texts[first : first + _BLOCK_TEXTS]}
            known, new = cache.read(block), {}
            for batch in self._entries({k: text for k, text in block.items() if k not in known}):
                new.update(batch)
                progress("Embedding", first + len(known) + len(new), len(texts))
            cache.write(new)
            found += b"".join(map((known | new).__getitem__, block))
        entries = np.frombuffer(found, "<f4").reshape(len(texts), -1)
        return entries[:, :-1], entries[:, -1] > 0

    def _key(self, text: str) -> bytes:
        digest = self._digest.copy()
        digest.update(text.encode())
        return digest.digest()

    def _entries(self, texts: dict[bytes, str]) -> Iterator[dict[bytes, bytes]]:
        """Batch by batch, each text's vector, followed by 1 if the text was cut and 0 if not."""
        if not texts:
            return
        tokens = {key: self._tokens(text) for key, text in texts.items()}
        by_length, network = defaultdict(list), self._network
        for key, (ids, _) in tokens.items():
            by_length[len(ids)].append(key)
        batches = []
        for length, keys in sorted(by_length.items(), reverse=True):
            size = max(_BATCH_TOKENS // max(length, 1), 1)
            batches += [keys[first : first + size] for first in range(0, len(keys), size)]

        def entries(keys: list[bytes]) -> dict[bytes, bytes]:
            ids, are_cut = zip(*map(tokens.__getitem__, keys), strict=True)
            with self._naming_the_model():
                states = network.run(np.array(ids, np.int64))
                first = min(self._first_pooled, states.shape[1] - 1)
                vectors = unit_length(self.settings.pooled(states[:, first:, :]))
            rows = np.column_stack([vectors, are_cut]).astype("<f4")
            return dict(zip(keys, map(np.ndarray.tobytes, rows), strict=True))

        pool = ThreadPoolExecutor(network.threads)
        try:
            yield from pool.map(entries, batches)
        finally:
            pool.shutdown(cancel_futures=True)

    def _tokens(self, text: str) -> tuple[list[int], bool]:
        """The tokens that the network gets, and whether the text has more."""
        longest = _CHARACTERS_PER_TOKEN * self.settings.most_tokens
        start = self.settings.prefix + text[:longest]
        encoded = self._tokenizer.encode(start.lower() if self.settings.is_lower_case else start)
        return encoded.ids, bool(encoded.overflowing) or len(text) > longest

    @cached_property
    def _network(self) -> Network:
        with self._naming_the_model():
            return load_network(self._weights)

    @contextmanager
    def _naming_the_model(self) -> Iterator[None]:
        try:
            yield
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # the libraries' errors have no narrower class in common
            cause = str(error).partition("\n")[0]
            raise ValueError(f"the model {self._model} cannot embed texts: {cause}") from error


def encoder_of(model: str) -> Encoder:
    """The encoder of a folder, or of a name on the Hugging Face Hub."""
    for module in ("onnxruntime", "platformdirs", "tokenizers"):
        import_extra(module)  # before a download that would be of no use without it
    weights = model_file(model, weight_files(), FILES)
    files = [weights, *filter(Path.is_file, map(_folder_of(weights).joinpath, FILES))]
    return _kept_encoder(model, tuple(files), tuple(file.stat().st_mtime_ns for file in files))


@lru_cache(maxsize=1)
def _kept_encoder(model: str, files: tuple[Path, ...], times: tuple[int, ...]) -> Encoder:
    """The last encoder serves again, as long as its files are unchanged."""
    return Encoder(model, files[0], files)


def _folder_of(weights: Path) -> Path:
    """The model's folder, which may have its weights one level down."""
    is_nested = weights.parent.name == "onnx" and weights.parent.with_name(TOKENIZER).is_file()
    return weights.parents[1] if is_nested else weights.parent
