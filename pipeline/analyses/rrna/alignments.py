"""An alignment is a named unit. Its rows come from the genomes, from a supplied alignment, or from unaligned genes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import Bytes2
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.coding import LETTERS, N_STATES, StructuralAlignment, recode
from regnum.kernels.substitution.structure import Structure
from regnum.pipeline.analyses.rrna.aligning import align, genes_in_records
from regnum.pipeline.analyses.rrna.genes import chosen_copy
from regnum.pipeline.analyses.rrna.per_genome import SEQUENCES
from regnum.pipeline.analyses.rrna.profiles import MOLECULES, Profile
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import with_examples

_FEWEST_FOR_A_DOMAIN, _RECORDS_PER_PART = 4, 1000

ALIGNMENT = Column("alignment", Kind.LABEL, "SSU or LSU for the genomes' genes, or the name of a supplied one")
_NAME, _TAXON = Column("name", Kind.TEXT, "The genome or sequence"), Column("taxon", Kind.LABEL, "From --samples")
ALIGNMENTS = Table(
    "rrna_alignments",
    "An alignment.",
    (
        ALIGNMENT,
        Column("profile", Kind.LABEL, "What it was aligned to; null if it was supplied aligned"),
        Column("structure", Kind.TEXT, "A mark for each column, in WUSS"),
    ),
)
ROWS = Table(
    "rrna_rows",
    "A row of an alignment.",
    (
        ALIGNMENT,
        _NAME,
        _TAXON,
        Column("aligned", Kind.TEXT, "A base or gap for each column"),
        Column(
            "coded", Kind.TEXT, f"A state for each site, as the letters {LETTERS}: A, C, G, U, AA, AC, ... UU, unknown"
        ),
    ),
)
UNALIGNED = Table(
    "rrna_unaligned",
    "A record of a supplied FASTA file of rRNA genes.",
    (ALIGNMENT, _NAME, _TAXON, Column("sequence", Kind.TEXT, "As it was given")),
)

_LETTER_OF_STATE = np.frombuffer(LETTERS.encode(), np.uint8)


def row_records(unit: str, aligned: StructuralAlignment, coded: Alignment, taxa: Mapping[str, str]) -> Rows:
    """In the order of their names, so that no result depends on the input's."""
    order = sorted(range(len(aligned.labels)), key=aligned.labels.__getitem__)
    return ROWS.rows(
        alignment=unit,
        name=(names := sorted(aligned.labels)),
        taxon=list(map(taxa.get, names)),
        aligned=[row.tobytes().decode() for row in aligned.letters[order]],
        coded=[row.tobytes().decode() for row in _LETTER_OF_STATE[coded.rows[order]]],
    )


def profile_record(unit: str, profile: Profile) -> Rows:
    return ALIGNMENTS.rows(alignment=unit, profile=profile.name, structure=profile.structure.text)


def stored_structure(inputs: Snapshot) -> Structure:
    return Structure(inputs.read(ALIGNMENTS.name)["structure"][0].as_py())


def stored_names(inputs: Snapshot, table: Table = ROWS) -> list[str]:
    return list(inputs.read(table.name, ["name"])["name"].to_pylist())


def stored_coded(inputs: Snapshot) -> Alignment:
    names, letters = _stored(inputs, "coded")
    state_of = np.zeros(256, np.uint8)
    state_of[_LETTER_OF_STATE] = np.arange(len(LETTERS))
    return Alignment(names, state_of[letters], N_STATES)


def stored_aligned(inputs: Snapshot) -> StructuralAlignment:
    return StructuralAlignment(*_stored(inputs, "aligned"), stored_structure(inputs))


def _stored(inputs: Snapshot, column: str) -> tuple[tuple[str, ...], Bytes2]:
    rows = inputs.read(ROWS.name, ["name", column])
    return tuple(rows["name"].to_pylist()), _as_matrix(rows[column].to_pylist())


def _as_matrix(texts: Sequence[str]) -> Bytes2:
    return np.frombuffer("".join(texts).encode(), np.uint8).reshape(len(texts), -1)


@dataclass(frozen=True)
class GatherGenomes(AggregateStage):
    """Genes of another domain than the profile's are aligned to it anew, so that all share one tree."""

    profile: Profile
    is_one_domain: bool

    name: ClassVar = "rrna_rows"
    version: ClassVar = 1
    inputs: ClassVar = (SEQUENCES,)
    outputs: ClassVar = (ALIGNMENTS, ROWS)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        rows = {}
        for gene in (each for group in inputs.row_groups(SEQUENCES.name) for each in group.to_pylist()):
            if gene["molecule"] == self.profile.molecule and gene["domain"] == self.profile.domain:
                rows[gene["genome_id"]] = gene["aligned"]
            elif gene["molecule"] == self.profile.molecule and not self.is_one_domain:
                rows[gene["genome_id"]] = (
                    align({"": gene["sequence"].encode()}, self.profile).letters.tobytes().decode()
                )
        names = tuple(sorted(rows))
        aligned = StructuralAlignment(names, _as_matrix([rows[name] for name in names]), self.profile.structure)
        yield profile_record(self.unit, self.profile)
        yield row_records(self.unit, aligned, recode(aligned), {})


def genome_alignments(snapshot: Snapshot) -> Iterator[GatherGenomes]:
    """One for each molecule, in its commonest domain's columns; and where there are several domains, one for each."""
    found = snapshot.records(SEQUENCES.name, ["molecule", "domain"])
    for molecule in MOLECULES:
        sizes = Counter(sorted(row["domain"] for row in found if row["molecule"] == molecule))
        for domain, _ in sizes.most_common(1):
            yield GatherGenomes(Profile(molecule, domain), is_one_domain=False, unit=molecule)
        for domain in (each for each, size in sizes.items() if size >= _FEWEST_FOR_A_DOMAIN and len(sizes) > 1):
            yield GatherGenomes(profile := Profile(molecule, domain), is_one_domain=True, unit=profile.name)


@dataclass(frozen=True)
class AlignRecords(PartStage):
    name: ClassVar = "rrna_align"
    version: ClassVar = 1
    inputs: ClassVar = (UNALIGNED, ALIGNMENTS)
    outputs: ClassVar = (ROWS, NOTES)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        n_records = inputs.n_rows(UNALIGNED.name)
        return [
            Part(f"{start:06}", index=(start,), seconds=0.004 * min(_RECORDS_PER_PART, n_records - start))
            for start in range(0, n_records, _RECORDS_PER_PART)
        ]

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        profile = Profile(*inputs.read(ALIGNMENTS.name)["profile"][0].as_py().split("_"))
        records = inputs.read(UNALIGNED.name).slice(part.index[0], _RECORDS_PER_PART).to_pylist()
        found = genes_in_records({record["name"]: record["sequence"].encode() for record in records})
        genes = {name: gene.sequence for name, own in found.items() if (gene := chosen_copy(own, profile.molecule))}
        if genes:
            aligned = align(genes, profile)
            yield row_records(self.unit, aligned, recode(aligned), {each["name"]: each["taxon"] for each in records})
        others = [name for name in found if name not in genes]
        for line in with_examples(self.unit, "record", f"left out for holding no {profile.molecule} gene", others):
            yield note(ROWS, f"{line}.")
