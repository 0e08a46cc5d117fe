"""Codon counts, the codon-bias metrics and the distance D."""
