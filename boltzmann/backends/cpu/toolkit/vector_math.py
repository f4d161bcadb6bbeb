"""Exponentials and logarithms of whole vectors, accurate to the last bits of their type."""

import math
from typing import Any

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline
from boltzmann.backends.cpu.toolkit.simd import convert, reinterpret, select

_LN2 = math.log(2)
_EXPONENT_BITS = 0xFF800000  # with the sign
_TAYLOR_32 = tuple(1 / math.factorial(k) for k in range(7, -1, -1))
_TAYLOR_64 = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
# Adding these rounds to a whole number and leaves it in the low bits.
_ROUNDER_32, _ROUNDER_64 = 1.5 * 2**23, 1.5 * 2**52


@inline
def polynomial(x: Any, coefficients: Any) -> Any:
    """Evaluate a polynomial whose highest power comes first."""
    value = x * coefficients[0] + coefficients[1]
    for k in range(2, len(coefficients)):
        value = value * x + coefficients[k]
    return value


@inline
def exp32(x: Any) -> Any:
    """Compute exp(x) for float32 x ≤ 0. Results below 1e-35 come out as about 1e-35."""
    x = max(x, -80.0)
    rounded = x * (1 / _LN2) + _ROUNDER_32
    fraction = polynomial(x - (rounded - _ROUNDER_32) * _LN2, _TAYLOR_32)
    exponent = reinterpret(rounded, np.uint32) << 23
    return reinterpret(reinterpret(fraction, np.uint32) + exponent, np.float32)


@inline
def exp64(x: Any) -> Any:
    """Compute exp(x) for float64 x ≤ 0. Results below 1e-304 come out as about 1e-304."""
    x = max(x, -700.0)
    rounded = x * (1 / _LN2) + _ROUNDER_64
    fraction = polynomial(x - (rounded - _ROUNDER_64) * _LN2, _TAYLOR_64)
    exponent = reinterpret(rounded, np.uint64) << 52
    return reinterpret(reinterpret(fraction, np.uint64) + exponent, np.float64)


@inline
def log_ratio32(a: Any, b: Any) -> Any:
    """Compute log(a / b) for positive float32 vectors, to within 3e-7 times 1 or its size."""
    # c = 2^e b is within a factor of 1.5 of a, and log(a / c) = 2 artanh((a - c) / (a + c)).
    e = (reinterpret(a, np.uint32) - reinterpret(b, np.uint32) + (1 << 22)) & _EXPONENT_BITS
    c = reinterpret(reinterpret(b, np.uint32) + e, np.float32)
    s = (a - c) / (a + c)
    powers = convert(reinterpret(e, np.int32), np.float32) * (_LN2 / 2**23)
    return powers + s * polynomial(s * s, (2 / 7, 2 / 5, 2 / 3, 2.0))


@inline
def minus_abs(x: Any) -> Any:
    """Compute -|x|."""
    return x - 2.0 * max(x, 0.0)


@inline
def sigmoid32(x: Any) -> Any:
    """Compute 1 / (1 + exp(-x)) for float32 x."""
    decay = exp32(minus_abs(x))
    return select(x > 0.0, 1.0, decay) / (1.0 + decay)
