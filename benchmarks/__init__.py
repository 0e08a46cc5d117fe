"""regnum beside its peers, as whole commands on the same input. Run with ``make bench``."""
