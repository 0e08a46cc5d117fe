"""HMMER's second filter: a null model that may switch to stretches with the composition of the profile."""

import math

import numpy as np

from regnum.kernels.arrays import Bytes, Floats, Floats2, Ints
from regnum.kernels.domains.profile import N_CODES
from regnum.kernels.jit import kernel

_BIASED_AT_START = 0.001
_NODES_PER_BIASED_RESIDUE = 8  # a stretch is an eighth as long as the profile, on average
_RESCALE_EVERY = 128  # residues; odds below 100 then stay within a float64


def bias_scores(
    compositions: Floats2, n_nodes: Ints, codes: Bytes, offsets: Ints, first_pairs: Ints, profiles: Ints
) -> Floats:
    """What that model gains on the plain one, in nats. Protein p is paired with `profiles` from `first_pairs[p]`."""
    scores = np.zeros(len(profiles))
    leaving = 1 / (n_nodes[profiles] / _NODES_PER_BIASED_RESIDUE + 1)
    room = np.empty((N_CODES + 2, np.diff(first_pairs).max()))
    _bias_scores(compositions, leaving, codes, offsets, first_pairs, profiles, room, scores)
    return scores


@kernel
def _bias_scores(
    compositions: Floats2,
    leaving: Floats,
    codes: Bytes,
    offsets: Ints,
    first_pairs: Ints,
    profiles: Ints,
    room: Floats2,
    scores: Floats,
) -> None:
    plain, biased = room[N_CODES], room[N_CODES + 1]  # the chance of each state for the next residue
    for protein in range(len(offsets) - 1):
        first, n_pairs = first_pairs[protein], first_pairs[protein + 1] - first_pairs[protein]
        leave, enter = leaving[first:], 1 / (offsets[protein + 1] - offsets[protein] + 1)
        for pair in range(n_pairs):
            plain[pair], biased[pair] = 1 - _BIASED_AT_START, _BIASED_AT_START
            for code in range(N_CODES):
                room[code, pair] = compositions[profiles[first + pair], code]
        for start in range(offsets[protein], offsets[protein + 1], _RESCALE_EVERY):
            for i in range(start, min(start + _RESCALE_EVERY, offsets[protein + 1])):
                odds = room[codes[i]]
                for pair in range(n_pairs):
                    emitted = biased[pair] * odds[pair]
                    moved = plain[pair] * enter - emitted * leave[pair]
                    plain[pair], biased[pair] = plain[pair] - moved, emitted + moved
            for pair in range(n_pairs):
                total = plain[pair] + biased[pair]
                plain[pair], biased[pair] = plain[pair] / total, biased[pair] / total
                scores[first + pair] += math.log(total)
