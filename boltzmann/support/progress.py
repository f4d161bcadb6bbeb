"""One progress bar for a whole call, however deep its work is nested.

The outermost `progress_bar` is drawn. Any bar inside it fills the next step of the one around it,
and `part` sets a share of what is left aside for a block::

    with progress_bar(progress, "sampling"):
        with part(0.2):
            draw_equilibrium(...)  # has bars of its own, which now fill a fifth
        run_chains(...)  # and these fill the rest
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from boltzmann.support.display import Display, is_watched

_current: "ContextVar[Task | None]" = ContextVar("task", default=None)


class Task:
    """A stretch of the bar, in `total` steps of which `n` are done. Hidden with no display."""

    def __init__(
        self, display: Display | None, label: str, total: float = 1, unit: str | None = None,
        share: float | None = None,
    ) -> None:  # fmt: skip
        self._display, self._label, self._total, self._unit = display, label, total or 1, unit
        self._share, self.n = share, 0.0
        self._start, self._end = 0.0, 1.0

    def update(self, n_steps: float = 1) -> None:
        """Count steps as done."""
        self.n += n_steps
        if self._display:
            self._display.reach(self._after(self.n))

    def __enter__(self) -> Self:
        if not (display := self._display):
            return self
        self._parent, self._token = _current.get(), _current.set(self)
        if parent := self._parent:
            self._start = display.done
            self._end = parent._after(parent.n + 1)
            if self._share is not None:
                self._end = self._start + self._share * (parent._end - self._start)
        else:
            display.open()
        display.status = self._status
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        if not (display := self._display):
            return
        _current.reset(self._token)
        if not error:
            display.reach(self._end)
        if self._parent:
            display.status = self._parent._status
        else:
            display.close()

    def _after(self, n_steps: float) -> float:
        return self._start + min(n_steps / self._total, 1) * (self._end - self._start)

    def _status(self) -> list[str]:
        """Say what is under way, from the outermost task to this one."""
        words = [*self._parent._status(), self._label] if self._parent else []
        count = f"{self._unit} {self.n:,.0f}/{self._total:,.0f}" if self._unit else ""
        return [*words, count]


def progress_bar(
    progress: bool | None, label: str, total: float = 1, unit: str | None = None
) -> Task:
    """Make a bar on stderr: always, never, or (None) where a person watches, within a second.

    Inside another bar it is a step of that one, whatever `progress` is.
    """
    if outer := _current.get():
        return Task(outer._display, label, total, unit)
    is_shown = is_watched() if progress is None else progress
    return Task(Display(label, stays=bool(progress)) if is_shown else None, label, total, unit)


def part(share: float, label: str = "") -> Task:
    """Give a block a share of what is left of the bar around it, if there is one."""
    outer = _current.get()
    return Task(outer._display if outer else None, label, share=min(share, 1))


@contextmanager
def whole_part(share: float, label: str = "") -> Iterator[None]:
    """Do the same for a block whose own bars are unknown in number. It counts when it ends."""
    with part(share, label), part(0):
        yield


def advance(share: float) -> None:
    """Count a share of what is left as done."""
    with part(share):
        pass
