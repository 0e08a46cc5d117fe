"""Protein-domain grammar (Yu et al. 2019)."""
