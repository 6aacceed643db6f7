"""Sixteen floats that numba treats as one number, so that a loop written for one image works on sixteen at once.

They fit whatever vector registers the processor has. Left to itself, the compiler wouldn't vectorise loops this short.
"""

import operator
from collections.abc import Callable
from math import log
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once
from numba.extending import models, overload, register_jitable, register_model

LANES = 16
ROWS = 8  # of a matrix product, which are summed side by side in registers
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

intrinsic: Any = numba.extending.intrinsic  # its first argument is for numba alone
inlined = register_jitable(forceinline=True)


class Lanes(types.Type):
    """Numba's type for them."""


@register_model(Lanes)
class _Storage(models.PrimitiveModel):
    """In memory they are packed, so that any NumPy array may hold them, wherever it starts."""

    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, FLOATS)

    def get_data_type(self) -> ir.Type:
        return ir.LiteralStructType([FLOATS], packed=True)

    def as_data(self, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        return builder.insert_value(self.get_data_type()(ir.Undefined), value, 0)

    def from_data(self, builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        return builder.extract_value(value, 0)


lanes = Lanes("lanes")
pointer = types.CPointer(lanes)


@inlined
def in_lanes(array: np.ndarray) -> Any:
    """View a contiguous float32 array's last axis, of length `LANES`, as one number. The view doesn't keep it alive."""
    return numba.carray(_at(array.ctypes.data), array.shape[:-1])


@inlined
def zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Floats that start at a multiple of 64 bytes, where lanes are quickest to read and write."""
    size = 1
    for side in shape:
        size *= side
    memory = np.zeros(size + LANES, np.float32)
    start = -np.intp(memory.ctypes.data) // memory.itemsize % LANES
    return memory[start : start + size].reshape(shape)


@inlined
def multiply(matrix: Any, column: Any, out: Any) -> None:
    """A matrix, of floats or of lanes, times a column of lanes. The number of rows is a multiple of `ROWS`."""
    sums = numba.carray(_registers(), ROWS)
    for block in range(len(out) // ROWS):
        for row in range(ROWS):
            sums[row] = spread(0)
        for n in range(len(column)):
            for row in range(ROWS):
                sums[row] += matrix[place(block, row), n] * column[n]
        for row in range(ROWS):
            out[place(block, row)] = sums[row]


@inlined
def place(block: int, row: int) -> np.uintp:
    """An index in blocks of `ROWS`, whose loop the compiler unrolls. Unsigned, it needs no check for being negative."""
    return np.uintp(block * ROWS + row)


@inlined
def exp(x: Any) -> Any:
    """For x of 0 or less: a power of two times a short series. It stops at 4e-18, since tinier floats are slow."""
    x = larger(x, -40)
    rounded = x * (1 / log(2)) + (2**23 + 127)  # its last bits are now those of a float's exponent
    rest = x - (rounded - (2**23 + 127)) * log(2)
    series = spread(1)
    for n in range(7, 0, -1):
        series = 1 + series * rest * (1 / n)
    return series * _as_exponent(rounded)


def _instruction(emit: Callable[..., ir.Value]) -> Any:
    """A function of two operands for compiled code. An ordinary number is repeated in every lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> ir.Value:
        pairs = zip(operands, signature.args, strict=True)
        return emit(builder, *(_repeated(context, builder, *pair) for pair in pairs))

    return intrinsic(lambda _, a, b: (lanes(a, b), generate))


def _repeated(context: Any, builder: ir.IRBuilder, value: ir.Value, kind: types.Type) -> ir.Value:
    if kind == lanes:
        return value
    first = builder.insert_element(FLOATS(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def _define(operation: Callable, name: str) -> None:
    """With "contract", a product and a sum may become one instruction."""
    apply = _instruction(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if lanes in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
larger = _instruction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return lanes(number), lambda context, builder, _, values: _repeated(context, builder, values[0], number)


@intrinsic
def _as_exponent(_: Any, x: Any) -> Any:
    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> ir.Value:
        return builder.bitcast(builder.shl(builder.bitcast(values[0], INTEGERS), INTEGERS(23)), FLOATS)

    return lanes(x), generate


@intrinsic
def _at(_: Any, address: Any) -> Any:
    return pointer(address), lambda context, builder, _, at: builder.inttoptr(at[0], context.get_value_type(pointer))


@intrinsic
def _registers(_: Any) -> Any:
    return pointer(), lambda context, builder, *_: alloca_once(builder, context.get_data_type(lanes), ROWS)
