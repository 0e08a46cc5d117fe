"""From genes, or the records of an unaligned FASTA file, to rows in the columns of a profile."""

import string
from collections.abc import Mapping
from typing import cast

import numpy as np
from pyhmmer.easel import DigitalSequenceBlock, TextMSA
from pyhmmer.plan7 import TraceAligner

from regnum.kernels.substitution.coding import StructuralAlignment
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.rrna.genes import Gene, searched_genes, seeded_genes
from regnum.pipeline.analyses.rrna.profiles import ALPHABET, MOLECULES, Profile, digitized
from regnum.storage.formats.dna import Dna

_INSERTS = string.ascii_lowercase.encode()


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
    rows = {each: hmmalign(each, profile).translate(None, _INSERTS) for each in set(sequences.values())}
    letters = np.frombuffer(b"".join(rows[each] for each in sequences.values()), np.uint8)
    return StructuralAlignment(tuple(sequences), letters.reshape(-1, profile.n_columns), profile.structure)


def hmmalign(sequence: bytes, profile: Profile) -> bytes:
    """A capital or a dash for each of the profile's columns, with the inserted bases between them in lower case."""
    aligner, block = TraceAligner(), DigitalSequenceBlock(ALPHABET, [digitized(0, sequence)])
    traces = aligner.compute_traces(profile.hmm, block)
    rows = cast(TextMSA, aligner.align_traces(profile.hmm, block, traces, all_consensus_cols=True))
    return rows.alignment[0].encode()
