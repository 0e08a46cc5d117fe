"""The figures of the codon section, by subject."""
