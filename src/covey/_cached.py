"""`cached_property` as Python has it from 3.12 on: without a lock.

In 3.11 all instances of a class share one lock for each property. Fits in different threads then
take turns, and a child forked while one of them has the lock waits for it for ever.
"""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __init__(self, func):
            super().__init__(func)
            self.lock = nullcontext()
