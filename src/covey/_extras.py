"""Imports the optional dependencies, which pyproject.toml lists as extras."""

from typing import Any

from covey._fork import import_in_turn

# For each module: the extra that installs it, and what needs it.
EXTRAS = {
    "array_api_compat": ("gpu", "an array on a device"),
    "distributed": ("dask", "`scheduler`"),
    "huggingface_hub": ("text", "downloading a model"),
    "onnxruntime": ("text", "clustering texts"),
    "platformdirs": ("text", "clustering texts"),
    "tokenizers": ("text", "clustering texts"),
    "pi_heif": ("heic", "HEIC"),
    "pooch": ("download", "downloading MNIST"),
    "torch": ("photos", "clustering photos by subject"),
    "transformers": ("photos", "clustering photos by subject"),
    "triton": ("gpu", "`device`"),
}


class MissingExtraError(ImportError, ValueError):
    """An extra is not installed. As a ValueError, it is reported like any input that is refused."""


def import_extra(module: str, like: str | None = None) -> Any:
    """The module, or an error that names the extra to install: its own, or that of `like`."""
    try:
        return import_in_turn(module)
    except ModuleNotFoundError:
        extra, purpose = EXTRAS[like or module]
        raise MissingExtraError(
            f"{purpose} needs an extra: pip install 'covey[{extra}]'", name=module
        ) from None
