"""Find what a nucleotide profile describes without comparing every base with every column."""
