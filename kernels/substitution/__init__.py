"""Empirical substitution models for rRNA (Smith, Lui & Tillier 2004)."""
