"""Per-gene stages: codon counts, and every metric."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import Floats, Mask
from regnum.kernels.codon.composition import rscu
from regnum.kernels.codon.counting import without_first
from regnum.kernels.codon.genetic_code import CODONS
from regnum.kernels.codon.metrics import gene_and_joined_metrics
from regnum.kernels.codon.tally import Tally
from regnum.pipeline.analyses.codon.references import REFERENCES, choose_reference
from regnum.pipeline.analyses.codon.summaries import (
    ABUNDANCE,
    AGREEMENT,
    GENOME_METRICS,
    abundance_rows,
    gene_abundance,
    genome_rows,
)
from regnum.pipeline.analyses.codon.trna import TRNA, choose_trna
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.quality import GENE_ID, RECORD
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.strings import to_column

METRICS = {
    "gc": "Share of G and C",
    "gc1": "Share of G and C at first positions",
    "gc2": "Share of G and C at second positions",
    "gc3": "Share of G and C at third positions",
    "gc3s": "Share of G and C at third positions of codons that have a synonym",
    "nc": "Effective number of codons (Wright 1990); low is biased",
    "nc_impute": "Nc, with even use assumed for a size of family that the gene lacks",
    "nc_prime": "Nc', corrected for the gene's own bases (Novembre 2002); low is biased",
    "nc_dagger": "Nc of Sun, Yang & Xia (2013); low is biased",
    "rcbs": "Relative codon bias strength (Roymondal et al. 2009); high is biased",
    "cdc": "Codon deviation coefficient (Zhang et al. 2012); high is biased",
    "scuo": "Synonymous codon usage order (Wan et al. 2004); high is biased",
    "icub": "iCUB (Liu et al. 2018), from 20 to 61; low is biased",
    "hcub": "hCUB (ours): like iCUB, but around 61 for an unbiased gene of any length; low is biased",
    "cai": "Codon adaptation index (Sharp & Li 1987)",
    "fop": "Frequency of optimal codons (Ikemura 1981)",
    "cbi": "Codon bias index (Bennetzen & Hall 1982)",
    "milc": "MILC against the whole genome (Supek & Vlahovicek 2005)",
    "melp": "MILC against the genome over MILC against the reference genes; high suggests high expression",
    "tai": "tRNA adaptation index (dos Reis et al. 2004)",
}

COUNTS = Table(
    "codon_counts",
    "A gene's codons, the first included. Stop codons are not counted, so their columns hold 0.",
    (GENOME_ID, GENE_ID, RECORD, *(Column(codon.lower(), Kind.COUNT, f"Count of {codon}") for codon in CODONS)),
)
GENES = Table(
    "codon_genes",
    "A gene and its metrics.",
    (
        GENOME_ID,
        GENE_ID,
        RECORD,
        Column("locus_tag", Kind.TEXT, "NCBI's locus tag, or Ensembl's gene"),
        Column("protein_id", Kind.TEXT, "The protein's accession"),
        Column("is_partial", Kind.FLAG, "Marked as lacking its start or its end"),
        Column("is_reference", Kind.FLAG, "One of the genome's reference genes"),
        Column("n_codons", Kind.COUNT, "Sense codons that the metrics rest on; by default not the first"),
        *(Column(name, Kind.SCORE, description) for name, description in METRICS.items()),
    ),
)
USAGE = Table(
    "codon_usage",
    "A genome and a sense codon.",
    (
        GENOME_ID,
        Column("codon", Kind.LABEL, "The codon"),
        Column("aa", Kind.LABEL, "Its amino acid under the genome's code"),
        Column("count", Kind.TOTAL, "Its count over all genes, first codons included"),
        Column("rscu", Kind.FLOAT, "Relative synonymous codon usage: the count over its family's mean count"),
        Column("cai_w", Kind.FLOAT, "Its weight in CAI"),
        Column("optimal", Kind.FLAG, "Whether Fop and CBI count it as optimal"),
        Column("tai_w", Kind.FLOAT, "Its weight in tAI"),
    ),
    key=("genome_id", "codon"),
)
_COUNT_COLUMNS = [codon.lower() for codon in CODONS]


@dataclass(frozen=True)
class CodonCounts(GenomeStage[Genome]):
    name: ClassVar = "codon_counts"
    version: ClassVar = 1
    outputs: ClassVar = (COUNTS,)

    def run(self, genome: Genome) -> Iterator[Rows]:
        counts = dict(zip(_COUNT_COLUMNS, genome.codon_counts, strict=True))
        yield COUNTS.rows(gene_id=genome.gene_ids, record=genome.genes + 1, **counts)


@dataclass(frozen=True)
class GeneMetrics(GenomeStage[Genome]):
    keep_first_codon: bool
    find_trna: bool

    name: ClassVar = "codon_genes"
    version: ClassVar = 2
    inputs: ClassVar = ("extra:reference_genes", "extra:codon_weights", "extra:trna", "extra:abundance", "sheet:domain")
    outputs: ClassVar = (GENES, USAGE, REFERENCES, TRNA, GENOME_METRICS, AGREEMENT, ABUNDANCE)

    def run(self, genome: Genome) -> Iterator[Rows]:
        counts, code = genome.codon_counts, genome.code
        tally = Tally(counts if self.keep_first_codon else without_first(counts, genome.triplets.first), code)
        if trna := choose_trna(genome, may_search=self.find_trna):
            yield trna.rows()
        reference, is_reference, account = choose_reference(genome, tally, trna)
        scores, joined = gene_and_joined_metrics(tally, reference)
        yield from genome_rows(scores, joined, account["n_reference_genes"])
        if matched := gene_abundance(genome):
            abundance, n_matched, n_rows = matched
            account |= {"abundance_matched": n_matched, "abundance_rows": n_rows}
            yield abundance_rows(scores, abundance)
            if n_matched < n_rows / 2:
                account["warnings"].append(f"only {n_matched:,} of its {n_rows:,} abundances name a counted gene")
        yield REFERENCES.records([account | {"warnings": "; ".join(account["warnings"])}])
        yield GENES.rows(
            gene_id=genome.gene_ids,
            record=genome.genes + 1,
            locus_tag=to_column(genome.cds.locus_tags[genome.genes]),
            protein_id=to_column(genome.cds.protein_ids[genome.genes]),
            is_partial=genome.cds.is_partial[genome.genes],
            is_reference=is_reference,
            **scores,
        )

        def of_sense(values: Floats | Mask | None) -> Floats | Mask | None:
            return None if values is None else values[code.is_sense]

        yield USAGE.rows(
            codon=[CODONS[codon] for codon in np.flatnonzero(code.is_sense).tolist()],
            aa=list(code.amino_acids.replace("*", "")),
            count=genome.codon_totals[code.is_sense],
            rscu=of_sense(rscu(genome.codon_totals, code)),
            cai_w=of_sense(reference.cai_weights),
            optimal=of_sense(reference.optimal),
            tai_w=of_sense(reference.tai_weights),
        )
