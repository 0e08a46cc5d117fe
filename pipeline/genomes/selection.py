"""The one rule for which genes count, and the genetic code that it works under."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Ints, Mask
from regnum.kernels.codon.counting import Triplets, count_triplets
from regnum.kernels.codon.genetic_code import CODON_INDEX, DEFAULT_CODE, GeneticCode, genetic_code
from regnum.kernels.text.spans import Spans
from regnum.storage.formats.cds_fasta import CodingSequences

# In the order in which they are tried; a CDS is given the first that applies.
REASONS = {
    "rna_gene": "they are RNA genes",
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


@dataclass(frozen=True)
class Selection:
    code: GeneticCode
    code_origin: str
    reasons: Ints  # per CDS: a position in REASONS, or COUNTED
    triplets: Triplets  # of every CDS

    @property
    def counts(self) -> Mask:
        return np.equal(self.reasons, COUNTED)

    def tally(self) -> dict[str, int]:
        return dict(zip(REASONS, np.bincount(self.reasons + 1, minlength=len(REASONS) + 1)[1:].tolist(), strict=True))


def select_genes(cds: CodingSequences, stated_code: tuple[int, str] | None, *, all_genes: bool) -> Selection:
    """`stated_code` is a code's number and where it was stated.

    `all_genes` is the rule of Deng et al. (2020): every record whose length is a multiple of 3 counts.
    """
    framed = cds.sequences
    if not all_genes:
        framed = Spans(framed.data, np.minimum(framed.starts + cds.phase, framed.ends), framed.ends)
    triplets = count_triplets(framed)
    reasons = np.full(len(cds), COUNTED)

    def skip(reason: str, applies: Mask) -> None:
        reasons[applies & (reasons == COUNTED)] = _NUMBER[reason]

    is_ragged = framed.lengths % 3 != 0
    is_organelle = cds.is_organelle & (~cds.is_organelle & ~cds.is_rna).any()
    is_sound = ~(cds.is_rna | cds.is_pseudo | is_organelle | (is_ragged & ~cds.is_partial))
    number, origin = stated_code or _infer_code(triplets, is_sound & (cds.n_declared_stops == 0))
    code = genetic_code(number)

    n_inner_stops = triplets.n_inner(np.flatnonzero(~code.is_sense))
    if all_genes:
        skip("bad_length", is_ragged)
    else:
        skip("rna_gene", cds.is_rna)
        skip("pseudo", cds.is_pseudo)
        skip("organelle", is_organelle)
        skip("bad_length", ~is_sound)
        skip("internal_stop", n_inner_stops > cds.n_declared_stops)
        skip("isoform", cds.is_minor_transcript)
        skip("isoform", _is_shorter_isoform(cds.gene, framed.lengths // 3, reasons == COUNTED))
    n_stops = n_inner_stops + np.append(code.is_stop, False)[triplets.last]
    skip("empty", framed.lengths // 3 - triplets.n_ambiguous == n_stops)
    return Selection(code, origin, reasons, triplets)


def _infer_code(triplets: Triplets, is_sound: Mask) -> tuple[int, str]:
    """A stop codon inside a fifth of the genes, where the others are not, is no stop in this genome."""
    if np.count_nonzero(is_sound) >= 10:
        tga, taa_tag = (np.mean(triplets.n_inner(stops)[is_sound] > 0) for stops in (_TGA, _TAA_TAG))
        if tga >= 0.2 and taa_tag <= 0.05:
            return 4, "inferred"
        if taa_tag >= 0.2 and tga <= 0.05:
            return 6, "inferred"
    return DEFAULT_CODE, "default"


def _is_shorter_isoform(gene: Ints, lengths: Ints, is_usable: Mask) -> Mask:
    """Of a gene's usable CDS the longest is kept, and of equals the first."""
    is_shorter = np.zeros(len(gene), np.bool_)
    rivals = np.flatnonzero(is_usable & (np.bincount(gene)[gene] > 1))
    rivals = rivals[np.lexsort((-lengths[rivals], gene[rivals]))]
    is_shorter[rivals[1:]] = gene[rivals[1:]] == gene[rivals[:-1]]
    return is_shorter
