"""Genomes, taxonomy and Pfam from their publishers. Nothing else in regnum makes a web request."""
