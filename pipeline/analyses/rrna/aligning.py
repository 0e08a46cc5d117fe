"""From genes, or the records of an unaligned FASTA file, to rows in the columns of a profile."""

import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from pyhmmer.easel import DigitalSequenceBlock, TextMSA
from pyhmmer.plan7 import TraceAligner

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.coding import StructuralAlignment, recode
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.rrna.genes import Gene, chosen_copy, searched_genes, seeded_genes
from regnum.pipeline.analyses.rrna.profiles import ALPHABET, MOLECULES, PROFILES, Profile, digitized
from regnum.storage.errors import RefusedError
from regnum.storage.formats.dna import Dna

_INSERTS = string.ascii_lowercase.encode()


class AlignedGenes(NamedTuple):
    profile: Profile
    aligned: StructuralAlignment
    coded: Alignment
    left_out: dict[str, str]  # the reason, by label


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


def align_genes(genes: Mapping[str, Sequence[Gene]], profile: Profile | None = None) -> AlignedGenes:
    """A row for the chosen copy of each genome or record.

    The profile may be of another domain than the genes. By default it is the one that most of them have a gene of,
    and SSU goes before an equally common LSU.
    """
    votes = Counter(each for own in genes.values() for each in {gene.profile for gene in own})
    profile = profile or max(PROFILES, key=votes.__getitem__)
    chosen = {label: chosen_copy(own, profile.molecule) for label, own in genes.items()}
    sequences = {label: gene.sequence for label, gene in chosen.items() if gene}
    if not sequences:
        raise RefusedError(f"no sequence holds a quarter or more of an {profile.molecule} rRNA gene. Check the input.")
    left_out = {
        label: f"it has no {profile.molecule} gene" if own else "it is no SSU or LSU rRNA, or under a quarter of one"
        for label, own in genes.items()
        if label not in sequences
    }
    aligned = align(sequences, profile)
    return AlignedGenes(profile, aligned, recode(aligned), left_out)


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
