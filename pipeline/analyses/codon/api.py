"""`codon`: the whole analysis, from files to a results folder."""

from typing import Unpack

from regnum.pipeline.analyses.codon.analysis import ANALYSIS
from regnum.pipeline.analyses.codon.extras import EXTRA_TABLES
from regnum.pipeline.inputs import PathLike, Paths, refuse_unknown
from regnum.pipeline.launch import RunOptions, launch
from regnum.pipeline.results import Results


def codon(
    inputs: Paths = (),
    output: PathLike | None = None,
    *,
    keep_first_codon: bool | None = None,
    gene_bootstrap: int | None = None,
    reference_genes: PathLike | None = None,
    trna: PathLike | None = None,
    codon_weights: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Results:
    """Count codons, score every gene and measure D, adding to the results in `output`.

    Every option of ``regnum codon`` is a keyword here: ``samples``, ``all_genes``, ``workers`` and so on. One that
    is left out is inherited from the stored results, or else takes its default. ``client`` is an existing
    ``distributed.Client``.

    Genomes that fail are listed in ``results.summary.failed`` and the ``failures`` table. If all fail,
    `RunError` is raised; a call that is turned down raises `RefusedError`.
    """
    refuse_unknown(options, RunOptions)
    own = {"keep_first_codon": keep_first_codon, "gene_bootstrap": gene_bootstrap}
    extras = dict(zip(EXTRA_TABLES, (reference_genes, trna, codon_weights), strict=True))
    return launch(ANALYSIS, inputs, output, {**options, **own}, extras)
