"""Metrics that set a gene against a reference: highly expressed genes, the genome, or its tRNA genes."""

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Mask, ratio
from regnum.kernels.codon.genetic_code import CODON_INDEX, GeneticCode
from regnum.kernels.codon.tally import Tally

_UNSEEN = 0.5  # the count given to a codon that the reference lacks (Sharp & Li 1987)
_CHI_SQUARE_1_PERCENT = 6.6348966010212145


def cai_weights(reference: Ints, code: GeneticCode) -> Floats:
    """Each codon's count in the reference over that of its commonest synonym; NaN for stops."""
    counts = np.where(reference > 0, reference, _UNSEEN)
    return ratio(counts, (code.synonyms * counts).max(axis=1))


def optimal_codons(reference: Ints, others: Ints, code: GeneticCode) -> Mask:
    """Codons whose share of their family is higher in the reference (2 x 2 chi-square, p < 0.01)."""
    here, there = (code.synonyms @ reference).astype(np.float64), (code.synonyms @ others).astype(np.float64)
    used = reference + others
    excess = reference * there - others * here
    chi_square = ratio((here + there) * excess**2, here * there * used * (here + there - used))
    return (excess > 0) & (chi_square > _CHI_SQUARE_1_PERCENT)


def tai_weights(copies: Floats, code: GeneticCode, *, prokaryote: bool) -> Floats:
    """The weights of dos Reis et al. (2004); NaN for stops and ATG.

    `copies` holds, for each codon, the number of tRNA genes whose anticodon is its reverse complement.
    """
    t, c, a, g = copies.reshape(16, 4).T
    weights = np.stack([t + 0.59 * c, c + 0.72 * t, a + 0.0001 * t, g + 0.32 * a], axis=1).ravel()
    if prokaryote:
        weights[CODON_INDEX["ATA"]] = 0.11  # read by a tRNA with a modified CAU anticodon
    weights[~code.is_sense] = weights[CODON_INDEX["ATG"]] = np.nan
    served = weights > 0
    if not served.any():
        return np.full(64, np.nan)
    weights /= weights[served].max()
    weights[weights == 0] = np.exp(np.log(weights[served]).mean())
    return weights


def cai(tally: Tally, weights: Floats) -> Floats:
    """Codon adaptation index (Sharp & Li 1987), over the codons that have a synonym."""
    return geometric_mean(tally, np.where(tally.code.is_synonymous, weights, np.nan))


def geometric_mean(tally: Tally, weights: Floats) -> Floats:
    """Of the weights of each gene's codons, leaving out those without one. With `tai_weights` this is tAI."""
    known = weights > 0
    return np.exp(ratio(*tally.weighted(np.log(np.where(known, weights, 1.0)), known)))


def fop_and_cbi(tally: Tally, optimal: Mask) -> tuple[Floats, Floats]:
    """Frequency of optimal codons (Ikemura 1981) and codon bias index (Bennetzen & Hall 1982)."""
    synonyms = tally.code.synonyms
    optimal = optimal & tally.code.is_synonymous
    chance = (synonyms @ optimal) / np.maximum(synonyms.sum(axis=1), 1)
    n_optimal, n_total, n_by_chance = tally.weighted(optimal, chance > 0, chance)
    return ratio(n_optimal, n_total), ratio(n_optimal - n_by_chance, n_total - n_by_chance)


def milc(tally: Tally, reference: Ints) -> Floats:
    """Distance from the reference's codon usage, corrected for length (Supek & Vlahovicek 2005)."""
    code = tally.code
    counts = np.where(reference > 0, reference, _UNSEEN)
    shares = np.where(code.is_sense, ratio(counts, (code.synonyms * counts).sum(axis=1)), 1.0)
    (cross_entropy,) = tally.weighted(-np.log(shares))
    return ratio(2 * (cross_entropy - tally.entropy) - tally.freedom, tally.n_codons) + 0.5
