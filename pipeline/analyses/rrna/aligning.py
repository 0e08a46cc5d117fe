"""From genes, or the records of an unaligned FASTA file, to rows in the columns of a profile."""

from collections.abc import Mapping

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.profiles.banded import align_along
from regnum.kernels.substitution.coding import StructuralAlignment
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.rrna.genes import Gene, searched_genes, seeded_genes
from regnum.pipeline.analyses.rrna.loci import chain_along
from regnum.pipeline.analyses.rrna.profiles import AS_RNA, MOLECULES, Profile
from regnum.storage.formats.dna import Dna


def genes_in_records(records: Mapping[str, bytes]) -> dict[str, list[Gene]]:
    """Each record's genes, on either strand: none if it is no rRNA, and several if it holds an operon."""
    dna = Dna.of(Spans.of(records), Spans.of(records.values()))
    found = seeded_genes(dna, MOLECULES)
    seeded = {gene.contig for gene in found}
    found += searched_genes(dna, MOLECULES, np.flatnonzero([name not in seeded for name in records]))
    genes: dict[str, list[Gene]] = {name: [] for name in records}
    for gene in found:
        genes[gene.contig].append(gene)
    return genes


def align(sequences: Mapping[str, bytes], profile: Profile) -> StructuralAlignment:
    """Sequences are read 5' to 3'. Inserted bases are dropped, so rows that were aligned apart can be stacked."""
    letters = np.full((len(sequences), profile.n_columns), ord("-"), np.uint8)
    for row, sequence in zip(letters, sequences.values(), strict=True):
        columns = columns_of(sequence, profile)
        row[columns[columns >= 0]] = np.frombuffer(sequence.translate(AS_RNA), np.uint8)[columns >= 0]
    return StructuralAlignment(tuple(sequences), letters, profile.structure)


def columns_of(sequence: bytes, profile: Profile) -> Ints:
    """Each base's column, or -1. hmmalign does little better, in 20 to 100 times as long."""
    letters = np.frombuffer(sequence, np.uint8)
    return align_along(letters, profile.scores, profile.moves, chain_along(letters, profile))[1]
