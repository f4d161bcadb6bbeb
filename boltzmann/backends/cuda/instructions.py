"""Instructions that Numba does not offer, and sums across the lanes of a warp."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cuda.cgutils import unpack_tuple
from numba.cuda.extending import intrinsic

from boltzmann.backends.cuda.launching import WARP, inline
from boltzmann.backends.cuda.toolchain import cuda

ALL_LANES = 0xFFFFFFFF
_WORD, _FOUR_WORDS = ir.IntType(32), types.UniTuple(types.int32, 4)


@intrinsic
def mma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return c + a b on the tensor cores, for 16 x 32 unsigned and 32 x 8 signed bytes.

    Lane 4 g + t holds four bytes in each word of `a` and `b`. Word w of `a` is of row
    g + 8 (w % 2), and word w of `b` of column g. Words w // 2 of `a` meet word w of `b`, in the
    lanes of equal t. Word w of `c` is row g + 8 (w // 2), column 2 t + w % 2.
    """

    def emit(context: Any, builder: Any, signature: Any, tuples: Any) -> Any:
        words = [builder.extract_value(each, i) for each in tuples for i in range(each.type.count)]
        instruction = ir.InlineAsm(
            ir.FunctionType(ir.LiteralStructType([_WORD] * 4), [_WORD] * 10),
            "mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 "
            "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};",
            ",".join(["=r"] * 4 + ["r"] * 10),
            side_effect=True,
        )
        sums = builder.call(instruction, words, attrs=("convergent",))
        parts = [builder.extract_value(sums, i) for i in range(4)]
        return context.make_tuple(builder, _FOUR_WORDS, parts)

    return _FOUR_WORDS(_FOUR_WORDS, types.UniTuple(types.int32, 2), _FOUR_WORDS), emit


@intrinsic
def load_four(_: Any, words: Any, index: Any) -> Any:
    """Load ``words[4 * index : 4 * index + 4]`` with one instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = builder.bitcast(arguments[0], ir.VectorType(_WORD, 4).as_pointer())
        vector = builder.load(builder.gep(vectors, [arguments[1]]), align=16)
        parts = [builder.extract_element(vector, _WORD(i)) for i in range(4)]
        return context.make_tuple(builder, _FOUR_WORDS, parts)

    return _FOUR_WORDS(words, types.int64), emit


@intrinsic
def view(_: Any, pointer: Any, kind: Any) -> Any:
    """See a pointer's memory as numbers of another type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(kind.instance_type)(pointer, kind), emit


@intrinsic
def flip_bit(_: Any, words: Any, index: Any, bit: Any) -> Any:
    """Flip one bit of a 32-bit word, atomically."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = (
            builder.gep(arguments[0], [arguments[1]]),
            builder.shl(_WORD(1), arguments[2]),
        )
        return builder.atomic_rmw("xor", address, mask, "monotonic")

    return types.uint32(words, types.int64, types.int32), emit


@intrinsic
def unrolled(typing: Any, indices: Any, body: Any, arguments: Any) -> Any:
    """Call ``body(index, *arguments)`` for each of a constant tuple of indices, with no loop.

    A local array stays in registers only if all loops over it are unrolled, and the compiler
    gives up on long ones.
    """
    call = typing.resolve_function_type(body, (indices.dtype, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        function, rest = context.get_function(body, call), unpack_tuple(builder, values[2])
        for index in unpack_tuple(builder, values[0]):
            function(builder, [index, *rest])

    return types.void(indices, body, arguments), emit


@inline
def warp_and_lane() -> tuple[int, int]:
    """Return this warp's number in a row of threads, and this thread's number in the warp."""
    thread = cuda.grid(1)
    return thread >> 5, thread & (WARP - 1)


@inline
def lane_sum(value: Any, width: int) -> Any:
    """Add up a value over each `width` adjacent lanes, in a fixed order."""
    for shift in range(5):
        if 1 << shift < width:
            value = type(value)(value + cuda.shfl_xor_sync(ALL_LANES, value, np.int32(1 << shift)))
    return value


@inline
def lane_max(value: Any) -> Any:
    """Find the warp's largest value."""
    for shift in range(5):
        value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, np.int32(1 << shift)))
    return value
