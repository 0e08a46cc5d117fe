"""The domain-grammar section of the report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regnum.pipeline.analyses.grammar import figures, signature_figures
from regnum.pipeline.analyses.grammar.analysis import ANALYSIS
from regnum.pipeline.analyses.grammar.entropies import CUTOFFS, MOST_EVALUE
from regnum.pipeline.analyses.grammar.signature_tables import SIGNATURES
from regnum.pipeline.analyses.grammar.tables import WORDS
from regnum.pipeline.report.blocks import Block, Listing, Note, Section
from regnum.pipeline.report.citations import NEIGHBOUR_JOINING, PYHMMER
from regnum.pipeline.report.source import Source
from regnum.storage.wording import counted

_FEWEST_MODELS_OF_PFAM = 10_000  # since release 23, of 2008
_LEAST_SHARE_OF_PFAM = 0.75  # of the clan table, which may be of a later release
_FEW_DOMAINS = 1000
_LIKE_SIZE, _LIKE_GAIN = 1.1, 0.05  # a ratio, and bits
_METHODS = (
    "A protein is read as a sentence of Pfam domains, each named by its clan if it has one, between marks for its "
    "two ends (Yu et al. 2019). The gain is the entropy of single words less that of a word given the one before. "
    "Domains pass Pfam's gathering cut-offs, and of two that overlap the one with the better score is kept, by "
    "default. The paper's equations and code were not available to us: the formulas, the cut-offs and the overlap "
    "rule are our reconstruction, which gives its 1.2 bits for E. coli.",
    "The distance between two genomes is the cross-entropy of one's bigrams under the other's Good-Turing model, "
    "relative to its own and averaged over both directions; its exact form is our reconstruction. Signatures are by "
    "sparse PLS discriminant analysis, tuned by repeated cross-validation. Tests between groups take related genomes "
    "as independent, so their p-values are too small.",
)
_CITATIONS = (
    "Yu L, Tanwar DK, Penha EDS, Wolf YI, Koonin EV, Basu MK (2019). Grammar of protein domain architectures. "
    "Proc Natl Acad Sci USA 116: 3636.",
    "Gale WA, Sampson G (1995). J Quant Linguist 2: 217. [Simple Good-Turing]",
    "Lê Cao KA, Boitard S, Besse P (2011). BMC Bioinformatics 12: 253. [sPLS-DA]",
    NEIGHBOUR_JOINING,
    PYHMMER,
)


def section(source: Source) -> Section:
    genomes = source.frame(
        """SELECT genome_id, source, e.n_proteins AS proteins, n_domains AS domains, h_unigram, h_bigram,
            gain, gain_combination AS combination, gain_architecture AS architecture
        FROM grammar_entropy e JOIN grammar_inputs USING (genome_id) ORDER BY gain NULLS FIRST, genome_id"""
    )
    if genomes.empty:
        return Section("Domain grammar", ["No genome's domains have been counted yet."], [])
    gains, obstacles = genomes["gain"].dropna(), list(_against_the_published(source))
    findings = [f"No domain was found in {counted(len(genomes) - len(gains), 'genome')}."] * (len(gains) < len(genomes))
    if len(gains):
        spread = f" in the median of {len(gains):,} genomes, from {gains.min():.2f} to {gains.max():.2f}" * (
            len(gains) > 1
        )
        verdict = "" if obstacles else " The paper found about 1.2 in most clades."
        findings.insert(0, f"Knowing a domain tells {gains.median():.2f} bits about the next{spread}.{verdict}")
    limits = [f"{text}, so the published values, such as a gain of 1.2 bits, do not apply." for text in obstacles]
    limits += _limits(source, genomes.dropna(subset="gain"))
    blocks: list[Block] = [*map(Note, _cautions(source))]
    caption = "In bits, the lowest gain first. Combination and architecture are the two parts of the gain."
    blocks.append(Listing("grammar_genomes", "Entropies", caption, genomes, 15))
    blocks += figures.blocks(source, is_comparable=not obstacles)
    blocks += signature_figures.blocks(source, findings)
    return Section("Domain grammar", findings, blocks, _METHODS, _CITATIONS, limits)


def _limits(source: Source, genomes: pd.DataFrame) -> Iterator[str]:
    if genomes.empty:
        return
    domains = genomes["domains"]
    if domains.median() < _FEW_DOMAINS:
        yield (
            f"With {domains.median():,.0f} domains in the median genome, most bigrams are seen too seldom for a firm "
            "entropy; compare it only between genomes of like size."
        )
    if len(genomes) > 1 and domains.max() < _LIKE_SIZE * domains.min() and np.ptp(genomes["gain"]) < _LIKE_GAIN:
        yield (
            f"The genomes are too alike, with {domains.min():,} to {domains.max():,} domains, for a trend with size, "
            "and a few missed or broken genes can move one in the grammar tree."
        )
    if not source.has(SIGNATURES.name):
        fewest = {**ANALYSIS.defaults, **source.settings}["signature_proteins"]
        yield f"There are no signatures, which need two taxa, each with several genomes of over {fewest:,} proteins."


def _against_the_published(source: Source) -> Iterator[str]:
    if source.settings.get("words") == "family":
        yield "The words are families, not clans"
    if source.settings.get("overlaps") == "none":
        yield "Overlapping hits were all kept"
    n_models, n_families = (len(source.frame(f"SELECT family FROM {table.name}")) for table in (CUTOFFS, WORDS))
    is_searched = len(source.frame("FROM grammar_inputs WHERE source = 'search' LIMIT 1"))
    if is_searched and 0 < n_models < max(_FEWEST_MODELS_OF_PFAM, _LEAST_SHARE_OF_PFAM * n_families):
        yield f"--pfam has {counted(n_models, 'HMM')}, which is only part of Pfam"


def _cautions(source: Source) -> Iterator[str]:
    inputs = source.frame("SELECT source, pfam_release, is_thresholded FROM grammar_inputs")
    releases = sorted(inputs["pfam_release"].dropna().unique())
    if len(releases) > 1 or inputs["source"].nunique() > 1:
        which = f"Pfam releases {', '.join(releases)}" if len(releases) > 1 else "several programs"
        yield (
            f"The domains come from {which}. Genomes that were annotated differently look more different than they "
            "are; for a study, search all with one library."
        )
    if (inputs["source"] != "search").any():
        yield "An annotation does not say which HMMs were tried. The published values hold only if all of Pfam was."
    if len(waiting := source.frame("SELECT genome_id FROM grammar_entropy WHERE status = 'not searched' ORDER BY 1")):
        yield f"{counted(len(waiting), 'genome')}, such as {waiting.iat[0, 0]!s}, had no hits given. Give --pfam."
    if n_loose := int((~inputs["is_thresholded"]).sum()):
        rule = "the domain cut-offs of --pfam" if source.has("grammar_cutoffs") else f"an i-E-value of {MOST_EVALUE:g}"
        yield f"The hits of {counted(n_loose, 'genome')} were not made with --cut_ga, and were filtered by {rule}."
