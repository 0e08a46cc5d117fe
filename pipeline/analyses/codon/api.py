"""`codon`: the whole analysis, from files to a results folder."""

from typing import Literal, Unpack

from regnum.pipeline.analyses.codon.analysis import ANALYSIS
from regnum.pipeline.analyses.codon.distance import ESTIMATORS
from regnum.pipeline.analyses.codon.extras import EXTRA_TABLES
from regnum.pipeline.analyses.codon.kingdom.amino_acids import CENTRES
from regnum.pipeline.inputs import Paths, refuse_other_than, refuse_unknown
from regnum.pipeline.launch import RunOptions, launch
from regnum.pipeline.results import PathLike, Results


def codon(
    inputs: Paths = (),
    output: PathLike | None = None,
    *,
    keep_first_codon: bool | None = None,
    gene_bootstrap: int | None = None,
    find_trna: bool | None = None,
    estimator: Literal["d_ml", "d_paper"] | None = None,
    atypical_centre: Literal["median", "mean"] | None = None,
    reference_genes: PathLike | None = None,
    trna: PathLike | None = None,
    codon_weights: PathLike | None = None,
    abundance: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Results:
    """Count codons, score every gene and measure D, adding to the results in `output`.

    Every option of ``regnum codon`` is a keyword here: ``samples``, ``all_genes``, ``workers`` and so on. One that
    is left out is inherited from the stored results, or else takes its default. ``client`` is an existing
    ``distributed.Client``, and ``report=False`` is ``--no-report``.

    Genomes that fail are listed in ``results.summary.failed`` and the ``failures`` table. If all fail,
    `RunError` is raised; a call that is turned down raises `RefusedError`.
    """
    refuse_unknown(options, RunOptions)
    refuse_other_than(ESTIMATORS, estimator=estimator)
    refuse_other_than(CENTRES, atypical_centre=atypical_centre)
    own = {
        "keep_first_codon": keep_first_codon,
        "gene_bootstrap": gene_bootstrap,
        "find_trna": find_trna,
        "estimator": estimator,
        "atypical_centre": atypical_centre,
    }
    extras = dict(zip(EXTRA_TABLES, (reference_genes, trna, codon_weights, abundance), strict=True))
    return launch(ANALYSIS, inputs, output, {**options, **own}, extras)
