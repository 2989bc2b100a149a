"""Loads the build of the native core that suits this processor, and sets its thread count."""

import os
from importlib import import_module

import threadpoolctl

from covey._cpu import simd_levels


def _chosen_level() -> str:
    levels = simd_levels()
    level = os.environ.get("COVEY_SIMD", "").strip().lower() or levels[-1]
    if level not in levels:
        raise ValueError(f"COVEY_SIMD is {level!r}, but this processor runs {', '.join(levels)}")
    return level


def _default_threads() -> int:
    # OpenMP allows a list, one count per level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return min(int(asked), 1024)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


SIMD_LEVEL = _chosen_level()
_native = import_module(f"covey._core_{SIMD_LEVEL}")
globals().update({name: value for name, value in vars(_native).items() if name[0] != "_"})
_native.set_thread_count(_default_threads())


def runtime() -> tuple[str, int]:
    """The SIMD level in use, and the number of threads."""
    return SIMD_LEVEL, _native.thread_count()


class _PoolController(threadpoolctl.LibController):
    # Listed under OpenMP so that limits written for scikit-learn's threads reach ours.
    user_api = "openmp"
    internal_api = "covey"
    filename_prefixes = (f"_core_{SIMD_LEVEL}",)
    check_symbols = ("covey_get_num_threads",)

    def get_num_threads(self) -> int:
        return self.dynlib.covey_get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.covey_set_num_threads(num_threads)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_PoolController)
