"""Finding protein domains, and treating them as the words of a language."""
