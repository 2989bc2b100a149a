"""Keeps NumPy's and SciPy's linear algebra on one thread while covey uses it.

threadpoolctl's own limit must be lifted by the thread that set it, but fits end in any order. So
every caller lowers what it finds above one thread, and the last one out puts the counts back.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

ThreadCounts = dict[LibController, int]

lock = threading.RLock()
_holders: set[object] = set()
_process_counts: ThreadCounts = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, which rounds by thread count, spins against our pool, and can hang a fork."""
    holder = object()
    own_counts: ThreadCounts = {}
    try:
        with lock:
            _holders.add(holder)
            for library in _libraries(hasattr(sys.modules.get("scipy.linalg"), "blas")):
                if (count := library.num_threads or 1) > 1:
                    (own_counts if _is_per_thread(library) else _process_counts)[library] = count
                    _set_threads(library, 1)
        yield
    finally:
        with lock:
            _holders.discard(holder)
            _restore(own_counts)
            if not _holders:
                _restore(_process_counts)


def reset_after_fork() -> None:
    """Lift the limit of the parent's fits, which will never end in the child."""
    global lock
    lock = threading.RLock()
    _holders.clear()
    _restore(_process_counts)


@cache
def _libraries(with_scipy: bool) -> list[LibController]:
    """The BLAS libraries, looked for again once SciPy has loaded its own."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _is_per_thread(library: LibController) -> bool:
    """Whether threadpoolctl sets the library's count for the calling thread alone."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def _restore(counts: ThreadCounts) -> None:
    while counts:
        library, count = counts.popitem()
        if library.num_threads == 1:  # or else the program has since chosen a count itself
            _set_threads(library, count)


def _set_threads(library: LibController, count: int) -> None:
    # The first thread to set OpenBLAS's count controls it, and threadpoolctl ignores all others.
    give_up_control = getattr(library, "clear_controlling_thread", lambda force: None)
    give_up_control(force=True)
    library.set_num_threads(count)
    give_up_control(force=True)
