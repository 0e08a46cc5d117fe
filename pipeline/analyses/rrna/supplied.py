"""A file of rRNA that the user brings: an alignment with its structure, coded rows, or unaligned genes."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.coding import StructuralAlignment, decode, recode
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.rrna.aligning import genes_in_records
from regnum.pipeline.analyses.rrna.alignments import (
    ALIGNMENTS,
    ROWS,
    UNALIGNED,
    profile_record,
    row_records,
    stored_names,
)
from regnum.pipeline.analyses.rrna.genes import seeded_genes
from regnum.pipeline.analyses.rrna.options import MOST_ROWS
from regnum.pipeline.analyses.rrna.profiles import MOLECULES, PROFILES
from regnum.pipeline.genomes.groups import as_names_of_groups, telling_rank
from regnum.pipeline.genomes.matching import match_labels_of
from regnum.storage.errors import InputError
from regnum.storage.formats.coded import read_coded
from regnum.storage.formats.compressed import open_content, read_no_further
from regnum.storage.formats.dna import Dna
from regnum.storage.formats.gtdb import RANKS, parse_lineage
from regnum.storage.formats.rna import Holding, read_rna_fasta, read_structural_alignment, what_rna_file_holds
from regnum.storage.formats.sheet import column_name, read_sheet
from regnum.storage.paths import PathLike, absolute, is_file
from regnum.storage.results.schema import Rows
from regnum.storage.results.snapshot import Snapshot

_OPENING_BYTES = 100_000
_SAMPLED = 30  # the records that decide which profile all are aligned to


class CodingOptions(TypedDict, total=False):
    """How a supplied alignment is read and recoded."""

    structure: PathLike | None
    reference: str | None
    alignment_id: str | None
    keep_inserts: bool
    drop_pseudoknots: bool
    row_structures: bool
    ends_are_gaps: bool


def reading_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, as they are stored with the alignment."""
    given = {name: options[name] for name in (*CodingOptions.__annotations__, "group_by") if options.get(name)}
    return given | {name: absolute(options[name]) for name in ("structure", "samples") if options.get(name)}


def row_names(stored: Snapshot, unit: str) -> list[str] | None:
    """None if a table of the alignment has been deleted, so that its file must be read again."""
    own = stored.narrowed([ALIGNMENTS, ROWS, UNALIGNED], unit=unit)
    if own.has(ALIGNMENTS.name) and own.is_intact:
        for table in (ROWS, UNALIGNED):
            if own.has(table.name):
                return stored_names(own, table)
    return None


def read_recoded(path: str, options: Mapping[str, Any]) -> tuple[StructuralAlignment, Alignment]:
    aligned = read_structural_alignment(
        path,
        structure_path=os.fspath(options["structure"]) if options.get("structure") else None,
        reference=options.get("reference"),
        alignment_id=options.get("alignment_id"),
        keep_inserts=options.get("keep_inserts", False),
    )
    if options.get("drop_pseudoknots"):
        aligned = aligned.without_pseudoknots()
    ends_are_missing = not options.get("ends_are_gaps")
    return aligned, recode(aligned, ends_are_missing=ends_are_missing, per_row=options.get("row_structures", False))


@dataclass(frozen=True)
class Supplied:
    names: list[str]
    tables: list[Rows]
    notes: list[str]


def read_supplied(path: str, unit: str, options: Mapping[str, Any]) -> Supplied:
    holding = Holding.ALIGNED if options.get("structure") else what_rna_file_holds(path)
    if holding is Holding.UNALIGNED:
        return _unaligned(path, unit, options)
    if holding is Holding.CODED:
        aligned = decode(coded := read_coded(path))
    else:
        aligned, coded = read_recoded(path, options)
    taxa, notes = _taxa(path, list(coded.labels), options)
    structure = ALIGNMENTS.rows(alignment=unit, profile=None, structure=aligned.structure.text)
    return Supplied(list(coded.labels), [structure, row_records(unit, aligned, coded, taxa)], notes)


def _unaligned(path: str, unit: str, options: Mapping[str, Any]) -> Supplied:
    records = dict(sorted(read_rna_fasta(path).items()))
    taxa, notes = _taxa(path, list(records), options)
    sample = dict(itertools.islice(records.items(), None, None, -(-len(records) // _SAMPLED)))
    votes = Counter(each for own in genes_in_records(sample).values() for each in {gene.profile for gene in own})
    if not votes:
        raise InputError(
            path,
            "has no structure, and no sequence with a quarter or more of an SSU or LSU gene. Shorter pieces and "
            "other RNAs must come aligned, with --structure.",
        )
    profile = max(PROFILES, key=votes.__getitem__)
    rows = UNALIGNED.rows(
        alignment=unit,
        name=list(records),
        taxon=list(map(taxa.get, records)),
        sequence=[each.decode() for each in records.values()],
    )
    notes.append(f"{path}: has no structure, so its sequences are aligned to the profile {profile.name}")
    return Supplied(list(records), [profile_record(unit, profile), rows], notes)


def _taxa(path: str, names: list[str], options: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """What each row is coloured by. The number of rows is checked here, before anything slow."""
    if not 2 <= len(names) <= MOST_ROWS:
        mend = "Take one for each species, or split it by clade" if len(names) > 2 else "Add more"
        raise InputError(path, f"has {len(names):,} sequences, and a tree takes 2 to {MOST_ROWS:,}. {mend}.")
    if not options.get("samples"):
        return {}, []
    aliases = {
        "name": ("name", "id", "genome_id", "sequence_id", "accession", "row"),
        "domain": ("domain", "superkingdom"),
    }
    sheet = read_sheet(os.fspath(options["samples"]), aliases, ["name"])
    cells = {row.get("name"): parse_lineage(row.get("taxonomy")) | dict(row.cells) for row in sheet.rows}
    matches = match_labels_of(sheet.path, cells, names)
    rows = {name: cells[label] for name, label in matches.label_of.items()}

    def groups(column: str) -> list[str]:
        return as_names_of_groups([row.get(column, "") for row in rows.values()])

    column = column_name(options.get("group_by") or "") or telling_rank({rank: groups(rank) for rank in RANKS})
    if not (taxa := {name: taxon for name, taxon in zip(rows, groups(column), strict=True) if taxon}):
        raise InputError(
            sheet.path,
            f"gives no sequence of {path} a {column or 'taxon that tells them apart'}. Their names are like "
            f"{names[0]!r}.",
        )
    return taxa, [
        line.replace("genome", "sequence", 1) for line in replace(matches, unmatched_labels=[]).notes("the sheet")
    ]


def holds_rrna_genes(path: str) -> bool:
    """Whether an input is Stockholm, or begins with records that are little else than rRNA, and so is no genome."""
    if not is_file(path):
        return False
    try:
        with open_content(path, only_start=True) as content:
            opening = read_no_further(content, _OPENING_BYTES)
    except InputError, OSError:
        return False
    if b"# STOCKHOLM" in opening[:100]:
        return True
    records = opening.split(b"\n>")[: -1 if len(opening) == _OPENING_BYTES else None][:10]
    bases = {str(n): re.sub(b"[^A-Za-z]", b"", each.partition(b"\n")[2]) for n, each in enumerate(records)}
    if not opening.lstrip().startswith(b">") or len(bases) < 2:
        return False
    genes = seeded_genes(Dna.of(Spans.of(bases), Spans.of(bases.values())), MOLECULES)
    return 2 * len({gene.contig for gene in genes if 2 * len(gene.sequence) > len(bases[gene.contig])}) > len(bases)
