"""Explicit vectors for Numba.

A `Vector` is a generic LLVM vector, which LLVM splits into whatever registers the host has.
Operators, `min`, `max` and `math.sqrt` work lane by lane; a scalar operand is converted to the
vector's element type. A comparison gives a uint64 with one bit per lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """Numba type of `lanes` values of one scalar type."""

    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")

    def unify(self, context: Any, other: Any) -> Any:
        """Let a variable hold a scalar on one branch and a vector on another."""
        return self if isinstance(other, types.Number) else None


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _operation(function: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(function)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    scalar = context.cast(builder, value, given, vector.element)
    first_lane = ir.Constant(ir.VectorType(_I32, vector.lanes), None)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _I32(0)), empty, first_lane)


@lower_cast(types.Number, Vector)
def _cast(context: Any, builder: Any, given: Any, vector: Vector, value: Any) -> Any:
    return _broadcast(context, builder, value, given, vector)


def _address(
    context: Any, builder: Any, signature: Any, args: Any, vector: Vector, count: Any = None
) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    indices = [
        context.cast(builder, index, given, types.intp)
        for index, given in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    shape = cgutils.unpack_tuple(builder, array.shape)
    if numba.config.BOUNDSCHECK:
        last_lane = builder.add(indices[-1], builder.sub(count or _I64(vector.lanes), _I64(1)))
        for index, length in [*zip(indices, shape, strict=True), (last_lane, shape[-1])]:
            cgutils.do_boundscheck(context, builder, index, length)
    first = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


def _is_addressable(array: Any, index: Any) -> bool:
    return array.layout == "C" and isinstance(index, types.BaseTuple) and len(index) == array.ndim


@_operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Read `lanes` values of a C-ordered array, from the tuple `index` along the last axis."""
    if not (_is_addressable(array, index) and isinstance(lanes, types.IntegerLiteral)):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, lanes), emit


@_operation
def load_first(_: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    """Read like `load`, but only the first `count` lanes: at least one. The rest are 0."""
    if not (_is_addressable(array, index) and isinstance(lanes, types.IntegerLiteral)):
        return None
    vector = Vector(array.dtype, n := lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counts = _broadcast(context, builder, args[2], types.int64, Vector(types.int32, n))
        wanted = builder.icmp_signed("<", ir.VectorType(_I32, n)(list(range(n))), counts)
        address = _address(context, builder, signature, args, vector, args[2])
        operands = [address, _I32(1), wanted, ir.Constant(context.get_value_type(vector), None)]
        kind = ir.FunctionType(operands[3].type, [each.type for each in operands])
        name = f"llvm.masked.load.v{n}f{array.dtype.bitwidth}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    return vector(array, index, types.int64, lanes), emit


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a C-ordered array, converting it to the array's type."""
    if not _is_addressable(array, index):
        return None
    stored = Vector(array.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[2], vector, stored)
        builder.store(value, _address(context, builder, signature, args, stored), align=1)

    return types.void(array, index, vector), emit


@_operation
def as_vectors(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """View a flat array from `start` on as an array whose items are vectors."""
    if not (array.layout == "C" and isinstance(lanes, types.IntegerLiteral)):
        return None
    result = types.Array(Vector(array.dtype, n := lanes.literal_value), 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = context.make_array(array)(context, builder, args[0])
        view, size = (
            context.make_array(result)(context, builder),
            _I64(n * array.dtype.bitwidth // 8),
        )
        data = builder.bitcast(builder.gep(given.data, [args[1]]), view.data.type)
        length = builder.sdiv(builder.sub(given.nitems, args[1]), _I64(n))
        populate_array(view, data, [length], [size], size, None)
        return view._getvalue()

    return result(array, types.intp, lanes), emit


@_operation
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching into L2 what lies `offset` elements into an array, or harmlessly beyond it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(start, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(2), _I32(1)])

    return types.void(array, types.intp), emit


@_operation
def with_width(_: Any, matrix: Any, width: Any) -> Any:
    """Restate a matrix's width as a constant, so that finding a row takes no multiplication."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(matrix)(context, builder, args[0])
        if not numba.config.BOUNDSCHECK:
            array.shape = builder.insert_value(array.shape, args[1], 1)
        return array._getvalue()

    return matrix(matrix, types.intp), emit


@_operation
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    """Repeat a scalar in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(scalar), lanes.literal_value)
    return vector(scalar, lanes), lambda c, b, _, args: _broadcast(c, b, args[0], scalar, vector)


@_operation
def lane_numbers(_: Any, lanes: Any) -> Any:
    """Make the uint32 vector 0, 1, 2, ..."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    n = lanes.literal_value
    return Vector(types.uint32, n)(lanes), lambda *_: ir.VectorType(_I32, n)(list(range(n)))


def _convert(context: Any, builder: Any, value: Any, given: Vector, wanted: Vector) -> Any:
    old, new = given.element, wanted.element
    if old == new:
        return value
    wider = new.bitwidth > old.bitwidth
    if isinstance(new, types.Integer):
        method = builder.zext if wider else builder.trunc
    elif isinstance(old, types.Integer):
        method = builder.sitofp if old.signed else builder.uitofp
    else:
        method = builder.fpext if wider else builder.fptrunc
    return method(value, context.get_value_type(wanted))


@_operation
def convert(_: Any, vector: Any, element: Any) -> Any:
    """Convert each lane's value to another scalar type, such as ``np.float32``."""
    result = Vector(element.dtype, vector.lanes)
    return result(vector, element), lambda c, b, _, args: _convert(c, b, args[0], vector, result)


@_operation
def reinterpret(_: Any, vector: Any, element: Any) -> Any:
    """Read a vector's bits as lanes of another scalar type."""
    result = Vector(element.dtype, vector.lanes * vector.element.bitwidth // element.dtype.bitwidth)
    return result(vector, element), lambda c, b, _, a: b.bitcast(a[0], c.get_value_type(result))


def _operands(context: Any, builder: Any, given: Any, args: Any) -> tuple[Vector, list[Any]]:
    vector = next(each for each in given if isinstance(each, Vector))
    pairs = zip(args, given, strict=True)
    return vector, [_broadcast(context, builder, value, each, vector) for value, each in pairs]


@_operation
def select(_: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    """Choose each lane by its bit in the integer `mask`. One choice may be a scalar."""
    result = if_set if isinstance(if_set, Vector) else if_clear

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, choices = _operands(context, builder, signature.args[1:], args[1:])
        bits = builder.trunc(args[0], ir.IntType(result.lanes))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), result.lanes))
        return builder.select(flags, *choices)

    return result(types.uint64, if_set, if_clear), emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _reduction(vector: Vector, combine: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, n = args[0], vector.lanes
        while n > 1:
            n //= 2
            halves = [ir.VectorType(_I32, n)(list(range(at, at + n))) for at in (0, n)]
            value = combine(builder, *[builder.shuffle_vector(value, value, h) for h in halves])
        return builder.extract_element(value, _I32(0))

    return vector.element(vector), emit


@_operation
def total(_: Any, vector: Any) -> Any:
    """Add up the lanes of a float vector, pairwise."""
    return _reduction(vector, ir.IRBuilder.fadd)


@_operation
def product(_: Any, vector: Any) -> Any:
    """Multiply the lanes of a float vector."""
    return _reduction(vector, ir.IRBuilder.fmul)


@_operation
def largest(_: Any, vector: Any) -> Any:
    """Find the largest lane of a float vector."""
    return _reduction(vector, _larger)


@_operation
def interleave(_: Any, a: Any, b: Any) -> Any:
    """Alternate the lanes of two vectors: the first halves, then the second halves."""
    n = a.lanes
    result = types.UniTuple(a, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [lane + side for lane in range(n) for side in (0, n)]
        halves = [ir.VectorType(_I32, n)(order[at : at + n]) for at in (0, n)]
        return context.make_tuple(
            builder, result, [builder.shuffle_vector(*args, half) for half in halves]
        )

    return result(a, b), emit


@_operation
def count_ones(_: Any, word: Any) -> Any:
    """Count the set bits of a uint64."""
    return types.int64(types.uint64), lambda c, b, _, args: b.ctpop(args[0])


@_operation
def lowest_one(_: Any, word: Any) -> Any:
    """Find the lowest set bit of a uint64 that is not zero."""
    return types.uint64(types.uint64), lambda c, b, _, a: b.cttz(a[0], ir.IntType(1)(1))


def _define(
    symbols: list[Any], emit: Callable[[Any, Vector, Any, Any], Any], result: Any = None
) -> None:
    def type_it(a: Any, b: Any) -> Any:
        vectors = {each for each in (a, b) if isinstance(each, Vector)}
        return (result or vectors.pop()) if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, operands = _operands(context, builder, signature.args, args)
        return emit(builder, vector, *operands)

    for symbol in symbols:
        type_callable(symbol)(lambda _: type_it)
        for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(symbol, *pair)(lower)


def _define_arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        if isinstance(vector.element, types.Float):
            return getattr(builder, on_floats)(a, b, flags=["contract"])
        return getattr(builder, on_integers)(a, b)

    _define([getattr(operator, f"__{prefix}{name}__") for prefix in ("", "i")], emit)


def _define_comparison(symbol: Any, sign: str) -> None:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        if isinstance(vector.element, types.Float):
            flags = builder.fcmp_ordered(sign, a, b)
        else:
            compare = builder.icmp_signed if vector.element.signed else builder.icmp_unsigned
            flags = compare(sign, a, b)
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), _I64)

    _define([symbol], emit, types.uint64)


@type_callable(math.sqrt)
def _type_root(_: Any) -> Any:
    return lambda vector: vector if isinstance(vector, Vector) else None


@lower_builtin(math.sqrt, Vector)
def _root(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector, kind = signature.return_type, ir.FunctionType(args[0].type, [args[0].type])
    name = f"llvm.sqrt.v{vector.lanes}f{vector.element.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


_define([max], lambda builder, _, a, b: _larger(builder, a, b))
_define([min], lambda builder, _, a, b: _smaller(builder, a, b))
_define_comparison(operator.gt, ">")
_define_comparison(operator.eq, "==")
for _names in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
):
    _define_arithmetic(*_names)
