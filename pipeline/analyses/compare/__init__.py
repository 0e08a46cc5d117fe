"""Any per-genome number against the user's traits, with and without a tree."""
