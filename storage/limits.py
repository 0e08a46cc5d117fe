"""How much a file may hold. Each limit lies well above real use, and keeps a wrong file from exhausting memory."""

MAX_LOADED_BYTES = 1 << 30  # a file that is read whole, a record's feature table, and all of a genome's CDS
MAX_STREAMED_BYTES = 128 << 30  # DNA and annotation, which are read a block at a time
MAX_EXPANSION = 100  # real files shrink 3 to 30-fold
TEXT_EXPANSION_FROM, DNA_EXPANSION_FROM = 64 << 20, 8 << 30  # the sizes from which that is checked
MAX_LINE_BYTES = 16 << 20  # of any line but a line of sequence
MAX_GENES = 2_000_000
MAX_SEQUENCES = 5_000_000
MAX_RECORDS = 1_000_000  # of a GenBank or EMBL file
MAX_FEATURES = 10_000_000  # rows of a GFF3 or GTF file, exons aside
MAX_ANCESTORS = 20  # levels of Parent
MAX_TABLE_BYTES = 256 << 20
MAX_PANGENOME_BYTES, MAX_PANGENOME_CELLS = 2 << 30, 500_000_000  # a table of families by genomes
