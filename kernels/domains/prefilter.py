"""Which pairs of a protein and a profile are worth HMMER's time.

Of 1,000 pairs, about 45 pass HMMER's first filter and 30 its second; both are repeated here in wider vectors. At
most one of those has a ceiling that reaches the profile's cut-off. HMMER would report no domain in any other.
"""

import math
from collections.abc import Iterable

import numpy as np

from regnum.kernels.arrays import Bytes, Floats, Ints
from regnum.kernels.domains.prefilter_bias import bias_scores
from regnum.kernels.domains.prefilter_forward import Ceilings
from regnum.kernels.domains.prefilter_segments import Segments
from regnum.kernels.domains.profile import GAP, N_CODES, Profile, null_scores

_BATCH_RESIDUES = 8192  # what the filters keep for each residue then fits the second cache
_RESIDUES_PER_PROTEIN = 32  # each counts for so many more, which limits a batch's table of scores
# HMMER adds in single precision. So many bits cover its rounding and ours.
_SLACK, _SLACK_PER_RESIDUE = 0.02, 5e-6


class Prefilter:
    def __init__(self, n_nodes: Ints, profiles: Iterable[Profile]) -> None:
        """The profiles, of these lengths, are taken one at a time and not kept."""
        self._order = np.argsort(-n_nodes, kind="stable")  # lanes fill most evenly from the longest down
        self._n_nodes = n_nodes[self._order]
        self._segments, self._ceilings = Segments(self._n_nodes), Ceilings(self._n_nodes)
        self._compositions = np.empty((len(n_nodes), N_CODES))
        self._locations, self._slopes, self._cutoffs = np.empty((3, len(n_nodes)))
        for rank, profile in zip(np.argsort(self._order).tolist(), profiles, strict=True):
            length = self._n_nodes[rank]
            if not length or profile.scores.shape != (N_CODES, length) or profile.transitions.shape != (length + 1, 7):
                raise ValueError("a profile needs as many nodes as were announced, and at least one")
            self._segments.put(rank, profile.scores)
            self._ceilings.put(rank, profile)
            self._compositions[rank], self._cutoffs[rank] = profile.composition, profile.cutoff
            self._locations[rank], self._slopes[rank] = profile.msv_location, profile.msv_slope

    def pairs(self, codes: Bytes, offsets: Ints, p_value: float, *, use_cutoffs: bool) -> tuple[Ints, Ints]:
        """The proteins and profiles that may pass HMMER's first filter at `p_value`.

        With `use_cutoffs`, only those that may also pass its second and hold a domain that reaches the cut-off.
        """
        if offsets[0] < 0 or offsets[-1] > len(codes) or np.any(np.diff(offsets) < 0):
            raise ValueError("offsets must ascend and lie within codes")
        codes = np.where(codes < N_CODES, codes, np.uint8(GAP))
        thresholds = self._locations - math.log(-math.log1p(-p_value)) / self._slopes
        rows = np.flatnonzero(np.diff(offsets))
        batches = (offsets[rows] + _RESIDUES_PER_PROTEIN * np.arange(len(rows))) // _BATCH_RESIDUES
        found = [np.empty((2, 0), np.int64)]
        for batch in np.split(rows, np.flatnonzero(np.diff(batches, prepend=-1)))[1:]:
            edges = np.append(offsets[batch], offsets[batch[-1] + 1])
            proteins, ranks = self._in_batch(codes[edges[0] : edges[-1]], edges - edges[0], thresholds, use_cutoffs)
            found.append(np.stack([batch[proteins], self._order[ranks]]))
        proteins, profiles = np.concatenate(found, axis=1)
        # HMMER's first filter can pass a protein of nothing but gaps and stops, on which it then aborts.
        kept = np.diff(np.flatnonzero(codes != GAP).searchsorted(offsets))[proteins] > 0
        return proteins[kept], profiles[kept]

    def _in_batch(self, codes: Bytes, offsets: Ints, thresholds: Floats, use_cutoffs: bool) -> tuple[Ints, Ints]:
        lengths, every = np.diff(offsets), np.arange(len(offsets))
        slack = _SLACK + _SLACK_PER_RESIDUE * lengths
        msv = self._segments.msv_scores(codes, offsets)
        leads = (msv - null_scores(lengths)[:, None]) / math.log(2) + slack[:, None] - thresholds
        proteins, ranks = np.divmod(np.flatnonzero(leads >= 0), len(thresholds))
        if use_cutoffs:
            bias = bias_scores(self._compositions, self._n_nodes, codes, offsets, proteins.searchsorted(every), ranks)
            kept = np.isnan(bias) | (leads[proteins, ranks] >= bias / math.log(2))
            proteins, ranks = proteins[kept], ranks[kept]
            ceilings = self._ceilings.scores(codes, offsets, proteins.searchsorted(every), ranks)
            kept = ceilings + slack[proteins] >= self._cutoffs[ranks]
            proteins, ranks = proteins[kept], ranks[kept]
        return proteins, ranks
