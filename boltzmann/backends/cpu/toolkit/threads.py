"""Spread kernel calls over threads.

Kernels release the GIL, so plain threads run them in parallel. Unlike Numba's threading layers,
these survive a fork and calls from several threads at once.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from typing import Any

import joblib
import numba

from boltzmann.backends.cpu.toolkit.team import LEAVE, Board, new_board, serve
from boltzmann.support.arguments import whole_number

# Work is counted in couplings added. Below this, waking a thread costs more than it saves.
_WORK_PER_THREAD = 1.5e6
# The same for a member of a team, who is awake already.
_WORK_PER_MEMBER = 2e5
# A piece is kept to about 20 ms, so that Ctrl-C is heard and threads finish together.
WORK_PER_PIECE = 4e8

_MOST_THREADS = 1024
_n_threads: int = (
    numba.config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else joblib.cpu_count()
)
# Set inside a task that already shares the cores, so that its own loops stay on one thread.
_sharing = ContextVar("sharing", default=False)


class _Team(threading.local):
    """Each calling thread leads a team of its own."""

    def __init__(self) -> None:
        self.alone, self.board = new_board(1), new_board(0)
        self.helpers: dict[int, Future[None]] = {}


def _new_pool() -> ThreadPoolExecutor:
    # Under short tasks a pool loses count of its idle threads, and starts new ones up to its limit.
    return ThreadPoolExecutor(2 * _n_threads, "boltzmann")


def _renew_pool() -> None:
    global _pool, _team
    _pool, _team = _new_pool(), _Team()


_pool: ThreadPoolExecutor
_team: _Team
_renew_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)


def get_num_threads() -> int:
    """Return the number of threads that CPU kernels use.

    The default is ``NUMBA_NUM_THREADS`` if that is set, and otherwise the number of cores that
    the process may run on, or a container's CPU limit if that is lower.
    """
    return _n_threads


def set_num_threads(n_threads: int) -> None:
    """Set the number of threads that CPU kernels use. Results do not depend on it."""
    global _n_threads, _pool
    _n_threads = whole_number("n_threads", n_threads, maximum=_MOST_THREADS)
    _pool = _new_pool()


def team_for(work: float) -> Board:
    """Wake as many helpers as one shared step of `work` can use, and return their board."""
    n_members = min(_n_threads, int(work / _WORK_PER_MEMBER))
    if n_members < 2 or _sharing.get():
        return _team.alone
    if len(_team.board) < n_members:
        _dismiss_team()
        _team.board = new_board(_n_threads)
    for member in range(1, n_members):
        if member not in _team.helpers or _team.helpers[member].done():
            _team.board[member, LEAVE] = False
            _team.helpers[member] = _pool.submit(serve, _team.board, member)
    return _team.board[:n_members]


def _dismiss_team() -> None:
    if _team.helpers:
        _team.board[:, LEAVE] = True
        wait(_team.helpers.values())
        _team.helpers.clear()


def for_ranges(
    task: Callable[[int, int], object], n_items: int, work_per_item: float, longest: int = 2**62
) -> None:
    """Call ``task(start, stop)`` on ranges of at most `longest` items that cover `n_items`."""
    work = n_items * work_per_item
    if work < _WORK_PER_THREAD and 0 < n_items <= longest:
        task(0, n_items)
        return
    n_threads = max(1, min(_n_threads, n_items, int(work / _WORK_PER_THREAD)))
    if _sharing.get():
        n_threads = 1
    n_pieces = max(-(-n_items // longest), int(work / WORK_PER_PIECE), 1)
    n_pieces = min(n_items, -(-n_pieces // n_threads) * n_threads)
    pieces = deque(range(n_pieces))

    def drain() -> None:
        if n_threads > 1:
            _sharing.set(True)
        while True:
            try:
                piece = pieces.popleft()
            except IndexError:
                return
            task(piece * n_items // n_pieces, (piece + 1) * n_items // n_pieces)

    if n_threads > 1:
        _dismiss_team()
    helpers = [_pool.submit(copy_context().run, drain) for _ in range(n_threads - 1)]
    try:
        copy_context().run(drain)
    finally:
        pieces.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        if started:
            wait(started)
    for helper in started:
        helper.result()


def in_order(task: Callable[[int], Any], n_pieces: int, work: float, at_once: int) -> Iterator[Any]:
    """Yield ``task(0)``, ``task(1)``, ..., so that their sum does not depend on the threads."""
    results: dict[int, Any] = {}

    def run(start: int, stop: int) -> None:
        for piece in range(done + start, done + stop):
            results[piece] = task(piece)

    for done in range(0, n_pieces, at_once):
        for_ranges(run, min(at_once, n_pieces - done), work)
        for piece in sorted(results):
            yield results.pop(piece)
