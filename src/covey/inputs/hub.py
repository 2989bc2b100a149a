"""The files of a pretrained model, from a local folder or from the Hugging Face Hub."""

import logging
from collections.abc import Sequence
from pathlib import Path

from covey._extras import import_extra
from covey._fork import import_in_turn

_log = logging.getLogger(__name__)


def model_file(model: str, weights: Sequence[str], beside: Sequence[str] = ()) -> Path:
    """The first of the files `weights` that the model has. Those of `beside` are fetched with it.

    `model` is a folder or a name on the Hub. A model that was downloaded before takes no network.
    """
    folder = Path(model).expanduser()
    found = _first_in(folder, weights) if folder.is_dir() else _from_hub(model, weights, beside)
    if found is None:
        raise ValueError(f"the model {model} has no {' or '.join(weights)}; give another `model`")
    return found


def lasting_name(model: str) -> str:
    """The model's name, or its folder in full, so that it is found from any working folder."""
    folder = Path(model).expanduser()
    return str(folder.absolute()) if folder.is_dir() else model


def _first_in(folder: Path, names: Sequence[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _from_hub(model: str, weights: Sequence[str], beside: Sequence[str]) -> Path | None:
    hub = import_extra("huggingface_hub")
    errors = import_in_turn("huggingface_hub.errors")
    try:
        for name in weights:
            if isinstance(cached := hub.try_to_load_from_cache(model, name), str):
                return Path(cached)
        offered = hub.list_repo_files(model)
        if not (wanted := [name for name in weights if name in offered]):
            return None
        _log.warning("Downloading the model %s to %s.", model, hub.constants.HF_HUB_CACHE)
        # The weights come last, so that a download cut short is never taken for complete.
        for other in sorted(set(beside).intersection(offered)):
            hub.hf_hub_download(model, other)
        return Path(hub.hf_hub_download(model, wanted[0]))
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise ValueError(
            f"`model` takes a folder or a name on the Hugging Face Hub, and {model} is neither"
        ) from None
    except Exception as error:  # those of the network differ with the client's HTTP library
        raise ValueError(
            f"the model {model} could not be downloaded ({type(error).__name__}); connect to "
            "the internet once, or give a folder with a copy as `model`"
        ) from error
