"""Which proteins are related, and where a protein lies in DNA."""
