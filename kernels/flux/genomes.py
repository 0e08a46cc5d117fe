"""Simulate whole genomes whose gains, losses and truncations are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Ints, Mask, offsets_of
from regnum.kernels.codon.genetic_code import CODONS
from regnum.kernels.flux.genomes_evolution import Evolution, Genes
from regnum.kernels.flux.states import ABSENT, FRAGMENT, PRESENT, StateTable
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.text.bases import copy_stretches

_LETTERS = np.frombuffer("".join(CODONS).encode(), np.uint8).reshape(64, 3)
_RIBOSOME_SITE = np.frombuffer(b"AGGAGG", np.uint8)
_GAP = np.full(100, ord("N"), np.uint8)  # no multiple of 3, so no alignment runs through it
_DUPLICATED, _UNANNOTATED, _MARKED_AS_PSEUDO = 0.03, 0.01, 0.5  # shares of families, whole genes and fragments
_PARALOG_AGE = 0.1  # substitutions per site between the two copies, at the root
_SHORTEST_PIECE = 3 * 65  # bases; enough for E <= 1e-20 within a species
_SPACER_LENGTHS = (70, 200)  # a break in the middle of one is too far from any gene to have cut it


@dataclass(frozen=True, eq=False)
class SimulatedGenome:
    """Contig ``c`` is ``dna[contig_offsets[c]:contig_offsets[c + 1]]``. The other vectors have a value per gene.

    Attributes
    ----------
    row
        In the table of states.
    starts, ends
        In `dna`, from 0, the end excluded.
    is_paralog
        The second copy of its family.
    is_cut
        A whole gene that a contig's end or a run of N parts near its middle. It is not annotated.
    """

    row: int
    dna: Bytes
    contig_offsets: Ints
    families: Ints
    starts: Ints
    ends: Ints
    is_reverse: Mask
    is_paralog: Mask
    is_fragment: Mask
    is_annotated: Mask
    is_cut: Mask


def simulate_genomes(
    tree: Tree,
    table: StateTable,
    ancestors: Genes,
    n_contigs: int,
    random: np.random.Generator,
    held: Sequence[int] = (),
) -> Iterator[SimulatedGenome]:
    """The genome of each tip, one at a time, from an ancestral gene for each family.

    The tree's lengths are the nucleotide substitutions per site of the core genes. Every family evolves on every
    branch, so a gene that is gained comes from a close relative. All genomes keep one order of genes, and a family
    always breaks in the same way. Each family is whole, uncut and annotated in at least one genome.

    A draft has `n_contigs` contigs and half as many runs of N, as far as it has genes to put between them.
    No substitution makes or unmakes a codon in `held`.
    """
    is_present = table.states == PRESENT
    if sorted(tree.tip_labels) != sorted(table.genomes) or len(ancestors.lengths) != len(table.families):
        raise ValueError("the table needs a row for each tip, and a column for each ancestral gene")
    if table.states.max(initial=0) > PRESENT or not is_present.any(axis=0).all():
        raise ValueError("every state must be known, and every family present in some genome")
    if n_contigs < 1 or not is_present.any(axis=1).all():
        raise ValueError("a genome needs at least one contig, and one whole gene")
    loci = _Loci(is_present, random)
    root = ancestors.take(loci.families)
    is_core = is_present.all(axis=0)[loci.families] & loci.is_single
    evolution = Evolution(root, is_core if is_core.any() else ~is_core, random, held)
    root = evolution.along(root, np.where(loci.is_paralog, _PARALOG_AGE, 0))
    rows = {genome: row for row, genome in enumerate(table.genomes)}
    for tip, genes in evolution.to_tips(root, tree):
        row = rows[tree.labels[tip]]
        yield loci.genome(row, table.states[row], genes, n_contigs)


class _Loci:
    """The places on the chromosome, in order: each is a spacer and then a gene, on either strand."""

    def __init__(self, is_present: Mask, random: np.random.Generator) -> None:
        n_families: int = is_present.shape[1]
        is_duplicated = random.random(n_families) < _DUPLICATED
        order = random.permutation(n_loci := n_families + int(is_duplicated.sum()))
        self.families = np.append(np.arange(n_families), np.flatnonzero(is_duplicated))[order]
        self.is_paralog = order >= n_families
        self.is_single = ~is_duplicated[self.families]
        self._rng = random
        self._intact_in = np.array([random.choice(np.flatnonzero(column)) for column in is_present.T])[self.families]
        self._is_reverse = np.cumsum(random.random(n_loci) < 0.3) % 2 == 1  # in runs, like operons
        self._spacer_offsets = offsets_of(random.integers(*_SPACER_LENGTHS, n_loci))
        self._spacers = random.choice(
            np.frombuffer(b"ACGT", np.uint8), self._spacer_offsets[-1], p=[0.3, 0.2, 0.2, 0.3]
        )
        self._spacers[self._spacer_offsets[1:, None] + np.arange(-13, -7)] = _RIBOSOME_SITE
        self._kept_share = random.uniform(0.3, 0.7, n_loci)
        self._keeps_start = random.random(n_loci) < 0.5
        self._shifts_frame = random.random(n_loci) < 1 / 3

    def genome(self, row: int, family_states: Bytes, genes: Genes, n_contigs: int) -> SimulatedGenome:
        states = family_states[self.families]
        loci = np.flatnonzero(np.where(self.is_paralog, states == PRESENT, states != ABSENT))
        is_fragment, is_reverse = states[loci] == FRAGMENT, self._is_reverse[loci]
        dna, starts, ends = self._chromosome(loci, is_fragment, genes)
        may_be_missed = ~is_fragment & (self._intact_in[loci] != row)

        broken = self._rng.permutation(len(loci))[: n_contigs - 1 + n_contigs // 2 * (n_contigs > 1)]
        is_cut = np.isin(np.arange(len(loci)), broken) & may_be_missed & self.is_single[loci]
        is_cut &= ends - starts >= 2 * _SHORTEST_PIECE
        half_spacers = np.diff(self._spacer_offsets)[loci] // 2
        in_spacers = np.where(is_reverse, ends + half_spacers, starts - half_spacers)
        breaks = np.where(is_cut, (starts + ends) // 2, in_spacers)[broken]
        contig_offsets = np.sort(np.append(breaks[: n_contigs - 1], [0, len(dna)]))
        gaps = np.sort(breaks[n_contigs - 1 :])

        def past_gaps(places: Ints) -> Ints:
            return places + len(_GAP) * np.searchsorted(gaps, places)

        draws = self._rng.random(len(loci))
        is_missed = np.where(is_fragment, draws >= _MARKED_AS_PSEUDO, may_be_missed & (draws < _UNANNOTATED))
        return SimulatedGenome(
            row=row,
            dna=np.insert(dna, np.repeat(gaps, len(_GAP)), np.tile(_GAP, len(gaps))) if len(gaps) else dna,
            contig_offsets=past_gaps(contig_offsets),
            families=self.families[loci],
            starts=past_gaps(starts),
            ends=past_gaps(ends),
            is_reverse=is_reverse,
            is_paralog=self.is_paralog[loci],
            is_fragment=is_fragment,
            is_annotated=~is_missed & ~is_cut,
            is_cut=is_cut,
        )

    def _chromosome(self, loci: Ints, is_fragment: Mask, genes: Genes) -> tuple[ByteBuffer, Ints, Ints]:
        """The DNA, and where each gene starts and ends. A locus is three stretches: spacer, head and tail."""
        source = np.concatenate([self._spacers, _LETTERS.take(genes.codons, axis=0).ravel()])
        first, sizes = len(self._spacers) + 3 * genes.offsets[loci], 3 * genes.lengths[loci]
        head_ends, tail_starts = (first + edge * is_fragment for edge in self._deletions(loci, sizes))
        starts = np.column_stack([self._spacer_offsets[loci], first, tail_starts])
        ends = np.column_stack([self._spacer_offsets[loci + 1], head_ends, first + sizes])
        is_reverse = self._is_reverse[loci]
        starts[is_reverse], ends[is_reverse] = starts[is_reverse, ::-1], ends[is_reverse, ::-1]
        targets = offsets_of((ends - starts).ravel())
        dna = np.empty(targets[-1], np.uint8)
        copy_stretches(source, starts.ravel(), ends.ravel(), np.repeat(is_reverse, 3), targets[:-1], dna)
        gene_stretches = 3 * np.arange(len(loci)) + ~is_reverse
        return dna, targets[gene_stretches], targets[gene_stretches + 2]

    def _deletions(self, loci: Ints, sizes: Ints) -> tuple[Ints, Ints]:
        """The bases that each gene loses as a fragment: one end, or a single base near the middle."""
        kept = np.maximum((self._kept_share[loci] * sizes).astype(np.int64), _SHORTEST_PIECE)
        middle = (kept + sizes // 2) // 2
        cases = [self._shifts_frame[loci] & (sizes >= 2 * _SHORTEST_PIECE), self._keeps_start[loci]]
        return np.select(cases, [middle, kept], 0), np.select(cases, [middle + 1, sizes], sizes - kept)
