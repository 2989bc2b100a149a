"""Refuses a job that memory would not hold, before it starts."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_SURELY_THERE = 10**6  # bytes; asking would take longer than a job of this size


def available_bytes() -> int:
    """The memory that could be had without swapping, and within any container's limit."""
    available = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return available if limit == "max" else min(available, int(limit))


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise a ValueError, with `advice` on what to do instead, unless `size` bytes are there."""
    if size > _SURELY_THERE and size > (available := available_bytes()):
        raise ValueError(
            f"{job} needs {size / 1e9:,.1f} GB of memory, "
            f"but {available / 1e9:,.1f} GB is available; {advice}"
        )
