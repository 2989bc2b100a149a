"""How long work reports its progress. The command line imports this before any NumPy."""

from collections.abc import Callable

# Told the stage, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Ignore progress."""
