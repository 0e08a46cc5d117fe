"""A clade's proteins, linked into families."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Ints, offsets_of
from regnum.kernels.flux.families import Membership
from regnum.kernels.homology.families import Families, find_families, inside_longer
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.flux.matrix import CATALOGUE, CLADE, FAMILY_ID
from regnum.pipeline.analyses.flux.options import Linking
from regnum.pipeline.analyses.flux.per_genome import DNA, GENE_NUMBER, GENES, stored_among
from regnum.pipeline.engine.costs import Cost
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import NOT_IN_KEY, Part, PartStage
from regnum.pipeline.genomes.calling import MAX_BASES
from regnum.pipeline.genomes.quality import GENE_ID
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.strings import joined, to_column, to_spans
from regnum.storage.wording import counted, with_examples

MOST_GENOMES = 5000
_TRIED_FIRST, _TRIED_FIRST_ABOVE = 6, 40  # genomes; so that a whole kingdom is turned down in seconds, not hours
_SECONDS_PER_GENOME = 0.1
_COST_PER_GENE = (7e-5, 1200, 700)  # seconds, and bytes of memory and of disk
_POOR = 0.5
BY_CLADE = "Split it with --by genus or --by species, or take one genome of each species (--one-per-species)"
_BY_TAXON = "Take the clade out with regnum remove, and split its genomes with --by genus"

MEMBERS = Table(
    "flux_families",
    "An annotated member of a family.",
    (
        CLADE,
        FAMILY_ID,
        GENOME_ID,
        GENE_NUMBER,
        GENE_ID,
        Column("length", Kind.COUNT, "In residues"),
        Column("is_query", Kind.FLAG, "It stands for the family in the search of the DNA"),
    ),
)
HOMOLOGY = Table(
    "flux_homology",
    "How a clade's families were made. BLAST's filters would call about a fifth more fragments.",
    (
        CLADE,
        Column("engine", Kind.LABEL, "What aligned the proteins and searched the DNA"),
        Column("evalue", Kind.FLOAT, "The largest E-value of a match"),
        Column("coverage", Kind.FLOAT, "The share of a protein that a match must span to count as whole"),
        Column("query", Kind.LABEL, "Which member stands for a family: median, longest or shortest"),
        Column("seeds", Kind.LABEL, "The seeds from which alignments began"),
        Column("divergence", Kind.FLOAT, "That the seeds were chosen by"),
        Column("n_residues", Kind.TOTAL, "The size of the search, in the E-value"),
        Column("n_genes", Kind.COUNT, "Proteins compared"),
        Column("has_core", Kind.FLAG, "The genomes share enough single-copy families for a tree"),
        Column("has_dna", Kind.FLAG, "All genomes have DNA, so it is searched"),
    ),
)


@dataclass(frozen=True)
class Proteomes:
    """The genes of a clade, numbered through its genomes."""

    genomes: Sequence[str]
    stored: Mapping[str, pa.RecordBatch]  # a genome without a usable gene is not here

    @classmethod
    def read(cls, inputs: Snapshot, genomes: Sequence[str]) -> Proteomes:
        return cls(genomes, inputs.by_genome(GENES.name, ["gene_id", "product", "protein", "genetic_code"], genomes))

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(np.array([len(self.stored.get(genome, ())) for genome in self.genomes]))

    @cached_property
    def proteins(self) -> Spans:
        return self.column("protein")

    def column(self, name: str) -> Spans:
        return joined([rows[name] for rows in self.stored.values()])

    def linked(self, linking: Linking) -> tuple[Membership, Families]:
        genomes = np.repeat(np.arange(len(self.genomes)), np.diff(self.offsets))
        found = find_families(
            self.proteins,
            genomes,
            linking.thresholds,
            n_residues=linking.search_size or None,
            seeds=linking.seeds,
            exact=linking.exact,
        )
        return Membership.of(found.component, genomes, self.proteins.lengths, len(self.genomes)), found


@dataclass(frozen=True)
class FindFamilies(PartStage):
    linking: Linking
    genomes: Sequence[str] = field(metadata=NOT_IN_KEY)

    name: ClassVar = "flux_families"
    version: ClassVar = 1
    inputs: ClassVar = (GENES, DNA)
    outputs: ClassVar = (MEMBERS, CATALOGUE, HOMOLOGY, NOTES)

    def cost(self, inputs: Snapshot) -> Cost:
        """Of the whole clade. It is linear among strains, whose proteins are mostly the same."""
        n_genomes, n_stored = len(stored_among(inputs, self.genomes)), len(inputs.genomes(GENES.name))
        n_genes = inputs.n_rows(GENES.name) * n_genomes / max(n_stored, 1)
        what = (
            f"the flux of {self.unit} ({counted(n_genomes, 'genome')}; beyond a species, time goes with their square)"
        )
        seconds, memory, disk = (n_genes * each for each in _COST_PER_GENE)
        return Cost(what, seconds, memory, disk, BY_CLADE)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        genomes = stored_among(inputs, self.genomes)
        return [Part(genomes=genomes, seconds=_SECONDS_PER_GENOME * len(genomes))] if self.genomes else []

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        genomes = part.genomes or ()
        if obstacle := self._obstacle(inputs, genomes):
            yield note(MEMBERS, f"{self.unit} has no families: {obstacle}.")
            return
        proteomes = Proteomes.read(inputs, genomes)
        members, found = proteomes.linked(self.linking)
        if empty := [
            genomes[row] for row in np.setdiff1d(np.arange(len(genomes)), members.genomes[members.families >= 0])
        ]:
            what = with_examples(f"{self.unit} has no families", "genome", "without a gene of over 100 residues", empty)
            yield note(MEMBERS, f"{what[0]}. That would pass for mass loss. Take such genomes out with regnum remove.")
            return
        names = Spans.of(
            f"F{number:0{max(len(str(len(members.n_genes))), 5)}}" for number in range(1, len(members.n_genes) + 1)
        )
        queries = members.queries(self.linking.query)
        yield from self._members(proteomes, members, names, queries)
        yield self._catalogue(proteomes, members, names, queries, found.seeds)

        with_dna = {
            genome
            for rows in inputs.row_groups(DNA.name, ["genome_id"], genomes)
            for genome in rows[0].unique().to_pylist()
        }
        without_dna = sorted(set(genomes) - with_dna)
        yield HOMOLOGY.rows(
            clade=self.unit,
            engine="regnum",
            evalue=self.linking.evalue,
            coverage=self.linking.coverage,
            query=self.linking.query,
            seeds=found.seeds,
            divergence=found.divergence,
            n_residues=found.n_residues,
            n_genes=len(proteomes.proteins),
            has_core=members.has_core,
            has_dna=not without_dna,
        )
        yield from (note(MEMBERS, text) for text in self._remarks(members, genomes, without_dna))

    def _obstacle(self, inputs: Snapshot, genomes: Sequence[str]) -> str:
        if len(genomes) < 2:
            return f"it holds {counted(len(genomes), 'genome')}, and states take two. Add more with --name {self.unit}"
        if len(genomes) > _TRIED_FIRST_ABOVE:
            # Two samples, so that one stray genome among many relatives is named later, not taken for the rule.
            spread = [genomes[place] for place in np.linspace(0, len(genomes) - 1, 2 * _TRIED_FIRST).astype(int)]
            samples = spread[::2], spread[1::2]
            if not any(Proteomes.read(inputs, each).linked(self.linking)[0].has_core for each in samples):
                return f"its genomes are too distant to share a core, as {', '.join(spread[::2])} show. {_BY_TAXON}"
        return ""

    def _members(self, proteomes: Proteomes, members: Membership, names: Spans, queries: Ints) -> Iterator[Rows]:
        for start, (genome, stored) in zip(proteomes.offsets.tolist(), proteomes.stored.items(), strict=False):
            own = np.flatnonzero(members.families[start : start + len(stored)] >= 0)
            families = members.families[start + own]
            yield MEMBERS.rows(
                clade=self.unit,
                family_id=to_column(names[families]),
                genome_id=genome,
                gene_number=own,
                gene_id=to_column(to_spans(stored["gene_id"])[own]),
                length=members.lengths[start + own],
                is_query=queries[families] == start + own,
            )

    def _catalogue(self, proteomes: Proteomes, members: Membership, names: Spans, queries: Ints, seeds: str) -> Rows:
        proteins = proteomes.proteins[queries]
        return CATALOGUE.rows(
            clade=self.unit,
            family_id=to_column(names),
            product=to_column(proteomes.column("product")[queries]),
            n_genes=members.n_genes,
            n_genomes=members.spread,
            **{rule: members.lengths[members.queries(rule)] for rule in ("shortest", "longest")},
            is_core=members.is_core,
            inside=to_column(names.at(inside_longer(proteins, self.linking.thresholds, seeds))),
            query=to_column(proteins),
        )

    def _remarks(self, members: Membership, genomes: Sequence[str], without_dna: Sequence[str]) -> Iterator[str]:
        lacking = f"without DNA, or with over {MAX_BASES // 10**6} Mb"
        for line in with_examples(self.unit, "genome", lacking, without_dna):
            yield f"{line}. So that all are treated alike, no DNA was searched, and there are no fragments."
        shares = members.shares_of(2 * members.spread > len(genomes))
        poor = [genomes[row] for row in np.argsort(shares, kind="stable") if shares[row] < _POOR]
        if not members.has_core and not 0 < len(poor) <= len(genomes) / 4:
            yield (
                f"{self.unit}: its genomes are too distant to share a core, or in too many pieces. "
                f"{members.is_core.sum():,} of "
                f"{len(members.n_genes):,} families have one copy in each. {_BY_TAXON}. Or give --tree, and they are "
                "analysed as they are."
            )
        outcome = "What they lack counts as lost" if members.has_core else "With them the genomes share no core"
        for line in with_examples(self.unit, "genome", "with under half of the families that most have", poor):
            yield f"{line}: too distant, or incomplete. {outcome}; regnum remove takes them out."
