"""Amino acids whose D stands out in their genome, and whether tRNA copy numbers explain that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import Floats2, ratio
from regnum.kernels.codon.occ import AMINO_ACIDS, PAIRS
from regnum.kernels.stats.lasso import N_FOLDS, fit_lasso
from regnum.pipeline.analyses.codon.distance import AA, AMINO_ACID_DISTANCE
from regnum.pipeline.analyses.codon.references import REFERENCES
from regnum.pipeline.analyses.codon.trna import ANTICODONS, TRNA
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage, random_stream
from regnum.pipeline.genomes.groups import ALL, GROUP_NAME, Samples
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

_CENTRES: dict[str, Callable[..., Floats2]] = {"median": np.nanmedian, "mean": np.nanmean}  # the paper names both
_FEWEST_AMINO_ACIDS, _FEWEST_GENOMES = 5, 20
_BONDS = {"AT": "|", "TA": "|", "GC": "|", "CG": "|", "GT": ":", "TG": ":"}

ATYPICAL = Table(
    "codon_d_atypical",
    f"An amino acid's D against the others of its genome, if {_FEWEST_AMINO_ACIDS} or more have one.",
    (
        GENOME_ID,
        AA,
        Column("delta", Kind.FLOAT, "Its D, by the estimator of --estimator, less the mean of all"),
        Column("z", Kind.FLOAT, "Its distance from their median, or mean (--atypical-centre), in standard deviations"),
        Column("atypical", Kind.COUNT, "1 if z > 2, -1 if z < -2, else 0"),
    ),
    key=("genome_id", "aa"),
)
LASSO = Table(
    "codon_d_trna_lasso",
    "A tRNA that the lasso of an amino acid's delta on tRNA copy numbers keeps; one row without, if it keeps none.",
    (
        GROUP_NAME,
        AA,
        Column("n_genomes", Kind.COUNT, "Genomes with tRNA genes and this delta"),
        Column("alpha", Kind.FLOAT, f"The penalty, chosen by {N_FOLDS}-fold cross-validation"),
        Column("r2", Kind.FLOAT, "On the genomes that it was fitted to"),
        Column("r2_cv", Kind.FLOAT, "On held-out genomes, by nested cross-validation; 0 or less predicts nothing"),
        Column("anticodon", Kind.LABEL, "As DNA, 5' to 3'"),
        Column("coefficient", Kind.FLOAT, "The change in delta per standard deviation of its copies"),
        Column("importance", Kind.FLOAT, "Its share of the coefficients' absolute sum"),
        Column("pairing", Kind.LABEL, "With both codons, along the codon: | Watson-Crick, : G-U wobble, . none"),
    ),
)


def _distances(inputs: Snapshot, estimator: str, genomes: Sequence[str]) -> tuple[list[str], Floats2]:
    """Those of the genomes in which enough amino acids have a D, and a row of them for each."""
    (d,) = inputs.grid(AMINO_ACID_DISTANCE.name, [estimator], genome_id=genomes, aa=AMINO_ACIDS)
    rows = np.flatnonzero(np.count_nonzero(~np.isnan(d), axis=1) >= _FEWEST_AMINO_ACIDS)
    return [genomes[row] for row in rows.tolist()], d[rows]


def _deltas(d: Floats2) -> Floats2:
    deltas: Floats2 = d - np.nanmean(d, axis=1, keepdims=True)
    return deltas


@dataclass(frozen=True)
class AtypicalAminoAcids(AggregateStage):
    estimator: str
    centre: str

    name: ClassVar = "codon_d_atypical"
    version: ClassVar = 1
    inputs: ClassVar = (AMINO_ACID_DISTANCE,)
    outputs: ClassVar = (ATYPICAL, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        genomes, d = _distances(inputs, self.estimator, inputs.genomes(AMINO_ACID_DISTANCE.name))
        if not genomes:
            yield note(ATYPICAL, f"No genome has genes enough for a D of {_FEWEST_AMINO_ACIDS} amino acids.")
            return
        z = ratio(d - _CENTRES[self.centre](d, axis=1, keepdims=True), np.nanstd(d, axis=1, ddof=1, keepdims=True))
        genome, aa = present = np.nonzero(~np.isnan(d))
        yield ATYPICAL.rows(
            genome_id=np.array(genomes, object)[genome],
            aa=np.array(AMINO_ACIDS, object)[aa],
            delta=_deltas(d)[present],
            z=z[present],
            atypical=(z[present] > 2).astype(int) - (z[present] < -2),
        )


@dataclass(frozen=True)
class TrnaLasso(PartStage):
    """A part for each group that is large enough. Groups are pooled only if none is."""

    estimator: str
    group_by: str
    seed: int

    name: ClassVar = "codon_d_trna_lasso"
    version: ClassVar = 1
    inputs: ClassVar = (AMINO_ACID_DISTANCE, TRNA, REFERENCES, SAMPLES)
    outputs: ClassVar = (LASSO, NOTES)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        samples = Samples(inputs, self.group_by, among=TRNA)
        has_trna = inputs.grid(REFERENCES.name, ["trna_copies"], genome_id=samples.ids)[0] > 0
        groups = (group for group, genomes in samples.groups.items() if has_trna[genomes].sum() >= _FEWEST_GENOMES)
        return [Part(group, seconds=2.0) for group in groups if group != ALL] or [Part(ALL)]

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        samples = Samples(inputs, self.group_by, among=TRNA)
        genomes, d = _distances(inputs, self.estimator, [samples.ids[row] for row in samples.groups[part.label]])
        copies = np.nan_to_num(inputs.grid(TRNA.name, ["copies"], genome_id=genomes, anticodon=ANTICODONS)[0])
        if (n_genomes := np.count_nonzero(copies.any(axis=1))) < _FEWEST_GENOMES:
            yield note(
                LASSO,
                f"The tRNA lasso needs {_FEWEST_GENOMES} genomes with D and tRNA genes, and has {n_genomes}. Give "
                "annotation that names the anticodons, a prokaryote's DNA, or a table with --trna.",
            )
            return
        n_fits = 0
        for aa, delta in zip(AMINO_ACIDS, _deltas(d).T, strict=True):
            rows = np.flatnonzero(copies.any(axis=1) & ~np.isnan(delta))
            if len(rows) < _FEWEST_GENOMES or not np.ptp(delta[rows]) or not np.ptp(copies[rows], axis=0).any():
                continue
            fit, n_fits = fit_lasso(copies[rows], delta[rows], random_stream(self.seed, self.name)), n_fits + 1
            weights = np.abs(fit.coefficients)
            shared = {"group_name": part.label, "aa": aa, "n_genomes": len(rows), "alpha": fit.alpha}
            shared |= {"r2": fit.r2, "r2_cv": fit.r2_held_out}
            kept = [
                {
                    "anticodon": ANTICODONS[trna],
                    "coefficient": fit.coefficients[trna],
                    "importance": weights[trna] / weights.sum(),
                    "pairing": ", ".join(f"{codon} {pairing(codon, ANTICODONS[trna])}" for codon in PAIRS[aa]),
                }
                for trna in np.argsort(-weights, kind="stable")
                if weights[trna] > 1e-9 * delta[rows].std()
            ]
            yield LASSO.records([shared | each for each in kept or [{}]])
        if not n_fits:
            yield note(LASSO, f"Among {part.label}, tRNA copy numbers or D do not vary.")


def pairing(codon: str, anticodon: str) -> str:
    return "".join(_BONDS.get(one + other, ".") for one, other in zip(codon, reversed(anticodon), strict=True))
