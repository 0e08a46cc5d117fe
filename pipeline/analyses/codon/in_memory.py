"""The metrics and D for sequences held in memory: no files, no cluster, and float64 throughout."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from regnum.kernels.arrays import Counts
from regnum.kernels.codon import adaptation, composition
from regnum.kernels.codon.counting import count_triplets, without_first
from regnum.kernels.codon.genetic_code import BASES, CODONS, DEFAULT_CODE, GeneticCode
from regnum.kernels.codon.genetic_code import genetic_code as code_numbered
from regnum.kernels.codon.metrics import gene_metrics
from regnum.kernels.codon.tally import Tally
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.codon import references
from regnum.pipeline.analyses.codon.distance import CodonDistance
from regnum.pipeline.analyses.codon.extras import triplet
from regnum.pipeline.analyses.codon.genes import METRICS
from regnum.pipeline.analyses.codon.trna import is_prokaryote, trna_copies
from regnum.pipeline.genomes.content import is_protein
from regnum.storage.results.schema import GENOME_ID, Rows, to_pandas

# One sequence, several, or a mapping or pandas Series from ids. Each is str, bytes, or Biopython's Seq or SeqRecord.
Sequences = str | bytes | Iterable[Any] | Mapping[Any, Any]


@dataclass(frozen=True)
class DistanceTables:
    """The columns are those of the tables codon_distance, codon_d_amino_acid, codon_d_cells and codon_occ."""

    genome: "pd.Series[Any]"
    amino_acids: pd.DataFrame
    cells: pd.DataFrame
    occ: pd.DataFrame


def count_codons(sequences: Sequences, *, genetic_code: int = DEFAULT_CODE) -> pd.DataFrame:
    """A row per sequence and a column per codon. First codons count; stops and ambiguous codons do not.

    Here and in the other functions, a sequence whose length is not a multiple of 3 has no frame to be read in:
    it counts for nothing, and its metrics are NaN.

    >>> count_codons("ATGGAAGAATAA")[["ATG", "GAA", "TAA"]].to_numpy().tolist()
    [[1, 2, 0]]
    """
    ids, counts = _count(sequences, code_numbered(genetic_code), keep_first_codon=True)
    return pd.DataFrame(counts.T, index=ids, columns=list(CODONS))


def codon_metrics(
    sequences: Sequences,
    *,
    genetic_code: int = DEFAULT_CODE,
    keep_first_codon: bool = False,
    reference_genes: Collection[Any] = (),
    cai_weights: Mapping[str, float] | None = None,
    optimal_codons: Collection[str] | None = None,
    trna: Mapping[str, float] | None = None,
    prokaryote: bool | None = None,
    background: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """A row per sequence and a column per metric; NaN where one is undefined or lacks its reference.

    Parameters
    ----------
    reference_genes
        Highly expressed genes, as ids (positions, if there are none) or a mask, for CAI, Fop, CBI and MELP.
    cai_weights, optimal_codons
        By codon; they go before those of the reference genes.
    trna
        Gene copies by anticodon, for tAI. They are used as given.
    prokaryote
        Which wobble rules tAI uses. By default the anticodons decide.
    background
        The shares of A, C, G and T for Nc'. By default each gene's own.

    >>> float(codon_metrics("ATGGAAGAGAAAAAATAA")["scuo"][0])
    0.5
    """
    code = code_numbered(genetic_code)
    ids, counts = _count(sequences, code, keep_first_codon)
    if any(isinstance(each, bool | np.bool_) for each in reference_genes):
        reference_genes = ids[np.array(reference_genes)]
    if unknown := set(reference_genes) - set(ids):
        raise ValueError(f"reference gene {min(unknown, key=str)!r} is not among the sequences")
    if cai_weights is not None and any(weight < 0 or weight > 1 for _, weight in cai_weights.items()):
        raise ValueError("CAI weights must lie between 0 and 1")

    tally = Tally(counts, code)
    reference = references.with_supplied(
        references.reference_of(tally, ids.isin(list(reference_genes))),
        None if cai_weights is None else {triplet(codon): weight for codon, weight in cai_weights.items()},
        None if optimal_codons is None else set(map(triplet, optimal_codons)),
    )
    if trna is not None:
        copies = trna_copies({triplet(anticodon): n for anticodon, n in trna.items()}, {}, code)
        prokaryote = is_prokaryote("", copies) if prokaryote is None else prokaryote
        reference = replace(reference, tai_weights=adaptation.tai_weights(copies, code, prokaryote=prokaryote))
    if background is not None:
        shares = {base.upper().replace("U", "T"): share for base, share in background.items()}
        if not all(shares.get(base, 0) > 0 for base in BASES):
            raise ValueError("the background needs a positive share for each of A, C, G and T")
        reference = replace(reference, background=np.array([shares[base] for base in BASES], np.float64))
    return pd.DataFrame(gene_metrics(tally, reference), index=ids)[["n_codons", *METRICS]].astype({"n_codons": int})


def rscu(sequences: Sequences, *, genetic_code: int = DEFAULT_CODE, per_gene: bool = False) -> pd.DataFrame:
    """Relative synonymous codon usage, with a column per sense codon: one row for all sequences, or one each."""
    code = code_numbered(genetic_code)
    ids, counts = _count(sequences, code, keep_first_codon=True)
    values = composition.rscu(counts if per_gene else counts.sum(axis=1, keepdims=True, dtype=np.int64), code)
    return pd.DataFrame(values.T, index=ids if per_gene else ["all"], columns=list(CODONS)).loc[:, code.is_sense]


def codon_distance(
    sequences: Sequences, *, genetic_code: int = DEFAULT_CODE, seed: int = 0, gene_bootstrap: int = 0
) -> DistanceTables:
    """D of a genome's coding sequences. It needs some hundreds of genes, and is NaN with too few."""
    code = code_numbered(genetic_code)
    _, counts = _count(sequences, code, keep_first_codon=True)
    counts = counts.compress(counts.any(axis=0), axis=1)
    occ, cells, amino_acids, genome = map(_frame, CodonDistance(seed, gene_bootstrap).of_counts(counts, code, ""))
    return DistanceTables(genome.iloc[0].rename(None), amino_acids.set_index("aa"), cells, occ)


def _frame(rows: Rows) -> pd.DataFrame:
    return to_pandas(rows.table.to_arrow([rows.of_genome("")]).drop_columns(GENOME_ID.name))


def _count(sequences: Sequences, code: GeneticCode, keep_first_codon: bool) -> "tuple[pd.Index[Any], Counts]":
    ids, texts = _ids_and_texts(sequences)
    spans = Spans.of(texts)
    if len(spans.data) and spans.data.min() <= ord(" "):
        spans = Spans.of(
            b"".join(spans.data[a:b].tobytes().split()) for a, b in zip(spans.starts, spans.ends, strict=True)
        )
    triplets = count_triplets(spans)
    if is_protein(spans, triplets):
        raise ValueError("these are not DNA or RNA sequences. For files, use codon().")
    counts = triplets.sense_counts(code)
    counts[:, spans.lengths % 3 != 0] = 0
    return pd.Index(ids, name="gene_id"), counts if keep_first_codon else without_first(counts, triplets.first)


def _ids_and_texts(sequences: Any) -> tuple[list[Any], list[str | bytes]]:
    if hasattr(sequences, "upper"):  # one sequence, of any of the kinds
        sequences = [sequences]
    if hasattr(sequences, "items"):
        pairs = list(sequences.items())
    else:
        pairs = [(getattr(each, "id", position), each) for position, each in enumerate(sequences)]
    texts = [each if isinstance(each, str | bytes) else _bytes_of(each) for _, each in pairs]
    return [name for name, _ in pairs], texts


def _bytes_of(sequence: Any) -> bytes:
    if not hasattr(sequence, "upper"):
        raise TypeError(f"a sequence must be text, not {type(sequence).__name__}")
    return bytes(getattr(sequence, "seq", sequence))
