"""Array types. In a kernel's signature each also names its numba type: C order, fixed dtype and rank."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Bytes = Annotated[NDArray[np.uint8], "Array(uint8, 1, 'C', True)"]  # may be read-only, as frombuffer's are
ByteBuffer = Annotated[NDArray[np.uint8], "uint8[::1]"]
Mask = Annotated[NDArray[np.bool_], "boolean[::1]"]
Mask2 = Annotated[NDArray[np.bool_], "boolean[:, ::1]"]
Ints = Annotated[NDArray[np.int64], "int64[::1]"]
Ints2 = Annotated[NDArray[np.int64], "int64[:, ::1]"]
Indices = Annotated[NDArray[np.uint32], "uint32[::1]"]
Counts = Annotated[NDArray[np.int32], "int32[:, ::1]"]
Counts3 = Annotated[NDArray[np.int32], "int32[:, :, ::1]"]
Floats = Annotated[NDArray[np.float64], "float64[::1]"]
Floats2 = Annotated[NDArray[np.float64], "float64[:, ::1]"]
Floats3 = Annotated[NDArray[np.float64], "float64[:, :, ::1]"]
Bytes2 = Annotated[NDArray[np.uint8], "Array(uint8, 2, 'C', True)"]
Singles2 = Annotated[NDArray[np.float32], "float32[:, ::1]"]
Singles3 = Annotated[NDArray[np.float32], "float32[:, :, ::1]"]
Singles4 = Annotated[NDArray[np.float32], "float32[:, :, :, ::1]"]
Floats4 = Annotated[NDArray[np.float64], "float64[:, :, :, ::1]"]
Vector = NDArray[Any]  # of any dtype, so not for kernels


def offsets_of(lengths: Ints) -> Ints:
    """Where items of these lengths start when laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ratio(numerator: Floats | Ints, denominator: Floats | Ints) -> Floats:
    """Divide, with NaN wherever the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
