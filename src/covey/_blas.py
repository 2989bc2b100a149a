"""Keeps NumPy's and SciPy's linear algebra on one thread while covey uses it."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Looked for again once SciPy is in use, as it brings a BLAS of its own."""
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The limit is process-wide, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.undo = ExitStack()


_limit = _Limit()
os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threaded BLAS rounds by thread count, and its idle threads spin against our pool."""
    with _limit.lock:
        if _limit.holders == 0:
            _limit.undo.enter_context(_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if _limit.holders == 0:
                _limit.undo.close()
