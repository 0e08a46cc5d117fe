"""What is known of each genome's domains. The stages across genomes read these."""

from regnum.storage.results.schema import GENOME_ID, Column, Kind, Table

START, END = "<N>", "<C>"  # the words at a protein's two ends; no domain can have such a name

PROTEIN_ID = Column("protein_id", Kind.TEXT, "The protein")
FAMILY = Column("family", Kind.LABEL, "The Pfam accession without its version, or else the model's name")
MATCH = (
    Column("start", Kind.COUNT, "The first residue of the alignment, from 1"),
    Column("end", Kind.COUNT, "The last"),
    Column("score", Kind.SCORE, "Of the domain, in bits"),
    Column("evalue", Kind.FLOAT, "Of the domain, as the annotation gives it"),
)
DOMAINS = Table(
    "grammar_domains",
    "A domain that is left once overlaps are resolved. A protein's rows are together, from N to C.",
    (
        GENOME_ID,
        PROTEIN_ID,
        Column("position", Kind.COUNT, "Among its protein's domains, from 1"),
        FAMILY,
        Column("word", Kind.LABEL, "The family's clan if it has one, else the family"),
        *MATCH,
    ),
)
BIGRAMS = Table(
    "grammar_bigrams",
    f"Two words that follow each other in a genome's proteins. {START} begins a protein and {END} ends it.",
    (
        GENOME_ID,
        Column("first", Kind.LABEL, "The word nearer to the N terminus"),
        Column("second", Kind.LABEL, "The next"),
        Column("count", Kind.COUNT, "How often"),
        Column("probability", Kind.FLOAT, "Of the second word after the first"),
        Column("smoothed", Kind.FLOAT, "Of the pair among all pairs, by Simple Good-Turing; these sum to 1 - p0"),
    ),
)
ENTROPY = Table(
    "grammar_entropy",
    "A genome's entropies, in bits. They are null if it has no domain.",
    (
        GENOME_ID,
        Column("status", Kind.LABEL, "ok; no domains; or not searched, for lack of --pfam"),
        Column("n_proteins", Kind.TOTAL, "With or without domains; null unless the proteins or the sheet give it"),
        Column("n_residues", Kind.TOTAL, "Of those proteins"),
        Column("n_architectures", Kind.COUNT, "Proteins with a domain"),
        Column("n_domains", Kind.COUNT, "After overlaps are resolved"),
        Column("n_word_types", Kind.COUNT, "Distinct words, without the two ends"),
        Column("n_bigram_types", Kind.COUNT, "Distinct bigrams, with those at the ends"),
        Column("multidomain_share", Kind.FLOAT, "Of the proteins with a domain, those with several"),
        Column("unseen_share", Kind.FLOAT, "Of the bigrams that its words could make, those that it lacks"),
        Column("h_unigram", Kind.FLOAT, "Of the words, the two ends included"),
        Column("h_bigram", Kind.FLOAT, "Of a word given the one before"),
        Column("gain", Kind.FLOAT, "h_unigram - h_bigram: the paper's relative entropy"),
        Column("h_shuffled", Kind.FLOAT, "The mean h_bigram with the domains shuffled over their places"),
        Column("h_shuffled_se", Kind.FLOAT, "Its standard error"),
        Column("gain_architecture", Kind.FLOAT, "h_unigram - h_shuffled: what the proteins' lengths explain"),
        Column("gain_combination", Kind.FLOAT, "h_shuffled - h_bigram: what the choice of neighbours explains"),
        Column("h_unigram_no_markers", Kind.FLOAT, "Of the domains alone"),
        Column("h_bigram_no_markers", Kind.FLOAT, "Of the pairs within proteins alone"),
        Column("gain_no_markers", Kind.FLOAT, "Their difference"),
        Column("p0", Kind.FLOAT, "The Good-Turing chance of an unseen bigram"),
        Column("good_turing_slope", Kind.FLOAT, "Of log frequency of counts on log count; about -2"),
        Column("is_smoothed", Kind.FLAG, "False if the counts were too few for Good-Turing, and are used as they are"),
        Column("word_slope", Kind.FLOAT, "Of log count on log rank, for words"),
        Column("bigram_slope", Kind.FLOAT, "The same for bigrams within proteins"),
    ),
    key=("genome_id",),
)
WORDS = Table(
    "grammar_families",
    "A family of the clan table.",
    (
        FAMILY,
        Column("family_name", Kind.TEXT, "Its short name"),
        Column("description", Kind.TEXT, "Its long one"),
        Column("clan", Kind.LABEL, "Null if it has none"),
        Column("clan_name", Kind.LABEL, "The clan's short name"),
    ),
)
_TERM = Column("term", Kind.LABEL, "A Gene Ontology id, such as GO:0005524")
PROTEIN_TERMS = Table(
    "grammar_protein_terms",
    "A GO term of a protein.",
    (GENOME_ID, PROTEIN_ID, _TERM, Column("source", Kind.LABEL, "table if from --go-terms, else interproscan")),
)
FAMILY_TERMS = Table(
    "grammar_family_terms", "A row of pfam2go.", (FAMILY, _TERM, Column("term_name", Kind.LABEL, "The term in words"))
)
