"""A genome as the analyses see it. What is not needed to count its genes is read only when it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Counts, Ints
from regnum.kernels.codon.counting import Triplets, sum_over_genes
from regnum.kernels.codon.genetic_code import GeneticCode, genetic_code
from regnum.kernels.codon.translation import translate
from regnum.kernels.text.spans import Spans
from regnum.pipeline.genomes.selection import REASONS, Selection
from regnum.storage.formats.annotation import Annotation, CodingSequences, TrnaGene
from regnum.storage.formats.dna import Dna
from regnum.storage.formats.domain_hits import DomainHits
from regnum.storage.formats.protein_fasta import Proteins
from regnum.storage.formats.sniff import Format
from regnum.storage.results.schema import Rows
from regnum.storage.results.strings import to_column


@dataclass(frozen=True, repr=False)
class Genome:
    id: str
    metadata: Mapping[str, str]
    extras: Mapping[str, Any]
    source: Format
    annotation: Annotation
    selection: Selection
    open_dna: Callable[[], Dna] | None = None  # an assembly that was not needed for the genes
    supplied_proteins: Proteins | None = None  # where there is nothing else
    called_genes: Rows | None = None
    domain_hits: DomainHits | None = None  # only for a reader that takes them
    protein_file: Proteins | None = None  # that those name, even if the genes come from another
    path: str = ""  # of its main file, for messages

    def __repr__(self) -> str:
        return f"<Genome {self.id}: {self.n_genes:,} genes from {self.source.value}, code {self.code.number}>"

    @property
    def code(self) -> GeneticCode:
        return self.selection.code

    @property
    def cds(self) -> CodingSequences:
        """All of them, counted or not, with their marks: pseudogenes and partial genes are here."""
        return self.annotation.cds

    @property
    def skip_reasons(self) -> list[str | None]:
        """For each of `cds`; None if it counts."""
        names = [*REASONS, None]
        return [names[reason] for reason in self.selection.reasons.tolist()]

    @property
    def trna_genes(self) -> Sequence[TrnaGene] | None:
        return self.annotation.trna_genes

    @cached_property
    def dna(self) -> Dna | None:
        return self.annotation.dna or (self.open_dna() if self.open_dna else None)

    @cached_property
    def genes(self) -> Ints:
        """The rows of `cds` that count. What follows is about these alone."""
        return np.flatnonzero(self.selection.counts)

    @cached_property
    def n_genes(self) -> int:
        if self.source is Format.DOMAINS and self.domain_hits is not None:
            return self.domain_hits.n_proteins
        return len(self.supplied_proteins.ids if self.supplied_proteins else self.genes)

    @cached_property
    def gene_ids(self) -> pa.Array:
        return to_column(self.cds.ids[self.genes])

    def rows_among(self, names: Spans) -> Ints:
        """Where each gene's id, locus tag and protein id first stand among these names, or -1. Shape (3, n_genes)."""
        own = [each[self.genes] for each in (self.cds.ids, self.cds.locus_tags, self.cds.protein_ids)]
        return Spans.concatenate(own).rows_in(names).reshape(3, -1)

    @cached_property
    def triplets(self) -> Triplets:
        return self.selection.triplets[self.selection.counts]

    @cached_property
    def codon_counts(self) -> Counts:
        """Shape (64, n_genes): first codons as written, no stops."""
        return self.triplets.sense_counts(self.code)

    @cached_property
    def codon_totals(self) -> Ints:
        return sum_over_genes(self.codon_counts)

    @cached_property
    def proteins(self) -> Proteins:
        """Translated from the genes wherever there are any: NCBI's protein.faa lists identical proteins once."""
        if self.supplied_proteins:
            return self.supplied_proteins
        codes, cds, ids = self.selection.codes[self.genes], self.cds, self.cds.ids[self.genes]
        if not len(ids):
            return Proteins(ids, ids, ids, ids)
        groups = [self.genes[codes == number] for number in np.unique(codes)]
        translated = [
            translate(
                self.selection.framed[rows],
                genetic_code(int(self.selection.codes[rows[0]])),
                has_start=~cds.lacks_start[rows],
                is_recoded=cds.n_declared_stops[rows] > 0,
            )
            for rows in groups
        ]
        sequences = Spans.concatenate(translated)[np.argsort(np.concatenate(groups))]
        return Proteins(ids, sequences, ids.head(0), sequences)
