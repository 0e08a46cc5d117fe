"""Find the SSU and LSU genes in DNA.

Seeds point to a few loci. A gene that lies there in one piece is aligned along its seeds, which takes a
millisecond. Whatever else is there (inserts, fragments, distant relatives) is left to nhmmer.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from pyhmmer.easel import DigitalSequenceBlock
from pyhmmer.plan7 import LongTargetsPipeline

from regnum.kernels.arrays import Ints
from regnum.kernels.profiles.banded import Hit, align_along
from regnum.kernels.profiles.seeds import Matches
from regnum.pipeline.analyses.rrna.loci import LONGEST_INSERT, Locus, Window, seeded_loci, windows
from regnum.pipeline.analyses.rrna.profiles import ALPHABET, DOMAINS, MOLECULES, PROFILES, Profile, digitized
from regnum.storage.formats.annotation import Parts
from regnum.storage.formats.dna import Dna

LEAST_COVERAGE, WHOLE_COVERAGE = 0.25, 0.8  # these, the E-value and the window are barrnap's
_E_VALUE, _NHMMER_WINDOW = 1e-6, 3878
_MEGABASES = 10  # E-values are for both strands of a usual genome, so that they do not depend on what else is searched
MOST_BASES_SEARCHED_IN_FULL = 50_000_000  # a full search takes about a second for each megabase and molecule
_SMALL_EUKARYOTE = 10_000_000  # bases
_SLACK = 50  # bases or columns by which an alignment may miss an end, or two pieces may overlap
_FEWEST_BASES = 200  # fewer cannot cover enough of any profile
_LONG_INSERT = 200  # bases
_SURE_WORTH = 100.0  # bits of seeds


@dataclass(frozen=True)
class Gene:
    profile: Profile  # the one that scores it highest
    contig: str
    start: int  # its lowest position, from 1
    end: int
    strand: int  # 1 or -1
    score: float  # bits
    coverage: float  # the share of the profile's columns that it spans
    sequence: bytes = field(repr=False)  # 5' to 3', less the middle of any long insert

    @property
    def is_partial(self) -> bool:
        return self.coverage < WHOLE_COVERAGE


def find_genes(dna: Dna, annotated: Parts | None = None, molecules: Sequence[str] = MOLECULES) -> list[Gene]:
    """Every copy, by contig name and start.

    Each molecule is sought in the `annotated` rRNA features. If no whole gene is there, all of the DNA is seeded.
    If that finds nothing, nhmmer searches all of it, up to `MOST_BASES_SEARCHED_IN_FULL`.
    """
    genes = seeded_genes(dna, molecules, annotated) if annotated else []
    # A eukaryote's annotation often has the rRNA of its organelles alone.
    own_domains = DOMAINS if dna.n_bases < _SMALL_EUKARYOTE else ("eukarya",)
    if lacking := _lacking(
        molecules, [gene for gene in genes if not gene.is_partial and gene.profile.domain in own_domains]
    ):
        genes = [gene for gene in genes if gene.profile.molecule not in lacking] + seeded_genes(dna, lacking)
    if (lacking := _lacking(molecules, genes)) and dna.n_bases <= MOST_BASES_SEARCHED_IN_FULL:
        genes += searched_genes(dna, lacking, np.arange(len(dna.names)))
    return sorted(genes, key=_place)


def chosen_copy(genes: Iterable[Gene], molecule: str) -> Gene | None:
    """The one of highest score; of equals, the first by contig name and start."""
    return min((gene for gene in genes if gene.profile.molecule == molecule), key=_rank, default=None)


def seeded_genes(dna: Dna, molecules: Sequence[str], within: Parts | None = None) -> list[Gene]:
    genes: list[Gene | None] = []
    unsettled = defaultdict(list)
    for locus in seeded_loci(dna, molecules, within):
        if whole := _in_one_piece(locus):
            genes.append(_gene(locus.window, whole[0], [whole[1]], dna))
        else:
            unsettled[locus.molecule].append(locus.window)
    for molecule, places in unsettled.items():
        genes += _nhmmer(places, [molecule], dna)
    return _best_at_each_place(filter(None, genes))


def searched_genes(dna: Dna, molecules: Sequence[str], contigs: Ints) -> list[Gene]:
    """What nhmmer finds on both strands of these contigs, without seeds."""
    twice = contigs.repeat(2)
    strands = windows(dna, twice, np.zeros_like(twice), dna.lengths[twice], [False, True] * len(contigs))
    return _best_at_each_place(_nhmmer(strands, molecules, dna))


def _lacking(molecules: Sequence[str], genes: Sequence[Gene]) -> list[str]:
    return [molecule for molecule in molecules if not chosen_copy(genes, molecule)]


def _place(gene: Gene) -> tuple[str, int]:
    return gene.contig, gene.start


def _rank(gene: Gene) -> tuple[float, tuple[str, int]]:
    return -gene.score, _place(gene)


def _in_one_piece(locus: Locus) -> tuple[Profile, Hit] | None:
    """If one alignment without a long insert holds all the seeds, and ends where the profile or the contig does."""
    window, worths = locus.window, {profile: chain.worth.sum() for profile, chain in locus.chains.items()}
    if (most := max(worths.values())) < _SURE_WORTH:
        return None
    rivals = [profile for profile, worth in worths.items() if 2 * worth >= most]
    hits = {profile: _hit_along(window, profile, locus.chains[profile]) for profile in rivals}
    profile, hit = max(hits.items(), key=lambda each: each[1].score)

    chain, matches = locus.chains[profile], locus.matches
    diagonals = [hit.start - hit.first_column, *(chain.start - chain.column), hit.end - hit.end_column]
    is_outside = (matches.start < hit.start - _SLACK) | (matches.end > hit.end + _SLACK)
    is_settled = (
        np.diff(diagonals).max() < _LONG_INSERT
        and matches.worth[is_outside].sum() < _SURE_WORTH
        and min(hit.first_column, hit.start) <= _SLACK
        and min(profile.n_columns - hit.end_column, len(window.letters) - hit.end) <= _SLACK
    )
    return (profile, hit) if is_settled else None


def _hit_along(window: Window, profile: Profile, chain: Matches) -> Hit:
    """Beyond the chain, a gene is given twice as many bases as the profile has columns left."""
    columns_after = profile.n_columns - (chain.column + chain.end - chain.start)[-1]
    first = max(0, int(chain.start[0] - 2 * chain.column[0]) - _SLACK)
    letters = window.letters[first : chain.end[-1] + 2 * columns_after + _SLACK]
    moved = chain._replace(start=chain.start - first, end=chain.end - first)
    hit, _ = align_along(letters, profile.scores, profile.moves, moved)
    return hit._replace(start=hit.start + first, end=hit.end + first)


def _nhmmer(places: Sequence[Window], molecules: Sequence[str], dna: Dna) -> Iterator[Gene]:
    places = [each for each in places if len(each.letters) >= _FEWEST_BASES]
    targets = DigitalSequenceBlock(ALPHABET, (digitized(n, each.letters.tobytes()) for n, each in enumerate(places)))
    for profile in (each for each in PROFILES if each.molecule in molecules and targets):
        search = LongTargetsPipeline(ALPHABET, strand="watson", window_length=_NHMMER_WINDOW, E=_E_VALUE, Z=_MEGABASES)
        hits = defaultdict(list)
        for found in search.search_hmm(profile.hmm, targets).reported:
            span = found.best_domain.alignment
            hit = Hit(span.target_from - 1, span.target_to, span.hmm_from - 1, span.hmm_to, found.score)
            hits[int(found.name)].append(hit)
        for number, own in hits.items():
            yield from filter(None, (_gene(places[number], profile, pieces, dna) for pieces in _chained(own)))


def _chained(hits: Iterable[Hit]) -> list[list[Hit]]:
    """A hit joins the nearest one before it from which it advances, repeating under half of either's columns."""
    chains: list[list[Hit]] = []
    for hit in sorted(hits):
        for chain in reversed(chains):
            last = chain[-1]
            is_near = -_SLACK <= hit.start - last.end <= LONGEST_INSERT and hit.end > last.end
            shorter = min(each.end_column - each.first_column for each in (last, hit))
            if is_near and 2 * (last.end_column - hit.first_column) < shorter:
                chain.append(hit)
                break
        else:
            chains.append([hit])
    return chains


def _gene(window: Window, profile: Profile, pieces: Sequence[Hit], dna: Dna) -> Gene | None:
    n_covered, sequence, resume = pieces[0].end_column - pieces[0].first_column, b"", pieces[0].start
    for last, hit in pairwise(pieces):
        n_covered += hit.end_column - max(hit.first_column, last.end_column)
        # A local alignment would take only one side of a long insert. What may belong to the skipped columns stays.
        n_kept = max(0, hit.first_column - last.end_column)
        if hit.start - last.end > 2 * n_kept + _SLACK:
            sequence += window.letters[resume : last.end + n_kept].tobytes()
            resume = hit.start - n_kept
    if (coverage := n_covered / profile.n_columns) < LEAST_COVERAGE:
        return None
    sequence += window.letters[resume : pieces[-1].end].tobytes()
    start, end = window.place(pieces[0].start, pieces[-1].end)
    contig, strand = dna.names.text(window.contig), -1 if window.is_reverse else 1
    return Gene(profile, contig, start + 1, end, strand, sum(hit.score for hit in pieces), coverage, sequence.upper())


def _best_at_each_place(genes: Iterable[Gene]) -> list[Gene]:
    """Every domain's profile finds the same gene, and so may two windows."""
    kept: dict[tuple[str, str], list[Gene]] = defaultdict(list)
    for gene in sorted(genes, key=_rank):
        better = kept[gene.contig, gene.profile.molecule]
        if all(min(gene.end, other.end) - max(gene.start, other.start) < _SLACK for other in better):
            better.append(gene)
    return sorted((gene for own in kept.values() for gene in own), key=_place)
