"""Share out work from inside a kernel, in about a microsecond.

A training update is a few short steps, and waking a thread for each would cost as much as the
step. So helpers stay awake for a moment after their last share, and watch a row of a board.
Member m always gets share m, which keeps its part of the couplings in its own cache. The leader
does any share that nobody has taken, so a missing helper only costs time.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from boltzmann.backends.cpu.toolkit.compiler import inline, kernel
from boltzmann.backends.cpu.toolkit.pipeline import lowered

_STATUS, _CODE, _ARGUMENTS, _N_SHARES, LEAVE = range(5)
_IDLE, _POSTED, _TAKEN, _FAILED = range(4)
# A waiting thread offers its core to others, in case there are more threads than cores.
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
# About a millisecond.
_PATIENCE = 2000

_I64 = ir.IntType(64)
_TASK = ir.FunctionType(_I64, [_I64] * 3)

Board = NDArray[np.int64]


def new_board(n_members: int) -> Board:
    """Make a board whose rows share no cache line. Row 0 is the leader's."""
    return np.zeros((n_members, 32), np.int64)


def _cell(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(row.data, [args[1]])


@intrinsic
def _read(_: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_cell(context, builder, signature, args), "acquire", 8)

    return types.int64(row, types.int64), emit


@intrinsic
def _change(_: Any, row: Any, column: Any, old: Any, new: Any) -> Any:
    """Atomically replace `old` by `new`, and say whether the cell held `old`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = _cell(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(cell, args[2], args[3], "seq_cst"), 1)

    return types.boolean(row, types.int64, types.int64, types.int64), emit


@intrinsic
def _pause(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])

    return types.void(), emit


@intrinsic
def _call(_: Any, code: Any, arguments: Any, share: Any, n_shares: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], _TASK.as_pointer()), args[1:])

    return types.int64(*[types.int64] * 4), emit


@inline
def _take_share(row: Any, share: int) -> bool:
    if _read(row, _STATUS) != _POSTED or not _change(row, _STATUS, _POSTED, _TAKEN):
        return False
    failed = _call(row[_CODE], row[_ARGUMENTS], share, row[_N_SHARES])
    _change(row, _STATUS, _TAKEN, _FAILED if failed else _IDLE)
    return True


@inline
def _is_at_work(board: Any) -> bool:
    is_taken = False
    for row in board:
        is_taken |= _read(row, _STATUS) == _TAKEN
    return is_taken


@kernel
def serve(board: Any, member: int) -> None:
    """Do the shares that are posted on a member's row, until the team has been idle for a while."""
    row, waited = board[member], 0
    while waited < _PATIENCE and not _read(row, LEAVE):
        waited = 0 if _take_share(row, member) else waited + 1
        # A slow share of another member is no reason to miss the rest of a long call.
        if waited == _PATIENCE and _is_at_work(board):
            waited = 0
        _pause()


def _lead(board: Any, code: int, arguments: int) -> None:
    for row in board:
        row[_CODE], row[_ARGUMENTS], row[_N_SHARES] = code, arguments, len(board)
        _change(row, _STATUS, _IDLE, _POSTED)
    for share in range(len(board)):
        _take_share(board[share], share)
    failed = False
    for row in board:
        while _read(row, _STATUS) == _TAKEN:
            _pause()
        failed |= _change(row, _STATUS, _FAILED, _IDLE)
    if failed:
        raise IndexError("A kernel went out of bounds.")


def shared(function: Callable[..., None]) -> Any:
    """Turn ``function(share, n_shares, *arguments)`` into ``function(board, arguments)``.

    Kernels call the result, which returns once every member's share is done.
    """

    # An intrinsic, since each layer of compiled functions would optimise the whole task again.
    @intrinsic
    def run(typing: Any, board: Any, arguments: Any) -> Any:
        kinds = (types.int64, types.int64, *map(types.unliteral, arguments))
        task, lead = lowered(function, kinds, False), lowered(_lead, (board, *kinds[:2]), False)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            entry = ir.Function(builder.module, _TASK, builder.module.get_unique_name("share"))
            entry.linkage = "internal"
            inner = ir.IRBuilder(entry.append_basic_block())
            values = inner.load(inner.inttoptr(entry.args[0], args[1].type.as_pointer()))
            values = [*entry.args[1:], *cgutils.unpack_tuple(inner, values)]
            context.add_linking_libs(task.libraries)
            status, _ = context.call_internal_no_propagate(inner, task.name, task.signature, values)
            inner.ret(inner.zext(status.is_error, _I64))
            both = entry, cgutils.alloca_once_value(builder, args[1])
            addresses = [builder.ptrtoint(each, _I64) for each in both]
            lead.call(context, builder, [args[0], *addresses])

        return types.void(board, types.BaseTuple.from_types(kinds[2:])), emit

    run.function = function
    return run


@inline
def part_of(first: int, last: int, share: int, n_shares: int) -> tuple[int, int]:
    """Give a share its part of a range."""
    n = last - first
    return first + n * share // n_shares, first + n * (share + 1) // n_shares
