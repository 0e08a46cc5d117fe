"""The one rule for which genes count, and the genetic code that it works under."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Ints, Mask
from regnum.kernels.codon.counting import Triplets, count_triplets
from regnum.kernels.codon.genetic_code import CODON_INDEX, DEFAULT_CODE, GeneticCode, genetic_code
from regnum.kernels.text.spans import Spans
from regnum.storage.formats.annotation import CodingSequences

# In the order in which they are tried; a CDS is given the first that applies.
REASONS = {
    "rna_gene": "they are RNA genes, or other features that code for no protein",
    "pseudo": "they are marked as pseudogenes",
    "organelle": "they lie on a mitochondrion or plastid, beside other genes",
    "bad_location": "their location lies outside the DNA",
    "bad_length": "their length is not a multiple of 3, and they are not marked as partial",
    "internal_stop": "they hold a stop codon that is not declared",
    "isoform": "another isoform of their gene is longer",
    "empty": "they have no codon that can be counted",
}
COUNTED = -1
_NUMBER = {reason: number for number, reason in enumerate(REASONS)}
_TGA = np.array([CODON_INDEX["TGA"]])
_TAA_TAG = np.array([CODON_INDEX["TAA"], CODON_INDEX["TAG"]])
_ORGANELLE_NAMES = ("MT", "Mito", "chrM", "chrMT", "Pt", "Pltd", "mitochondrion_genome")


@dataclass(frozen=True)
class Rules:
    """The options that decide how every analysis reads a genome."""

    all_genes: bool = False  # the rule of Deng et al. (2020): every record whose length is a multiple of 3 counts
    all_isoforms: bool = False
    genetic_code: int | str = "auto"

    def stated_code(self, metadata: Mapping[str, str]) -> tuple[int, str] | None:
        """The code that goes before the annotation's, and where it was stated."""
        if "genetic_code" in metadata:
            return int(metadata["genetic_code"]), "sheet"
        return None if isinstance(self.genetic_code, str) else (self.genetic_code, "option")


@dataclass(frozen=True)
class Selection:
    """Vectors have a value for every CDS."""

    code: GeneticCode
    code_origin: str
    reasons: Ints  # a position in REASONS, or COUNTED
    codes: Ints  # each gene's own; they differ from the genome's only where the annotation says so
    framed: Spans  # the sequences from their first whole codon
    triplets: Triplets
    is_organelle: Mask  # beside nuclear genes

    @property
    def counts(self) -> Mask:
        return np.equal(self.reasons, COUNTED)

    def tally(self) -> dict[str, int]:
        return dict(zip(REASONS, np.bincount(self.reasons + 1, minlength=len(REASONS) + 1)[1:].tolist(), strict=True))


def select_genes(cds: CodingSequences, rules: Rules, metadata: Mapping[str, str]) -> Selection:
    framed = cds.sequences if rules.all_genes else cds.sequences.skip(cds.phase)
    triplets = count_triplets(framed)
    on_organelle = cds.is_organelle | cds.contigs.equals(*_ORGANELLE_NAMES)
    has_nucleus = bool((~on_organelle & ~cds.is_rna).any())
    is_ragged = framed.lengths % 3 != 0
    flaws = {
        "rna_gene": cds.is_rna,
        "pseudo": cds.is_pseudo,
        "organelle": on_organelle & has_nucleus,
        "bad_location": cds.is_misplaced,
        "bad_length": is_ragged & ~cds.is_partial,
    }
    is_sound = ~np.logical_or.reduce(list(flaws.values()))
    stated = rules.stated_code(metadata)
    number, origin = (
        stated
        or _annotated_code(cds.code[~flaws["organelle"]])
        or _taxon_code(metadata, has_nucleus)
        or _inferred_code(triplets, is_sound & (cds.n_declared_stops == 0))
    )
    codes = np.where((cds.code > 0) & (stated is None), cds.code, number)
    n_inner_stops, n_stops = _take_stops(triplets, codes, number)

    reasons = np.full(len(cds), COUNTED)

    def skip(reason: str, applies: Mask) -> None:
        reasons[applies & (reasons == COUNTED)] = _NUMBER[reason]

    if rules.all_genes:
        skip("bad_location", cds.is_misplaced)
        skip("bad_length", is_ragged)
    else:
        for reason, applies in flaws.items():
            skip(reason, applies)
        skip("internal_stop", n_inner_stops > cds.n_declared_stops)
        if not rules.all_isoforms:
            skip("isoform", cds.is_minor_transcript)
            lengths = framed.lengths // 3 - (n_stops - n_inner_stops)  # less the last stop, which GTF leaves out
            skip("isoform", _is_shorter_isoform(cds.gene, lengths, reasons == COUNTED))
    skip("empty", framed.lengths // 3 - triplets.n_ambiguous == n_stops)
    return Selection(genetic_code(number), origin, reasons, codes, framed, triplets, flaws["organelle"])


def _annotated_code(codes: Ints) -> tuple[int, str] | None:
    """The commonest. Most CDS of a eukaryote state none."""
    commonest = int(np.bincount(codes, minlength=1).argmax())
    return (commonest, "annotation") if commonest else None


def _taxon_code(metadata: Mapping[str, str], has_nucleus: bool) -> tuple[int, str] | None:
    """An organelle alone may be a plastid, whose code the taxonomy does not give; its annotation always does."""
    cell = metadata.get("taxon_genetic_code" if has_nucleus else "taxon_mitochondrial_code", "")
    return (int(cell), "taxonomy") if cell.isdecimal() and int(cell) else None


def _inferred_code(triplets: Triplets, is_sound: Mask) -> tuple[int, str]:
    """A stop codon inside a fifth of the genes, where the others are not, is no stop in this genome."""
    if np.count_nonzero(is_sound) >= 10:
        tga, taa_tag = (np.mean(triplets.n_inner(stops)[is_sound] > 0) for stops in (_TGA, _TAA_TAG))
        if tga >= 0.2 and taa_tag <= 0.05:
            return 4, "inferred"
        if taa_tag >= 0.2 and tga <= 0.05:
            return 6, "inferred"
    return DEFAULT_CODE, "default"


def _take_stops(triplets: Triplets, codes: Ints, genome_code: int) -> tuple[Ints, Ints]:
    """Each gene's stops before its last codon, and all its stops, under its own code.

    Those of a gene with another code than the genome's are taken out of the counts, where they could pass for sense.
    """
    n_inner, n_all = np.zeros((2, len(codes)), np.int64)
    for number in np.flatnonzero(np.bincount(codes)).tolist():
        code, own = genetic_code(number), codes == number
        stops = np.flatnonzero(~code.is_sense)
        n_inner[own] = triplets.n_inner(stops)[own]
        n_all[own] = (n_inner + np.append(code.is_stop, False)[triplets.last])[own]
        if number != genome_code:
            triplets.counts[np.ix_(stops, own)] = 0
    return n_inner, n_all


def _is_shorter_isoform(gene: Ints, lengths: Ints, is_usable: Mask) -> Mask:
    """Of a gene's usable CDS the longest is kept, and of equals the first."""
    is_shorter = np.zeros(len(gene), np.bool_)
    rivals = np.flatnonzero(is_usable & (np.bincount(gene)[gene] > 1))
    rivals = rivals[np.lexsort((-lengths[rivals], gene[rivals]))]
    is_shorter[rivals[1:]] = gene[rivals[1:]] == gene[rivals[:-1]]
    return is_shorter
