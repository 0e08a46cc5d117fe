"""One proteome under four models of codon choice, to set D beside F_opt (Deng et al. 2020).

The paper gives no parameters for the model in which expression decides; these are our reconstruction.
"""

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Mask, ratio
from regnum.kernels.codon.genetic_code import GeneticCode

MODELS = ("even", "beanbag", "expression", "real")


def simulate_models(
    counts: Counts, code: GeneticCode, abundance: Floats, random: np.random.Generator
) -> tuple[dict[str, Counts], Mask]:
    """Counts of shape (64, n_genes) by model, and the optimal codons. `abundance` is NaN where it is unknown.

    Each family's optimal codon is the one whose share gains most from the scarcer half of the proteins to the top 1%.
    """
    median, high, top = np.nanquantile(abundance, [0.5, 0.95, 0.99])
    low_shares, high_shares = (_shares(counts[:, genes], code) for genes in (abundance <= median, abundance >= top))
    weight = np.nan_to_num(abundance / (abundance + high))
    shares = {
        "even": _shares(counts[:, :0], code)[:, None],
        "beanbag": _shares(counts, code)[:, None],
        "expression": np.outer(low_shares, 1 - weight) + np.outer(high_shares, weight),
    }
    gain = np.where(code.synonyms, high_shares - low_shares, -np.inf)
    optimal = code.is_synonymous & (gain.argmax(axis=1) == np.arange(64))
    return {name: _redrawn(counts, code, each, random) for name, each in shares.items()} | {"real": counts}, optimal


def _shares(counts: Counts, code: GeneticCode) -> Floats:
    """Of each codon in its family; even where the family does not occur."""
    totals = counts.sum(axis=1)
    totals = np.where(code.synonyms @ totals > 0, totals, 1)
    return ratio(totals, code.synonyms @ totals)


def _redrawn(counts: Counts, code: GeneticCode, shares: Floats2, random: np.random.Generator) -> Counts:
    redrawn = np.zeros_like(counts)
    for family in code.families.members:
        redrawn[family] = random.multinomial(counts[family].sum(axis=0), shares[family].T).T
    return redrawn
