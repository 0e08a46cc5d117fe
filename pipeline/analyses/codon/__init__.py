"""Codon usage: counts, per-gene bias metrics (Liu et al. 2018) and the distance D (Deng et al. 2020)."""
