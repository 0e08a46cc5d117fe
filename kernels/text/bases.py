"""Copy stretches of DNA, on either strand, and count its bases."""

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Ints, Mask
from regnum.kernels.jit import kernel

_COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGTURYKMBVDHacgturykmbvdh", b"TGCAAYRMKVBHDtgcaayrmkvbhd"), np.uint8)


def copy_stretches(dna: Bytes, starts: Ints, ends: Ints, is_reverse: Mask, targets: Ints, out: ByteBuffer) -> None:
    """Copy ``dna[start:end]``, or its reverse complement, to ``out[target:]``.

    A stretch may reach beyond either end of `dna`, which is then one chunk of a longer sequence: only the
    bases that this chunk holds are written, each to its own place.
    """
    if len(starts) and (targets.min() < 0 or (targets + ends - starts).max() > len(out)):
        raise ValueError("a stretch does not fit into the output")
    _copy_stretches(dna, starts, ends, is_reverse, targets, out)


@kernel
def _copy_stretches(dna: Bytes, starts: Ints, ends: Ints, is_reverse: Mask, targets: Ints, out: ByteBuffer) -> None:
    for part in range(len(starts)):
        low, high = max(starts[part], 0), min(ends[part], len(dna))
        if low >= high:
            continue
        source = dna[low:high]
        if is_reverse[part]:
            target = out[targets[part] + ends[part] - high :]
            for i in range(len(source)):
                target[i] = _COMPLEMENT[source[np.uint64(len(source) - 1 - i)]]
        else:
            target = out[targets[part] + low - starts[part] :]
            for i in range(len(source)):
                target[i] = source[i]


@kernel
def count_bases(dna: Bytes) -> tuple[int, int, int]:
    """The number of G or C, of A, T or U, and of letters of any kind."""
    n_strong = n_weak = n_letters = 0
    for start in range(0, len(dna), 1 << 16):
        block = dna[start : start + (1 << 16)]
        strong = weak = letters = np.int32(0)  # narrow sums keep more bases to a vector
        for i in range(len(block)):
            upper = np.uint8(block[i] & 0xDF)
            strong = np.int32(strong + ((upper == ord("G")) | (upper == ord("C"))))
            weak = np.int32(weak + ((upper == ord("A")) | (upper == ord("T")) | (upper == ord("U"))))
            letters = np.int32(letters + ((upper >= ord("A")) & (upper <= ord("Z"))))
        n_strong, n_weak, n_letters = n_strong + int(strong), n_weak + int(weak), n_letters + int(letters)
    return n_strong, n_weak, n_letters
