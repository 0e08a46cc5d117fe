"""GC content, and the metrics that set a gene against its own bases or against even use. High means biased."""

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Floats3, Ints, ratio
from regnum.kernels.codon.genetic_code import CODON_BASES, IS_GC, GeneticCode
from regnum.kernels.codon.tally import Tally, sum_x_log_x
from regnum.kernels.jit import kernel


def gc_content(tally: Tally) -> dict[str, Floats]:
    """G + C over all positions, at each position, and at the third of codons that have a synonym."""
    _, cytosine, _, guanine = tally.base_counts.swapaxes(0, 1)
    gc1, gc2, gc3 = ratio(cytosine + guanine, tally.n_codons)
    synonymous = tally.code.is_synonymous
    gc3s = ratio(*tally.weighted(synonymous & IS_GC[CODON_BASES[:, 2]], synonymous))
    return {"gc": (gc1 + gc2 + gc3) / 3, "gc1": gc1, "gc2": gc2, "gc3": gc3, "gc3s": gc3s}


def rcbs(tally: Tally) -> Floats:
    """Relative codon bias strength (Roymondal et al. 2009), against the base shares at each position."""
    codon_terms = sum_x_log_x(tally.family_totals) - tally.entropy
    strength: Floats = np.expm1(
        ratio(codon_terms - sum_x_log_x(tally.base_totals), tally.n_codons) + 2 * np.log(np.maximum(tally.n_codons, 1))
    )
    return strength


def cdc(tally: Tally) -> Floats:
    """Codon deviation coefficient (Zhang et al. 2012), against the GC and purine shares at each position."""
    _, cytosine, adenine, guanine = tally.base_counts.swapaxes(0, 1)
    strong, purine = ratio(cytosine + guanine, tally.n_codons), ratio(adenine + guanine, tally.n_codons)
    weak, pyrimidine = 1 - strong, 1 - purine
    expected = np.stack([weak * pyrimidine, strong * pyrimidine, weak * purine, strong * purine], axis=1)
    products = np.zeros((3, tally.n_genes))
    _dot_products(tally.counts, tally.code.families.codons, expected, products)
    both, observed_squared, expected_squared = products
    return 1 - ratio(both, np.sqrt(observed_squared * expected_squared))


def scuo(tally: Tally) -> Floats:
    """Synonymous codon usage order (Wan et al. 2004): 0 for even use, 1 for one codon per amino acid."""
    disorder = np.zeros(tally.n_genes)
    for size, entropy in zip(tally.code.families.sizes.tolist(), tally.entropies, strict=True):
        if size > 1:
            disorder += entropy * (1 / np.log(size))
    return np.clip(1 - ratio(disorder, *tally.weighted(tally.code.is_synonymous)), 0.0, 1.0)


def rscu(counts: Counts | Ints, code: GeneticCode) -> Floats:
    """Relative synonymous codon usage, in the shape of `counts`; NaN for stops and absent families."""
    sizes = code.synonyms.sum(axis=1)
    return ratio((sizes * counts.T).T, code.synonyms @ counts)


@kernel
def _dot_products(counts: Counts, codons: Ints, bases: Floats3, products: Floats2) -> None:
    both, observed, expected = products[0], products[1], products[2]
    for codon in codons:
        one, two, three = CODON_BASES[codon, 0], CODON_BASES[codon, 1], CODON_BASES[codon, 2]
        for gene in range(counts.shape[1]):
            x = float(counts[codon, gene])
            e = bases[0, one, gene] * bases[1, two, gene] * bases[2, three, gene]
            both[gene] += x * e
            observed[gene] += x * x
            expected[gene] += e * e
