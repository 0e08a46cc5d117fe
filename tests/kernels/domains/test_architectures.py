import math
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.domains.architectures import OVERLAP_RULES, canonical_proteins, resolve


class Hit(NamedTuple):
    protein: int
    family: int
    clan: int
    start: int
    end: int
    score: float = math.nan
    evalue: float = math.nan
    type_rank: int = 0


def resolved(hits, rule="score"):
    columns = [np.array([hit[i] for hit in hits], kind) for i, kind in enumerate(Hit.__annotations__.values())]
    return [hits[row] for row in resolve(*columns, rule)]


def naive_resolved(hits, rule):
    def rank(hit):
        merits = (math.inf if math.isnan(value) else value for value in (-hit.score, hit.evalue))
        return hit.type_rank * (rule == "type-first"), *merits, hit.start - hit.end, hit.start, hit.family

    taken, accepted = set(), []
    for hit in sorted(hits, key=rank):
        residues = {(hit.protein, hit.clan * (rule == "same-clan"), place) for place in range(hit.start, hit.end + 1)}
        if rule == "none" or taken.isdisjoint(residues):
            taken |= residues
            accepted.append(hit)
    return sorted(accepted, key=lambda hit: (hit.protein, hit.start, hit.end, hit.family))


@st.composite
def any_hit(draw):
    protein, family, start, length = (draw(st.integers(1, most)) for most in (3, 5, 25, 8))
    score, evalue = draw(st.sampled_from([-3.0, 20.0, math.nan])), draw(st.sampled_from([0.0, 1e-5, math.nan]))
    return Hit(protein, family, family // 2, start, start + length - 1, score, evalue, family % 3)


@pytest.mark.parametrize("rule", OVERLAP_RULES)
@given(st.lists(any_hit(), max_size=30))
def test_hits_are_resolved_as_defined_in_any_order(rule, hits):
    assert resolved(hits, rule) == resolved(hits[::-1], rule) == naive_resolved(hits, rule)


def test_one_shared_residue_is_an_overlap_and_a_loser_blocks_nobody():
    best, loser, third = Hit(0, 0, 0, 1, 10, 50), Hit(0, 1, 1, 10, 20, 40), Hit(0, 2, 2, 11, 30, 30)
    assert resolved([third, loser, best]) == [best, third]


@pytest.mark.parametrize(("start", "end"), [(5, 4), (-1, 4), (1, 2**31)])
def test_impossible_coordinates_are_refused(start, end):
    with pytest.raises(ValueError, match="start <= end"):
        resolved([Hit(0, 0, 0, start, end)])


@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(1, 3))))
def test_the_first_of_a_genes_longest_proteins_counts(proteins):
    genes, lengths = np.array(proteins, np.int64).reshape(-1, 2).T
    longest = {gene: max(np.flatnonzero(genes == gene), key=lengths.__getitem__) for gene in genes}
    expected = [gene < 0 or longest[gene] == protein for protein, gene in enumerate(genes)]
    assert canonical_proteins(genes, lengths).tolist() == expected
