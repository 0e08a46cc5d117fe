"""From a genome's domain hits to the domains of each protein, in order."""

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Mask
from regnum.kernels.jit import kernel

OVERLAP_RULES = ("score", "type-first", "same-clan", "none")

_POSITION_BITS = 31


def canonical_proteins(genes: Ints, lengths: Ints) -> Mask:
    """Which proteins count: the longest of each gene, the first among equals, and all whose gene is -1."""
    if len(genes) != len(lengths):
        raise ValueError("each protein needs a gene and a length")
    is_kept = genes < 0
    isoforms = np.flatnonzero(~is_kept)
    isoforms = isoforms[np.lexsort((-lengths[isoforms], genes[isoforms]))]
    is_kept[isoforms[np.diff(genes[isoforms], prepend=-1) > 0]] = True
    return is_kept


def resolve(
    proteins: Ints,
    families: Ints,
    clans: Ints,
    starts: Ints,
    ends: Ints,
    scores: Floats,
    evalues: Floats,
    type_ranks: Ints,
    rule: str,
) -> Ints:
    """The rows of the hits that are accepted, ordered by protein, start, end and family.

    Hits are taken by score (high first), E-value (low first), length (long first), start and family; NaN comes last.
    One is accepted unless it shares a residue with an accepted one. Ends are inclusive. `type-first` takes hits by
    their type's rank (low first) before all else, `same-clan` lets only hits of one clan compete, and `none` accepts
    all.
    """
    if rule not in OVERLAP_RULES:
        raise ValueError(f"the rule must be one of {', '.join(OVERLAP_RULES)}")
    if any(len(each) != len(proteins) for each in (families, clans, starts, ends, scores, evalues, type_ranks)):
        raise ValueError("the columns differ in length")
    if ((starts < 0) | (starts > ends) | (ends >= 1 << _POSITION_BITS)).any():
        raise ValueError(f"a hit must have 0 <= start <= end < 2^{_POSITION_BITS}")

    # With the proteins laid end to end, most hits touch no other and need no ranking.
    origins = proteins.astype(np.int64) << _POSITION_BITS
    lefts, rights = origins + starts, origins + ends
    rows = np.argsort(lefts)
    begins_pile = np.ones(len(rows) + 1, np.bool_)
    begins_pile[1:-1] = lefts[rows[1:]] > np.maximum.accumulate(rights[rows[:-1]])
    is_alone = begins_pile[:-1] & begins_pile[1:]
    if is_alone.all():
        return rows

    rivals, piles = rows[~is_alone], np.cumsum(begins_pile[:-1][~is_alone], dtype=np.int64)
    keys = [families[rivals], starts[rivals], starts[rivals] - ends[rivals], evalues[rivals], -scores[rivals]]
    keys += [type_ranks[rivals]] * (rule == "type-first")
    rivals = rivals[np.lexsort((*keys, piles))]
    if rule != "none":
        contests = clans[rivals].astype(np.int64) * (rule == "same-clan")
        rivals = rivals[_accept(piles, contests, lefts[rivals], rights[rivals])]
    accepted = np.concatenate([rows[is_alone], rivals[np.lexsort((families[rivals], rights[rivals], lefts[rivals]))]])
    return np.take(accepted, np.argsort(lefts[accepted], kind="stable"))


@kernel
def _accept(piles: Ints, contests: Ints, lefts: Ints, rights: Ints) -> Ints:
    """The places of the winners. A pile's hits are together, the best first."""
    winners, n_winners, first_of_pile = np.empty(len(piles), np.int64), 0, 0
    for hit in range(len(piles)):
        if hit and piles[hit] != piles[hit - 1]:
            first_of_pile = n_winners
        for place in range(first_of_pile, n_winners):
            other = winners[place]
            if lefts[hit] <= rights[other] and lefts[other] <= rights[hit] and contests[hit] == contests[other]:
                break
        else:
            winners[n_winners] = hit
            n_winners += 1
    return winners[:n_winners]
