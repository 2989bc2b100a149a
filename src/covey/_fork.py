"""Lets one thread fork while others are in covey: the child inherits no lock that they hold."""

# These hold a lock of their own across a fork. Hooks run last to first, so with theirs registered
# already, we wait before those locks are taken.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import threading
import time
import traceback
from importlib import import_module
from itertools import dropwhile
from types import FrameType, ModuleType

from covey import _blas

_LONGEST_IMPORT_SECONDS = 30
_POLL_SECONDS = 0.005

_import_lock = threading.RLock()


def import_in_turn(name: str) -> ModuleType:
    """Import a module, one thread at a time.

    Two threads that enter a package such as scikit-learn by different modules wait for each other,
    and Python fails one of them.
    """
    with _import_lock:
        return import_module(name)


def _is_importing_for_covey(frame: FrameType) -> bool:
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    importers = dropwhile(lambda module: module != "importlib._bootstrap", modules)
    return any(module.partition(".")[0] == "covey" for module in importers)


def _before_fork() -> None:
    """Wait for covey's lazy imports: a module that is half imported stays locked in the child."""
    _blas.lock.acquire()
    deadline, this_thread = time.monotonic() + _LONGEST_IMPORT_SECONDS, threading.get_ident()
    while time.monotonic() < deadline and any(
        thread != this_thread and _is_importing_for_covey(frame)
        for thread, frame in sys._current_frames().items()
    ):
        time.sleep(_POLL_SECONDS)


def _after_fork_in_parent() -> None:
    _blas.lock.release()


def _after_fork_in_child() -> None:
    global _import_lock
    _import_lock = threading.RLock()
    _blas.reset_after_fork()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
