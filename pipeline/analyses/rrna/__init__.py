"""Substitution models and trees from ribosomal RNA."""
