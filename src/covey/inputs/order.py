"""The order in which people expect numbered names."""

import re
from pathlib import Path


def natural_order(name: Path | str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name)), str(name)
