"""Lets temporary files be removed before a signal ends the process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Ctrl-C needs no help, as Python raises KeyboardInterrupt for it.
_FATAL = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the block, and only then end the process as they would have.

    A signal that the program handles or ignores is left alone. Only the main thread gets signals.
    """
    is_main = threading.current_thread() is threading.main_thread()
    caught = [n for n in _FATAL if is_main and signal.getsignal(n) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        if not received:  # a second signal must not cut the cleaning short
            received.append(number)
            raise SystemExit(128 + number)

    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
