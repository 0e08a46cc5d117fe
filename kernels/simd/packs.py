"""Arithmetic on packs of 32 floats inside kernels.

LLVM keeps no sums in registers across a loop of unknown length, and vectorises no minimum of floats. A pack is
one of its portable vectors, which it splits over whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from regnum.kernels.arrays import Vector
from regnum.kernels.jit import helper
from regnum.kernels.simd.llvm import spread

LANES = 32
_CACHE_LINE = 64
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127  # of a float32
_WORDS = ir.VectorType(ir.IntType(32), LANES)


class Pack(Protocol):
    """A number on the right of an operator stands in every lane."""

    def __add__(self, other: Pack | float) -> Pack: ...
    def __sub__(self, other: Pack | float) -> Pack: ...
    def __mul__(self, other: Pack | float) -> Pack: ...
    def __truediv__(self, other: Pack | float) -> Pack: ...


def whole_packs(n_numbers: int) -> int:
    return -(-n_numbers // LANES)


def aligned_zeros(*shape: int | np.integer, dtype: type[np.generic] = np.float32) -> Vector:
    """Zeros that start a cache line: a load that straddles two takes twice as long."""
    n_bytes = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(shape)


class PackType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pack({dtype})")


register_model(PackType)(
    lambda manager, pack: models.PrimitiveModel(
        manager, pack, ir.VectorType(manager.lookup(pack.dtype).get_value_type(), LANES)
    )
)
_SINGLES = PackType(numba.float32)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    indices = cgutils.unpack_tuple(builder, index)
    indices += [indices[0].type(0)] * (array_type.ndim - len(indices))
    if context.enable_boundscheck:
        last_lane = [*indices[:-1], builder.add(indices[-1], indices[-1].type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, array_type, view, last_lane, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, array_type, view, indices)
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), LANES).as_pointer())


def _as_pack(context: Any, builder: Any, value: Any, value_type: Any, pack: PackType) -> Any:
    if value_type == pack:
        return value
    return spread(builder, context.get_value_type(pack), context.cast(builder, value, value_type, pack.dtype))


def _load(_: Any, array: Any, index: Any) -> Any:
    holds_counts = array.dtype == numba.int32

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_address(context, builder, array, *args), align=1)
        return builder.sitofp(lanes, context.get_value_type(_SINGLES)) if holds_counts else lanes

    pack = _SINGLES if holds_counts else PackType(array.dtype)
    return pack(array, numba.types.UniTuple(numba.int64, len(index))), emit


def _store(_: Any, array: Any, index: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=1)

    return numba.void(array, numba.types.UniTuple(numba.int64, len(index)), pack), emit


def _filled(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_pack(context, builder, args[0], number, _SINGLES)

    return _SINGLES(number), emit


# The index is that of the first lane, less any trailing zeros. Counts in int32 are loaded as float32.
load: Callable[[Vector, tuple[int, ...]], Pack] = intrinsic(_load)
store: Callable[[Vector, tuple[int, ...], Pack], None] = intrinsic(_store)
filled: Callable[[float], Pack] = intrinsic(_filled)  # in float32

_Instruction = Callable[[Any, Any, Any], Any]


def _lane_by_lane(instruction: _Instruction) -> Callable[[Pack, Pack | float], Pack]:
    def typed(_: Any, pack: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return instruction(builder, args[0], _as_pack(context, builder, args[1], other, pack))

        return pack(pack, other), emit

    compiled: Callable[[Pack, Pack | float], Pack] = intrinsic(typed)
    return compiled


def _across_lanes(instruction: _Instruction, dtype: Any) -> Callable[[Pack], float]:
    def typed(_: Any, pack: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes = builder.fpext(args[0], context.get_value_type(PackType(dtype)))
            while half := lanes.type.count // 2:
                picks = (ir.VectorType(_WORDS.element, half)(list(range(at, at + half))) for at in (0, half))
                lanes = instruction(builder, *(builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
            return builder.extract_element(lanes, _WORDS.element(0))

        return dtype(pack), emit

    compiled: Callable[[Pack], float] = intrinsic(typed)
    return compiled


def _arithmetic(name: str) -> _Instruction:
    # "contract" lets a product and a sum become one instruction.
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _choice(comparison: str) -> _Instruction:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(comparison, left, right), left, right)


def _define_operator(name: str, instruction: str) -> None:
    apply = _lane_by_lane(_arithmetic(instruction))

    def choose(pack: Any, other: Any) -> Any:
        return (lambda pack, other: apply(pack, other)) if isinstance(pack, PackType) else None

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        overload(function, strict=False)(choose)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(_name, _instruction)

larger = _lane_by_lane(_choice(">"))
smaller = _lane_by_lane(_choice("<"))
least = _across_lanes(_choice("<"), numba.float64)
total = _across_lanes(_arithmetic("fadd"), numba.float64)


def _exponent(_: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.lshr(builder.bitcast(args[0], _WORDS), _WORDS(_MANTISSA_BITS))
        return builder.sitofp(builder.sub(biased, _WORDS(_EXPONENT_BIAS)), args[0].type)

    return _SINGLES(_SINGLES), emit


def _halved(_: Any, pack: Any, times: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.sub(_WORDS(_EXPONENT_BIAS), builder.fptosi(args[1], _WORDS))
        return builder.fmul(args[0], builder.bitcast(builder.shl(biased, _WORDS(_MANTISSA_BITS)), args[0].type))

    return _SINGLES(_SINGLES, _SINGLES), emit


exponent: Callable[[Pack], Pack] = intrinsic(_exponent)  # floor(log2(x)) of positive float32
halved: Callable[[Pack, Pack], Pack] = intrinsic(_halved)  # x / 2^times, for whole times from -127 to 126


@helper
def log2_near_one(x: Pack) -> Pack:
    """For x from 1 to 2, by the series of artanh about the square root of 2."""
    s = (x - math.sqrt(2)) / (x + math.sqrt(2))
    s2 = s * s
    return s * ((((s2 * (1 / 9) + 1 / 7) * s2 + 1 / 5) * s2 + 1 / 3) * s2 + 1) * (2 / math.log(2)) + 0.5
