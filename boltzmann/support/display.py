"""Draw progress on standard error from a thread, so that it goes on while a call is busy."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tqdm import tqdm

_DELAY, _TICK = 0.6, 0.2
_FORMAT = "{desc}: {percentage:3.0f}%|{bar:12}| {unit}"
# A guess at the time left needs so much of the work to go by.
_LEAST_DONE = 0.002


class _Ticker:
    """The open displays, and the thread that lives as long as there are any."""

    def __init__(self) -> None:
        self.lock, self.is_running, self.n_compiling = threading.RLock(), False, 0
        self.displays: list[Display] = []

    def add(self, display: "Display") -> None:
        with self.lock:
            self.displays.append(display)
            if not self.is_running:
                threading.Thread(target=self._run, name="boltzmann progress", daemon=True).start()
                self.is_running = True

    def _run(self) -> None:
        while True:
            time.sleep(_TICK)
            with self.lock:
                if not self.displays:
                    self.is_running = False
                    return
                for display in self.displays:
                    display.draw()


_ticker = _Ticker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Ticker.__init__(_ticker))


def began_compiling() -> None:
    """Have all bars say "compiling", and leave that time out of their guess. Calls may nest."""
    _ticker.n_compiling += 1


def ended_compiling() -> None:
    """Undo one `began_compiling`."""
    _ticker.n_compiling -= 1


def is_watched() -> bool:
    """Tell whether a person may be looking at standard error."""
    # A notebook's stderr is no terminal, but it does redraw a line.
    return "ipykernel" in sys.modules or bool(_Stream(sys.stderr).attempt("isatty"))


@contextmanager
def bars_cleared() -> Iterator[None]:
    """Keep bars off the screen while something else is written to it."""
    with _ticker.lock:
        for display in _ticker.displays:
            display.clear()
        yield


class Display:
    """One line: the share that is done, the time gone and left, and what is under way.

    If it `stays`, it is drawn at once and left on the screen.
    """

    def __init__(self, label: str, stays: bool) -> None:
        self._label, self._stays, self.done = label, stays, 0.0
        self.status: Callable[[], list[str]] = list
        self._bar: Any = None
        self._stream = _Stream(sys.stderr)
        self._began = self._drawn_at = time.monotonic()
        self._compiled_for = 0.0

    def reach(self, done: float) -> None:
        """Move on to a share of the whole. The bar never goes back."""
        self.done = max(self.done, done)

    def open(self) -> None:
        """Begin to show it."""
        with _ticker.lock:
            _ticker.add(self)
            self.draw()

    def close(self) -> None:
        """Draw it for the last time, or wipe it."""
        with _ticker.lock:
            _ticker.displays.remove(self)
            if self._bar is not None:
                self.draw(is_last=True)
                self._bar.close()

    def clear(self) -> None:
        """Wipe it until it is next drawn."""
        if self._bar is not None:
            self._bar.clear()

    def draw(self, is_last: bool = False) -> None:
        """Bring the line up to date."""
        before, self._drawn_at = self._drawn_at, time.monotonic()
        seconds, is_compiling = self._drawn_at - self._began, _ticker.n_compiling > 0
        self._compiled_for += is_compiling * (self._drawn_at - before)
        if seconds < _DELAY and not self._stays:
            return
        words = [tqdm.format_interval(seconds)]
        if _LEAST_DONE < self.done < 1:
            left = (seconds - self._compiled_for) * (1 - self.done) / self.done
            words.append(f"{tqdm.format_interval(left + 1)} left")
        words += ["compiling"] * is_compiling + self.status()
        if self._bar is None:
            self._bar = tqdm(
                desc=self._label, total=1, leave=self._stays, file=self._stream, unit="",
                bar_format=_FORMAT, dynamic_ncols=True,
            )  # fmt: skip
        self._bar.n = self.done if is_last else min(self.done, 0.99)
        self._bar.unit = ", ".join(filter(None, words))
        self._bar.refresh()


class _Stream:
    """A stream that may be missing, closed or broken."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.encoding = stream, getattr(stream, "encoding", None)

    def attempt(self, method: str, *arguments: Any) -> Any:
        with suppress(AttributeError, OSError, ValueError):
            return getattr(self._stream, method)(*arguments)

    def write(self, text: str) -> None:
        self.attempt("write", text)

    def flush(self) -> None:
        self.attempt("flush")

    def fileno(self) -> Any:
        return self.attempt("fileno")
