"""The benchmark of Liu et al. (2018): how well a metric tells known levels of codon bias apart."""
