"""Fixed-width integer vectors for numba kernels.

They compile to LLVM's own vector types, which each target lowers to what it has: AVX-512, AVX2, SSE2 or NEON.
So the kernels rely on neither one instruction set nor the auto-vectoriser, and give the same bits everywhere.

Vectors take + − * & | ^ << >> and ==, which gives −1 or 0 a lane. A number on the right stands for every lane.
Lanes are signed, keep their width, and wrap. Loads and stores check no bounds.

numba's cache does not see edits to this file: after one, delete the `__pycache__` beside it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
"""A vector inside a kernel. It has no counterpart in Python."""

# numba keeps a kernel's cache apart for each set of features, so a kernel may depend on these.
_CHOSEN: str | None = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
BYTE_LANES = 64 if "+avx512bw" in _FEATURES else 32
"""How many bytes a kernel should take at once: one AVX-512 or AVX2 register, or two of NEON's or SSE2's."""
HAS_LOOKUP = BYTE_LANES == 64 and "+avx512vbmi" in _FEATURES
"""Whether `lookup` is one instruction. Without it, a formula is quicker than a table."""


class VectorType(types.Type):
    def __init__(self, width: int, lanes: int) -> None:
        self.lane = ir.IntType(width)
        self.llvm = ir.VectorType(self.lane, lanes)
        self.suffix = f"v{lanes}i{width}"
        super().__init__(self.suffix)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: VectorType) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.llvm.as_pointer())


def _broadcast(builder: Any, value: Any, vector: VectorType) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    resize = builder.trunc if value.type.width > vector.lane.width else builder.sext
    index = ir.IntType(32)
    first = builder.insert_element(vector.llvm(None), resize(value, vector.lane), index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, vector.llvm.count)(None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@intrinsic(prefer_literal=True)
def _load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = VectorType(array.dtype.bitwidth, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], vector), align=1)

    return vector(array, types.intp, lanes), emit


@intrinsic
def _store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    if array.dtype.bitwidth != vector.lane.width:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=1)

    return types.none(array, types.intp, vector), emit


@intrinsic
def _permute(typing: Any, vector: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector.suffix == "v8i32" and "+avx2" in _FEATURES:
            # LLVM finds this instruction in the portable form below only outside loops.
            return _call(builder, "llvm.x86.avx2.permd", vector.llvm, *args)
        result = vector.llvm(None)
        for lane in map(ir.IntType(32), range(vector.llvm.count)):
            picked = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            result = builder.insert_element(result, picked, lane)
        return result

    return vector(vector, order), emit


@intrinsic
def _lookup(typing: Any, table: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.x86.avx512.vpermi2var.qi.512", table.llvm, *args, table.llvm(None))

    return table(table, indices), emit


@intrinsic
def _where(typing: Any, vector: Any, negative: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = (_broadcast(builder, arg, vector) for arg in args[1:])
        return builder.select(builder.icmp_signed("<", args[0], vector.llvm(None)), *choices)

    return vector(vector, negative, otherwise), emit


@intrinsic
def _magnitude(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.abs.{vector.suffix}", vector.llvm, args[0], cgutils.false_bit)

    return vector(vector), emit


def _lanewise(name: str) -> Any:
    def define(typing: Any, vector: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            right = _broadcast(builder, args[1], vector)
            return _call(builder, f"llvm.{name}.{vector.suffix}", vector.llvm, args[0], right)

        return vector(vector, other), emit

    return intrinsic(define)


def _reduction(name: str) -> Any:
    def define(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = _call(builder, f"llvm.vector.reduce.{name}.{vector.suffix}", vector.lane, args[0])
            return builder.sext(value, ir.IntType(64))

        return types.int64(vector), emit

    return intrinsic(define)


def _define_operator(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    @type_callable(function)
    def resolve(typing: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            fits = isinstance(left, VectorType) and (right == left or isinstance(right, types.Integer))
            return left if fits else None

        return result

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instruction(builder, args[0], _broadcast(builder, args[1], signature.return_type))

    for right in (VectorType, types.Integer):
        lower_builtin(function, VectorType, right)(emit)


for _function, _instruction in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.ashr,
    operator.eq: lambda builder, a, b: builder.sext(builder.icmp_signed("==", a, b), a.type),
}.items():
    _define_operator(_function, _instruction)


@njit(inline="always")
def aligned_zeros(size: int, dtype: Any) -> Any:
    """An array that starts on a cache line, so that no whole vector in it straddles two."""
    array = np.zeros(size + 64, dtype)
    start = -np.int64(array.ctypes.data) % 64 // array.itemsize
    return array[start : start + size]


load: Any = _load
"""load(array, index, lanes): `lanes` elements of a flat array from `index` on. `lanes` is a constant."""
store: Any = _store
"""store(array, index, vector)."""
permute: Any = _permute
"""permute(vector, order): lane i of the result is lane order[i] of the vector."""
lookup: Any = _lookup
"""lookup(table, indices): for bytes from 0 to 127, a lane of the 64 in `table`, or 0 past them. Needs `HAS_LOOKUP`."""
where_negative: Any = _where
"""where_negative(vector, a, b): a in the lanes where the vector is negative, and b in the others."""
magnitude: Any = _magnitude
minimum = _lanewise("smin")
maximum = _lanewise("smax")
saturating_sum = _lanewise("sadd.sat")
saturating_difference = _lanewise("ssub.sat")
excess = _lanewise("usub.sat")
"""excess(a, b): max(a − b, 0), with the lanes read as unsigned."""
lowest = _reduction("smin")
highest = _reduction("smax")
