"""A genome as the analyses see it, and how it is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Counts, Ints
from regnum.kernels.codon.counting import Triplets
from regnum.kernels.codon.genetic_code import GeneticCode
from regnum.pipeline.engine.job import Reader, Subject
from regnum.pipeline.genomes.content import check_content
from regnum.pipeline.genomes.names import Claim, parse_name
from regnum.pipeline.genomes.selection import REASONS, Selection, select_genes
from regnum.storage.errors import InputError
from regnum.storage.formats.cds_fasta import CodingSequences, parse_cds_fasta
from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES, checksum, read_content
from regnum.storage.results.schema import packed_text

# The options that decide how every analysis reads a genome.
READING_DEFAULTS = {"all_genes": False, "genetic_code": "auto"}


@dataclass(frozen=True)
class Genome:
    id: str
    metadata: Mapping[str, str]
    extras: Mapping[str, Any]
    cds: CodingSequences  # all of them, counted or not
    selection: Selection

    @property
    def code(self) -> GeneticCode:
        return self.selection.code

    @cached_property
    def genes(self) -> Ints:
        """The rows of `cds` that count. What follows is about these alone."""
        return np.flatnonzero(self.selection.counts)

    @cached_property
    def gene_ids(self) -> pa.Array:
        return packed_text(*self.cds.ids[self.genes].pack())

    @cached_property
    def triplets(self) -> Triplets:
        return self.selection.triplets[self.selection.counts]

    @cached_property
    def codon_counts(self) -> Counts:
        """Shape (64, n_genes): first codons as written, no stops."""
        return self.triplets.sense_counts(self.code)

    @cached_property
    def codon_totals(self) -> Ints:
        totals: Ints = self.codon_counts.sum(axis=1, dtype=np.int64)
        return totals


@dataclass(frozen=True)
class GenomeReader(Reader[Genome]):
    all_genes: bool
    genetic_code: int | str  # or "auto"

    name: ClassVar = "read"
    version: ClassVar = 1
    inputs: ClassVar = ("source:genes", "sheet:genetic_code")

    def read(self, subject: Subject) -> tuple[Genome, Mapping[str, str]]:
        path = subject.sources["genes"]["path"]
        content = read_content(path)
        cds = parse_cds_fasta(content, path)
        selection = select_genes(cds, self._stated_code(subject), all_genes=self.all_genes)
        check_content(path, cds, selection.triplets, named_cds=parse_name(path).claim is Claim.CDS)
        if not selection.counts.any():
            why = "; ".join(f"{n:,} because {REASONS[reason]}" for reason, n in selection.tally().items() if n)
            raise InputError(
                path,
                f"none of its {len(cds):,} records counts as a gene: {why}. Check that these are coding sequences, "
                f"and that their genetic code is {selection.code.number}.",
            )
        return Genome(subject.id, subject.metadata, subject.extras, cds, selection), {"genes": checksum(content)}

    def checksum(self, path: str) -> str:
        return checksum(read_content(path))

    def gigabytes(self, subject: Subject) -> float:
        source = subject.sources["genes"]
        return source["bytes"] * (4.5 if source["path"].lower().endswith(COMPRESSION_SUFFIXES) else 1) / 1e9

    def _stated_code(self, subject: Subject) -> tuple[int, str] | None:
        if "genetic_code" in subject.metadata:
            return int(subject.metadata["genetic_code"]), "sheet"
        return None if isinstance(self.genetic_code, str) else (self.genetic_code, "option")
