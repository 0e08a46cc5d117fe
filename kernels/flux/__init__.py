"""Gain, truncation and loss of gene families along a tree (Hao & Golding 2010)."""
