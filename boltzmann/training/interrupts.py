"""Let Ctrl-C land anywhere but in the middle of a change to a run's state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Shield:
    """While installed, holds Ctrl-C back until the end of a ``with`` block."""

    def __init__(self) -> None:
        self._is_up = self._was_hit = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Stand in for Python's own handler. A program's own handler is left alone."""
        is_ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if is_ours:
            signal.signal(signal.SIGINT, self._hit)
        try:
            yield
        finally:
            if is_ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _hit(self, *_: Any) -> None:
        self._was_hit = self._is_up
        if not self._is_up:
            raise KeyboardInterrupt

    def __enter__(self) -> None:
        self._is_up = True

    def __exit__(self, *_: Any) -> None:
        self._is_up = False
        if self._was_hit:
            self._hit()
