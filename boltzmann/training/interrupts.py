"""Let Ctrl-C land anywhere but in the middle of a change to a run's state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _CriticalSection(threading.local):
    """Each thread has its own, since signals reach only the main one."""

    is_entered = is_pending = False

    def __enter__(self) -> None:
        self.is_entered = True

    def __exit__(self, *_: Any) -> None:
        self.is_entered = False
        if self.is_pending:
            _on_interrupt()


#: Inside `deferring_interrupts`, a ``with`` block on this holds Ctrl-C back until its end.
uninterrupted = _CriticalSection()


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Stand in for Python's own handler. A program's own handler is left alone."""
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, _on_interrupt)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _on_interrupt(*_: Any) -> None:
    uninterrupted.is_pending = uninterrupted.is_entered
    if not uninterrupted.is_entered:
        raise KeyboardInterrupt
