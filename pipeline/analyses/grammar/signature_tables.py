"""What the search for signatures writes."""

from regnum.storage.results.schema import GENOME_ID, Column, Kind, Table

_SPLIT = Column("split", Kind.LABEL, "The classes that are set against each other")
_COMPONENT = Column("component", Kind.COUNT, "Of the split's model, from 1")
_FIRST = Column("first", Kind.LABEL, "The word nearer to the N terminus")
_SECOND = Column("second", Kind.LABEL, "The next")

SPLITS = Table(
    "grammar_splits",
    "A class of genomes in one split, and how well sparse PLS-DA tells it from the others.",
    (
        _SPLIT,
        Column("split_number", Kind.COUNT, "From 1: the nested splits from the root down, then the multiclass rounds"),
        Column("design", Kind.LABEL, "nested, or multiclass"),
        Column("class_name", Kind.LABEL, "A clade, or a value of --signature-by"),
        Column("n_genomes", Kind.COUNT, "In the class"),
        Column("auroc_held_out", Kind.FLOAT, "Against the rest, in genomes that had no part in tuning or fitting"),
        Column("auroc_training", Kind.FLOAT, "The same in the genomes that the model was fitted to, which flatters"),
        Column("is_separated", Kind.FLAG, "Whether the next multiclass round would leave it out; null of two classes"),
        Column("n_bigrams", Kind.COUNT, "That the split's model could choose from"),
        Column("n_components", Kind.COUNT, "Of that model"),
        Column("separating", Kind.COUNT, "Its component with the largest share of variance between classes"),
    ),
)
SIGNATURES = Table(
    "grammar_signatures",
    "A bigram that a split's model selected.",
    (
        _SPLIT,
        _COMPONENT,
        _FIRST,
        _SECOND,
        Column("first_name", Kind.LABEL, "The clan's or family's name, or else the word"),
        Column("second_name", Kind.LABEL, "Likewise"),
        Column("loading", Kind.FLOAT, "A component's loadings have length 1, and the largest is positive"),
        Column("class_name", Kind.LABEL, "The class in which the bigram's mean weight is highest"),
        Column("share_in_class", Kind.FLOAT, "Of that class's genomes, those that have the bigram"),
        Column("share_elsewhere", Kind.FLOAT, "The same for the split's other genomes"),
        Column("is_tied", Kind.FLAG, "More bigrams than were asked for tie as the best, and all are listed"),
    ),
)
SCORES = Table(
    "grammar_signature_scores",
    "A genome's place on a component. The second is given even if the model needs only one.",
    (
        _SPLIT,
        _COMPONENT,
        GENOME_ID,
        Column("class_name", Kind.LABEL, "The genome's class"),
        Column("score", Kind.FLOAT, "Its variate"),
    ),
)
ERRORS = Table(
    "grammar_signature_errors",
    "A size that was tried for a component, with the earlier components at their chosen sizes.",
    (
        _SPLIT,
        _COMPONENT,
        Column("n_kept", Kind.COUNT, "The most bigrams that it may select (keepX)"),
        Column("error", Kind.FLOAT, "The balanced error rate in cross-validation: the mean over classes and repeats"),
        Column("error_sd", Kind.FLOAT, "Its standard deviation over the repeats"),
        Column("is_chosen", Kind.FLAG, "Whether the model has this component, at this size"),
    ),
)
TERMS = Table(
    "grammar_signature_terms",
    "One of the ten commonest GO terms of a class's proteins that have a bigram of its signature. Where the two words "
    "are null, they are the proteins with any of its bigrams.",
    (
        _SPLIT,
        Column("class_name", Kind.LABEL, "The class"),
        _FIRST,
        _SECOND,
        Column("term", Kind.LABEL, "A Gene Ontology id"),
        Column("term_name", Kind.LABEL, "The term in words, if pfam2go has it"),
        Column("n_with_term", Kind.TOTAL, "Of those proteins"),
        Column("n_proteins", Kind.TOTAL, "All of those proteins, with terms or without"),
        Column("source", Kind.LABEL, "table, interproscan or pfam2go; several if the class's genomes differ"),
    ),
)
