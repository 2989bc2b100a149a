"""One page of a picture file, before it is decoded, and the limits on its size."""

from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from covey.inputs.images.deep import DeepPicture

MOST_PIXELS = 500_000_000
CUT_SHORT = "its header promises more pixels than it holds"

# Upright, but with the values of the file: no profile or palette has been applied.
Stored = Image.Image | DeepPicture


@dataclass(frozen=True)
class Page:
    """An undecoded page. `decode` needs the file open, and its result holds until the next."""

    height: int
    width: int
    decode: Callable[[], Stored]

    def __post_init__(self) -> None:
        check_size(self.height, self.width)


def check_size(height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise ValueError(f"{width:,} x {height:,} is over the limit of {MOST_PIXELS:,} pixels")


def lift_pillow_limit() -> None:
    """Raise Pillow's limit of 179 megapixels, which phones exceed, for the whole process."""
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
