"""Genes for a bare assembly, called with pyrodigal and stored, so that they are called once."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Ints, Mask, Vector
from regnum.kernels.codon.genetic_code import DEFAULT_CODE
from regnum.kernels.text.spans import Spans
from regnum.storage.errors import InputError
from regnum.storage.formats.annotation import Annotation, CodingSequences, Columns, Parts, splice
from regnum.storage.formats.dna import Dna
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.strings import to_column

if TYPE_CHECKING:
    import pyrodigal

MAX_BASES = 20_000_000
_FEWEST_BASES_TO_TRAIN = 100_000  # this and the test for code 4 are GTDB-Tk's
_DENSITY_THAT_SETTLES_CODE_11, _LEAST_GAIN = 0.85, 0.05
_N_WINDOWS, _WINDOW = 20, 10_000
_AS_DNA = bytes.maketrans(b"Uu", b"Tt")  # pyrodigal would take U for N
_LINKER = b"TTAATTAATTAA"  # between contigs in training, as in Prodigal: a stop in every frame
_SPARE_MASK = b"N" * 50 + b"A"  # the shortest gap, and a base to part it from the next

CALLED_GENES = Table(
    "called_genes",
    "A gene that pyrodigal called in an assembly without annotation.",
    (
        GENOME_ID,
        Column("gene_id", Kind.TEXT, "The contig's name and the gene's number on it"),
        Column("contig", Kind.LABEL, "The contig"),
        Column("start", Kind.TOTAL, "Its lowest position, from 1"),
        Column("end", Kind.TOTAL, "Its highest position"),
        Column("strand", Kind.COUNT, "1 or -1"),
        Column("lacks_start", Kind.FLAG, "It runs off the contig before its start codon"),
        Column("lacks_stop", Kind.FLAG, "It runs off the contig before its stop codon"),
        Column("genetic_code", Kind.COUNT, "The code that it was called under"),
        Column("call_key", Kind.LABEL, "A hash of the DNA and the stated code; the calls are reused while it holds"),
    ),
)


@dataclass(frozen=True)
class Calls(Columns):
    contig: Ints
    start: Ints  # from 1
    end: Ints
    strand: Ints
    lacks_start: Mask
    lacks_stop: Mask
    genetic_code: Ints

    def density(self, dna: Dna) -> float:
        """The share of bases that lie in genes. The gaps of a scaffold do not count."""
        order = np.argsort(starts := dna.offsets[self.contig] + self.start - 1)
        ends = np.maximum.accumulate((dna.offsets[self.contig] + self.end)[order])
        n_coding = (ends - np.maximum(starts[order], np.append(0, ends[:-1])[: len(ends)])).sum()
        return float(n_coding / max(dna.n_known, 1))

    def annotation(self, dna: Dna) -> Annotation:
        rows, contigs = np.arange(len(self)), dna.names[self.contig]
        parts = Parts(rows, self.contig, self.start - 1, self.end, self.strand < 0)
        numbers = rows - np.searchsorted(self.contig, self.contig) + 1
        cds = CodingSequences.of(
            splice(parts, len(self), dna, np.zeros(len(dna.names), np.bool_), dna.path)[0],
            ids=Spans.of(map("{}_{}".format, contigs.to_list(), numbers.tolist(), strict=True)),
            contigs=contigs,
            code=self.genetic_code,
            is_partial=self.lacks_start | self.lacks_stop,
            lacks_start=self.lacks_start,
        )
        return Annotation(cds, dna, parts)

    def rows(self, cds: CodingSequences, key: str) -> Rows:
        named = {"gene_id": to_column(cds.ids), "contig": to_column(cds.contigs), "call_key": key}
        return CALLED_GENES.rows(**vars(self) | named)

    @classmethod
    def recalled(cls, stored: pa.Table | None, key: str, dna: Dna) -> Calls | None:
        if not stored or stored["call_key"][0].as_py() != key:
            return None
        flags: dict[str, Vector] = {name: np.array(stored[name].to_pylist()) for name in ("lacks_start", "lacks_stop")}
        numbers: dict[str, Vector] = {
            name: to_numpy(stored[name]).astype(np.int64) for name in ("start", "end", "strand", "genetic_code")
        }
        contig = Spans.of(stored["contig"].to_pylist()).rows_in(Spans.of(dna.names.to_list()))
        return cls(contig, **numbers, **flags) if (contig >= 0).all() else None


def refuse_if_not_prokaryotic(path: str, n_bases: int, metadata: Mapping[str, str]) -> None:
    is_eukaryote = "eukary" in metadata.get("domain", "").lower()
    if is_eukaryote or n_bases > MAX_BASES:
        why = "its lineage says Eukaryota" if is_eukaryote else f"it has over {MAX_BASES // 10**6} Mb"
        raise InputError(
            path,
            f"has no annotation, and genes can be called only in one prokaryote's genome, but {why}. "
            "Give its GFF3, GenBank file or CDS.",
        )


def call_genes(dna: Dna, code: int | None) -> Calls:
    """With no code given, 11, or 4 where TGA as a stop would leave much less of the DNA coding."""
    import pyrodigal

    if code is not None and code not in pyrodigal.TRANSLATION_TABLES:
        raise InputError(
            dna.path, f"has no annotation, and genes cannot be called under code {code}. Give its annotation."
        )
    letters, offsets = dna.sequences().pack()
    contigs = [letters[start:end].tobytes().translate(_AS_DNA) for start, end in pairwise(offsets.tolist())]

    def finder_for(table: int) -> "pyrodigal.GeneFinder":
        if dna.n_known < _FEWEST_BASES_TO_TRAIN:
            return pyrodigal.GeneFinder(meta=True, mask=True, metagenomic_bins=_ready_made(table))
        finder = pyrodigal.GeneFinder(mask=True)
        joined = _LINKER.join([*contigs, b""]) if len(contigs) > 1 else contigs[0]
        finder.train(_with_spare_mask(joined)[0], translation_table=table)  # type: ignore[call-overload]
        return finder

    calls = _find(finder := finder_for(code or DEFAULT_CODE), contigs)
    if code or (density := calls.density(dna)) >= _DENSITY_THAT_SETTLES_CODE_11:
        return calls
    if dna.n_known > 2 * _N_WINDOWS * _WINDOW and _sampled_gain(finder, contigs) < _LEAST_GAIN / 2:
        return calls
    other = _find(finder_for(4), contigs)
    return other if other.density(dna) > max(0.70, density + _LEAST_GAIN) else calls


def _sampled_gain(trained: "pyrodigal.GeneFinder", contigs: list[bytes]) -> float:
    """Of density, by reading through TGA in some windows. Most drafts are so spared a second training and calling."""
    import pyrodigal

    known = b"".join(contigs).translate(None, b"Nn")
    windows = [known[at : at + _WINDOW] for at in np.linspace(0, len(known) - _WINDOW, _N_WINDOWS, dtype=int)]
    sample = Dna.of(Spans.of(map(str, range(_N_WINDOWS))), Spans.of(each.decode() for each in windows))
    reading_on = pyrodigal.GeneFinder(_with_code(trained.training_info, 4))
    return _find(reading_on, windows).density(sample) - _find(trained, windows).density(sample)


def _with_code(model: Any, code: int) -> "pyrodigal.TrainingInfo":
    import pyrodigal

    copy = pyrodigal.TrainingInfo.load(io.BytesIO(model))
    copy.translation_table = code  # type: ignore[assignment]
    return copy


def _ready_made(code: int) -> "pyrodigal.MetagenomicBins":
    """Pyrodigal's models, all with the stops of this code. Left alone, it would choose a code for each contig.

    It tries only models of about a contig's GC, and has just three for code 4, none of over 40%.
    """
    import pyrodigal

    models = []
    for model in pyrodigal.METAGENOMIC_BINS:
        if model.training_info.translation_table == DEFAULT_CODE or code in (4, 25):  # 25 has the stops of 4
            models.append(pyrodigal.MetagenomicBin(_with_code(model.training_info, code), model.description))
    return pyrodigal.MetagenomicBins(models)


def _with_spare_mask(sequence: bytes) -> tuple[bytes, int]:
    """The sequence, perhaps with `_SPARE_MASK` put into its first gap, and how many of its bases keep their places.

    Pyrodigal 3.7 reads one item past its list of gaps. If the list is full, what lies there hides genes at random.
    """
    import pyrodigal

    masks, room = pyrodigal.Sequence(sequence, mask=True).masks, 8
    while room < len(masks):
        room += room // 8 + 6  # as it grows the list
    if len(masks) < room:
        return sequence, len(sequence)
    return sequence[: (at := masks[0].begin)] + _SPARE_MASK + sequence[at:], at


def _find(finder: "pyrodigal.GeneFinder", contigs: list[bytes]) -> Calls:
    genes = []
    for number, (sequence, n_in_place) in enumerate(map(_with_spare_mask, contigs)):
        for gene in finder.find_genes(sequence):
            shift = len(_SPARE_MASK) * (gene.begin > n_in_place)
            place = number, gene.begin - shift, gene.end - shift, gene.strand
            genes.append((*place, gene.partial_begin, gene.partial_end, gene.translation_table))
    contig, start, end, strand, open_left, open_right, code = np.array(genes, np.int64).reshape(-1, 7).T.copy()
    lacks_start, lacks_stop = np.where(strand > 0, (open_left, open_right), (open_right, open_left)) > 0
    return Calls(contig, start, end, strand, lacks_start, lacks_stop, code)
