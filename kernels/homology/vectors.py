"""Residues and scores side by side inside kernels.

These are LLVM's portable vectors, which it splits over whatever registers the processor has. Loads and stores
touch a whole vector: the caller makes sure that it lies inside the array.
"""

from collections.abc import Callable
from typing import Any, NewType, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from regnum.kernels.arrays import Vector
from regnum.kernels.homology.scoring import UNKNOWN

WINDOW = 64  # residues
LANES = 32  # scores

# numba compiles a helper anew for each constant that it is given. What has passed through these is no constant.
as_int = cast(Callable[[int], int], np.int64)
as_bool = cast(Callable[[bool], bool], np.bool_)

Window = NewType("Window", object)
Scores = NewType("Scores", object)

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)
_RESIDUES, _CODES, _WORDS = ir.VectorType(_BYTE, WINDOW), ir.VectorType(_BYTE, LANES), ir.VectorType(_WORD, LANES)
_HALF = ir.VectorType(_BYTE, LANES // 2)


class _VectorType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, lanes: Any) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes.count}, {lanes.element})")


register_model(_VectorType)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.lanes))
_WINDOW, _SCORES = _VectorType(_RESIDUES), _VectorType(_WORDS)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, lanes: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for edge in (at, builder.add(at, at.type(lanes.count - 1))):
            cgutils.do_boundscheck(context, builder, edge, view.nitems)
    return builder.bitcast(builder.gep(view.data, [at]), lanes.as_pointer())


def _window_at(_: Any, residues: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        window = builder.load(_address(context, builder, residues, args[0], args[1], _RESIDUES), align=1)
        return builder.select(builder.icmp_signed("<", window, _RESIDUES(UNKNOWN)), window, _RESIDUES(-1))

    return _WINDOW(residues, numba.int64), emit


def _identities(_: Any, window: Any, residues: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = builder.load(_address(context, builder, residues, args[1], args[2], _RESIDUES), align=1)
        return builder.ctpop(builder.bitcast(builder.icmp_signed("==", args[0], other), ir.IntType(WINDOW)))

    return numba.int64(_WINDOW, residues, numba.int64), emit


window_at: Callable[[Vector, int], Window] = intrinsic(_window_at)  # in which only amino acids equal anything
identities: Callable[[Window, Vector, int], int] = intrinsic(_identities)


def _load(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], _WORDS), align=1)

    return _SCORES(array, numba.int64), emit


def _store(_: Any, array: Any, at: Any, scores: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], _WORDS), align=1)

    return numba.void(array, numba.int64, _SCORES), emit


def _look_up(_: Any, table: Any, row: Any, codes: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries = builder.load(_address(context, builder, table, args[0], args[1], _CODES), align=1)
        first = _address(context, builder, codes, args[2], args[3], _CODES)
        halves = []
        for half in range(2):  # LLVM makes one shuffle of each half, but not of the whole
            places = builder.load(builder.gep(builder.bitcast(first, _HALF.as_pointer()), [_WORD(half)]), align=1)
            found = _HALF(ir.Undefined)
            for lane in map(_WORD, range(_HALF.count)):
                entry = builder.extract_element(entries, builder.extract_element(places, lane))
                found = builder.insert_element(found, entry, lane)
            halves.append(builder.sext(found, ir.VectorType(_WORD, _HALF.count)))
        return _pick(builder, halves[0], halves[1], range(LANES))

    return _SCORES(table, numba.int64, codes, numba.int64), emit


load: Callable[[Vector, int], Scores] = intrinsic(_load)  # from int32
store: Callable[[Vector, int, Scores], None] = intrinsic(_store)
look_up: Callable[[Vector, int, Vector, int], Scores] = intrinsic(_look_up)  # table[row + codes[at + lane]], of int8


def _operation(instruction: Callable[..., Any]) -> Callable[[Scores | int, Scores | int], Scores]:
    """A number stands in every lane."""

    def typed(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def spread(value: Any, kind: Any) -> Any:
                number = context.cast(builder, value, kind, numba.int32)
                return _pick(builder, builder.insert_element(_WORDS(None), number, _WORD(0)), _WORDS(None), [0] * LANES)

            pairs = zip(args, signature.args, strict=True)
            return instruction(builder, *(value if kind == _SCORES else spread(value, kind) for value, kind in pairs))

        return _SCORES(left, right), emit

    compiled: Callable[[Scores | int, Scores | int], Scores] = intrinsic(typed)
    return compiled


def _pick(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, _WORDS(list(lanes)))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed(">", left, right), left, right)


def _running_maximum(builder: Any, before: Any, scores: Any) -> Any:
    for power in range(LANES.bit_length() - 1):
        shifted = _pick(builder, _WORDS(None), scores, range(LANES - 2**power, 2 * LANES - 2**power))
        scores = _larger(builder, scores, shifted)
    return _larger(builder, scores, _pick(builder, before, before, [LANES - 1] * LANES))


plus = _operation(lambda builder, left, right: builder.add(left, right))
minus = _operation(lambda builder, left, right: builder.sub(left, right))
larger = _operation(_larger)
kept_if_positive = _operation(  # the second where the first is above 0, else 0
    lambda builder, test, kept: builder.select(builder.icmp_signed(">", test, _WORDS(None)), kept, _WORDS(None))
)
next_lanes = _operation(lambda builder, left, right: _pick(builder, left, right, range(1, LANES + 1)))
running_maximum = _operation(_running_maximum)  # of the second, none negative, going on from the first's last lane
