"""What every source of genes is read into, whatever its format."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from regnum.kernels.arrays import Ints, Mask, offsets_of
from regnum.kernels.codon.genetic_code import CODE_NUMBERS
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.dna import Dna

_NEIGHBOURS_OVERLAP = 60  # bases at most


@dataclass(frozen=True)
class Columns:
    """A dataclass whose fields are vectors of one length."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        """Strings move to buffers of their own, so that the text that they were cut from can be freed."""
        columns = [[getattr(table, field.name) for table in tables] for field in fields(cls)]
        return cls(
            *(Spans.concatenate(each) if isinstance(each[0], Spans) else np.concatenate(each) for each in columns)
        )


@dataclass(frozen=True)
class Parts(Columns):
    """The stretches of DNA that make up each feature, sorted by feature and then in reading order."""

    feature: Ints
    sequence: Ints  # among the DNA's; -1 if the part cannot be placed
    start: Ints  # from 0
    end: Ints  # exclusive
    is_reverse: Mask

    def extents(self, n_features: int) -> tuple[Ints, Ints]:
        """Each feature's lowest start and highest end."""
        low, high = np.full(n_features, np.iinfo(np.int64).max), np.zeros(n_features, np.int64)
        np.minimum.at(low, self.feature, self.start)
        np.maximum.at(high, self.feature, self.end)
        return np.minimum(low, high), high


@dataclass(frozen=True)
class CodingSequences(Columns):
    """Every CDS of a genome as its source states it, before any rule decides which of them count."""

    sequences: Spans
    ids: Spans
    locus_tags: Spans
    protein_ids: Spans
    products: Spans
    contigs: Spans
    gene: Ints  # isoforms of one gene share a number
    phase: Ints  # bases before the first whole codon
    code: Ints  # the genetic code that the annotation states; 0 for none
    n_declared_stops: Ints  # selenocysteine and pyrrolysine
    is_rna: Mask
    is_pseudo: Mask
    is_organelle: Mask
    is_misplaced: Mask
    is_partial: Mask
    lacks_start: Mask
    is_minor_transcript: Mask  # coding, but not the gene's protein, as in nonsense-mediated decay

    @classmethod
    def of(cls, sequences: Spans, **stated: Spans | Ints | Mask) -> Self:
        """What a format cannot state is empty, 0 or false, and each CDS is a gene of its own."""
        n = len(sequences)
        blank: dict[Any, Callable[[], Any]] = {
            Spans: lambda: Spans(sequences.data, sequences.ends, sequences.ends),
            Ints: lambda: np.zeros(n, np.int64),
            Mask: lambda: np.zeros(n, np.bool_),
        }
        given: dict[str, Any] = {"gene": np.arange(n), **stated, "sequences": sequences}
        return cls(**given, **{field.name: blank[field.type]() for field in fields(cls) if field.name not in given})


@dataclass(frozen=True)
class TrnaGene:
    contig: str
    amino_acid: str
    anticodon: str  # empty where the annotation does not give it


@dataclass(frozen=True)
class Annotation:
    cds: CodingSequences
    dna: Dna | None = None
    parts: Parts | None = None
    trna_genes: Sequence[TrnaGene] | None = None  # None where the format has no place for them
    rrna_parts: Parts | None = None  # of the features that are said to be rRNA, of any kind
    is_circular: Mask | None = None  # for each sequence of the DNA


def splice(parts: Parts, n_features: int, dna: Dna, is_circular: Mask, path: str) -> tuple[Spans, Mask]:
    """Each feature's bases, and which features lie outside the DNA; those get none."""
    length = np.append(dna.lengths, 0)[parts.sequence]
    wraps = np.append(is_circular, False)[parts.sequence]
    start, end = (
        parts.start,
        np.where(wraps & (parts.end <= parts.start) & (parts.end > 0), parts.end + length, parts.end),
    )
    fits = (start >= 0) & (start < end) & (end <= length * (1 + wraps)) & (end - start <= length)
    is_misplaced = (np.bincount(parts.feature, ~fits, n_features) > 0) | (
        np.bincount(parts.feature, None, n_features) == 0
    )

    # A part is the stretch before the origin and the stretch after it; one of them is usually empty.
    before = np.stack([np.minimum(start, length), np.minimum(end, length)])
    after = np.stack([np.maximum(start - length, 0), np.maximum(end - length, 0)])
    pairs = np.stack([np.where(parts.is_reverse, after, before), np.where(parts.is_reverse, before, after)], axis=2)
    starts, ends = ((pairs + dna.offsets[parts.sequence, None]) * ~is_misplaced[parts.feature, None]).reshape(2, -1)
    if (ends - starts).sum(dtype=np.float64) > limits.MAX_LOADED_BYTES:
        raise InputError(path, f"its CDS add up to over {limits.MAX_LOADED_BYTES >> 20:,} Mb, more than any genome's.")
    stretches = dna.stretches(starts, ends, parts.is_reverse.repeat(2))
    lengths = np.bincount(parts.feature.repeat(2), stretches.lengths, n_features).astype(np.int64)
    return Spans.from_offsets(stretches.data, offsets_of(lengths)), is_misplaced


def number_genes(names: Spans, sequence: Ints, low: Ints, high: Ints) -> Ints:
    """CDS of one name are one gene if their extents overlap.

    NCBI gives some neighbours one locus tag, and neighbours too may share a few bases at their ends.
    """
    gene = np.where(names.is_filled, names.first_equal(), np.arange(len(names)))
    shared = np.flatnonzero(np.bincount(gene)[gene] > 1)
    placed = zip(*(column[shared].tolist() for column in (gene, sequence, low, high)), shared.tolist(), strict=True)
    current, begun, reach, leader = None, 0, 0, 0
    for name, on, start, end, row in sorted(placed):
        if (name, on) != current or 2 * (min(reach, end) - start) < min(
            2 * _NEIGHBOURS_OVERLAP, end - start, reach - begun
        ):
            current, begun, reach, leader = (name, on), start, end, row
        reach = max(reach, end)
        gene[row] = leader
    return gene


def declared_stops(exceptions: Spans, sequence: Ints, dna: Dna) -> Ints:
    """How many entries of each ``transl_except`` point at a stop codon. A position that cannot be read is believed."""
    entries = [
        (row, place)
        for row in np.flatnonzero(exceptions.is_filled).tolist()
        for place, meaning in re.findall(r"pos:(.{1,200}?),\s*aa:\s*(\w+)", exceptions.text(row), re.DOTALL)
        if meaning.upper() != "TERM"
    ]
    rows = np.array([row for row, _ in entries], np.int64)
    triplets = _triplets_at([place for _, place in entries], sequence[rows], dna)
    is_stop = triplets.equals("TAA", "TAG", "TGA", "AGA", "AGG") | ~triplets.is_filled
    return np.bincount(rows[is_stop], minlength=len(exceptions))


def _triplets_at(places: Sequence[str], sequence: Ints, dna: Dna) -> Spans:
    """The bases at places such as ``complement(7..9)``; none for a place that is not three bases of its sequence."""
    starts, ends = np.zeros((2, len(places)), np.int64)
    for row, (place, on) in enumerate(zip(places, sequence.tolist(), strict=True)):
        found = re.fullmatch(r"(?:complement\()?(\d{1,15})\.\.(\d{1,15})\)?", "".join(place.split()))
        if found and on >= 0 and 3 <= int(found[2]) == int(found[1]) + 2 <= dna.offsets[on + 1] - dna.offsets[on]:
            ends[row] = dna.offsets[on] + int(found[2])
            starts[row] = ends[row] - 3
    return dna.stretches(starts, ends, np.array(["complement" in place for place in places], np.bool_))


def stated_codes(tables: Spans, path: str) -> Ints:
    """The numbers in ``transl_table`` values; 0 where there is none."""
    codes = np.where(tables.is_filled, tables.numbers(), 0)
    if len(unknown := np.flatnonzero(~np.isin(codes, (0, *CODE_NUMBERS)))):
        raise InputError(path, f"states transl_table={tables.text(unknown[0])[:20]}, which is no NCBI genetic code.")
    return codes


def names_an_organelle(text: Spans) -> Mask:
    """Mitochondria, chloroplasts and other plastids, apicoplasts and kinetoplasts. Not plasmids."""
    return text.contains("mitochondri") | text.contains("plast") | text.contains("cyanelle")


def trna_genes(products: Sequence[str], anticodons: Sequence[str], sequence: Ints, dna: Dna) -> list[TrnaGene]:
    """From Prokka's ``tRNA-Ala(tgc)``, or NCBI's ``tRNA-Ala`` with ``(pos:..,aa:Ala,seq:tgc)`` or ``(pos:..)``."""
    places = ["" if "seq:" in each else each.partition("pos:")[2].partition(",")[0].rstrip(")") for each in anticodons]
    placed = _triplets_at(places, sequence, dna).to_list()
    genes = []
    for contig, product, anticodon, at_place in zip(
        dna.names.at(sequence).to_list(), products, anticodons, placed, strict=True
    ):
        amino_acid = re.search(r"tRNA-([A-Za-z]+\d?)", product) or re.search(r"aa:(\w+)", anticodon)
        stated = re.search(r"(?:seq:|\(|^)([acgtu]{3})(?:\)|$)", anticodon.lower())
        stated = stated or re.search(r"\(([acgtu]{3})\)", product.lower())
        bases = (stated[1] if stated else at_place).upper().replace("U", "T")
        genes.append(TrnaGene(contig, amino_acid[1] if amino_acid else "", bases))
    return genes


def with_place_as_id(cds: CodingSequences, low: Ints, high: Ints) -> CodingSequences:
    """A CDS that has no name is called after where it lies."""
    if not (unnamed := ~cds.ids.is_filled).any():
        return cds
    places = zip(cds.contigs[unnamed].to_list(), low[unnamed].tolist(), high[unnamed].tolist(), strict=True)
    return replace(cds, ids=cds.ids.put(unnamed, (f"{contig}:{start + 1}-{end}" for contig, start, end in places)))
