"""The analyses of Deng et al. (2020) that need many genomes."""
