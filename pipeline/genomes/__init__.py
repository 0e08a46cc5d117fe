"""From the files that a user points at to genomes whose genes are counted."""
