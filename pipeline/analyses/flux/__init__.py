"""Gene flux with truncated genes (Hao & Golding 2010)."""
