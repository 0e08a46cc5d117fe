"""What a genome's genes are compared with in CAI, Fop, CBI, MELP and tAI. Never another organism's table."""

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regnum.kernels.arrays import Mask
from regnum.kernels.codon import adaptation
from regnum.kernels.codon.genetic_code import CODONS
from regnum.kernels.codon.metrics import Reference
from regnum.kernels.codon.tally import Tally
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.codon.trna import TrnaSet
from regnum.pipeline.engine.notes import WARNINGS
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Table

REFERENCES = Table(
    "codon_references",
    "What a genome's genes were compared with. Where an origin is null, so are the metrics that need it.",
    (
        GENOME_ID,
        Column("genes_origin", Kind.LABEL, "The reference genes: supplied, or ribosomal (by their products)"),
        Column("n_reference_genes", Kind.COUNT, "How many there are"),
        Column("cai_origin", Kind.LABEL, "The weights of CAI: supplied, or reference_genes"),
        Column("optimal_origin", Kind.LABEL, "The optimal codons of Fop and CBI: supplied, or reference_genes"),
        Column("trna_origin", Kind.LABEL, "The tRNA genes: supplied, annotation, or aragorn (found in the DNA)"),
        Column("trna_copies", Kind.FLOAT, "How many there are"),
        Column("tai_model", Kind.LABEL, "The wobble rules of tAI: prokaryote or eukaryote"),
        Column("abundance_rows", Kind.TOTAL, "Rows above 0 in its table of protein abundance"),
        Column("abundance_matched", Kind.TOTAL, "Those of them that name one of its counted genes"),
        WARNINGS,
    ),
    key=("genome_id",),
)

MIN_RIBOSOMAL_GENES = 10
_RIBOSOMAL = re.compile(
    r"ribosomal ((\d+s|large|small|[ls]\d+\w?) )?(subunit |stalk )?protein"
    r"|protein component of the .*ribosomal subunit|^ribosomal$"
)
_NOT_RIBOSOMAL = re.compile(
    r"\w{3}ase\b|modif|matur|biogenesis|accessory|chaperone|regulat|transcription|factor|resistance|acetyl"
    r"|modulation|binds|ribosomal rna|protein genes?|mitochondri|chloroplast|plastid|\b(28|37|39|54)s\b"
)
_UNSEEN_WEIGHT = 0.01  # for a supplied weight of 0, which would make CAI 0 (Bulmer 1988; codonW does the same)


def choose_reference(genome: Genome, tally: Tally, trna: TrnaSet | None) -> tuple[Reference, Mask, dict[str, Any]]:
    """The reference, which genes are in it, and where each part came from, by column of `REFERENCES`."""
    names, weights = (genome.extras.get(name) for name in ("reference_genes", "codon_weights"))
    warnings = []
    if names:
        rows = genome.rows_among(Spans.of(names))
        is_reference, n_found = rows.max(axis=0) >= 0, len(set(rows[rows >= 0].tolist()))
        if n_found < len(names) / 2:
            warnings.append(f"only {n_found} of the {len(names)} supplied reference genes are among its counted genes")
    else:
        is_reference = _ribosomal_genes(genome.cds.products[genome.genes])

    reference = reference_of(tally, is_reference)
    derived = "reference_genes" if is_reference.any() else None
    reference = with_supplied(reference, (weights or {}).get("cai_w"), (weights or {}).get("optimal"))
    if trna:
        tai_weights = adaptation.tai_weights(trna.copies, genome.code, prokaryote=trna.is_prokaryotic)
        reference = replace(reference, tai_weights=tai_weights)
    account = {
        "genes_origin": derived and ("supplied" if names else "ribosomal"),
        "n_reference_genes": np.count_nonzero(is_reference),
        "cai_origin": "supplied" if weights and "cai_w" in weights else derived,
        "optimal_origin": "supplied" if weights and "optimal" in weights else derived,
        "trna_origin": trna and trna.origin,
        "trna_copies": trna and trna.copies.sum(),
        "tai_model": trna and ("prokaryote" if trna.is_prokaryotic else "eukaryote"),
        "warnings": warnings,
    }
    return reference, is_reference, account


def reference_of(tally: Tally, is_reference: Mask) -> Reference:
    everything = tally.codon_totals
    if not is_reference.any():
        return Reference(everything)
    chosen = tally.counts[:, is_reference].sum(axis=1, dtype=np.int64)
    return Reference(
        genome_counts=everything,
        reference_counts=chosen,
        cai_weights=adaptation.cai_weights(chosen, tally.code),
        optimal=adaptation.optimal_codons(chosen, everything - chosen, tally.code),
    )


def with_supplied(
    reference: Reference, weights: Mapping[str, float] | None, optimal: Collection[str] | None
) -> Reference:
    """Supplied weights and optimal codons go before those of the reference genes."""
    if weights is not None:
        values = np.array([weights.get(codon, np.nan) for codon in CODONS], np.float64)
        reference = replace(reference, cai_weights=np.where(values == 0, _UNSEEN_WEIGHT, values))
    if optimal is not None:
        reference = replace(reference, optimal=np.array([codon in optimal for codon in CODONS]))
    return reference


def _ribosomal_genes(products: Spans) -> Mask:
    # Ensembl's descriptions go on after the product's name, and mention other proteins there.
    names = products.before(";").before(" [")
    is_ribosomal = names.contains("ribosomal")
    is_ribosomal[is_ribosomal] = list(map(_is_ribosomal, names[is_ribosomal].to_list()))
    return is_ribosomal & (np.count_nonzero(is_ribosomal) >= MIN_RIBOSOMAL_GENES)


@functools.lru_cache(maxsize=4096)  # the same few names come in every genome
def _is_ribosomal(product: str) -> bool:
    name = product.lower().strip()
    return bool(_RIBOSOMAL.search(name)) and not _NOT_RIBOSOMAL.search(name)
