"""What can be asked for, and the defaults. The command line reads this, so it imports nothing."""

NCBI_URL = "https://ftp.ncbi.nlm.nih.gov"
PFAM_URL = "https://ftp.ebi.ac.uk/pub/databases/Pfam"

CONNECTIONS = 4
MAX_CONNECTIONS = 30
REQUESTS_PER_SECOND = 3.0
RETRIES = 5
MAX_GENOMES = 1_000_000

SOURCES = {"refseq": "GCF", "genbank": "GCA"}
GROUPS = (
    "archaea",
    "bacteria",
    "fungi",
    "invertebrate",
    "metagenomes",
    "plant",
    "protozoa",
    "vertebrate_mammalian",
    "vertebrate_other",
    "viral",
)
# The best comes first.
LEVELS = {"complete": "Complete Genome", "chromosome": "Chromosome", "scaffold": "Scaffold", "contig": "Contig"}

ASSEMBLY = "_genomic.fna.gz"
# Annotation is put in place before DNA: after a kill, DNA alone would pass for a genome that has no annotation.
FILES = {"gff": ("_genomic.gff.gz", ASSEMBLY), "cds": ("_cds_from_genomic.fna.gz",), "genbank": ("_genomic.gbff.gz",)}
