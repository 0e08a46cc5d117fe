"""One offline page, to which each analysis adds a section."""
