"""`codon`: the whole analysis, from files to a results folder."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from regnum.pipeline.analyses.codon.analysis import ANALYSIS
from regnum.pipeline.analyses.codon.choices import Centre, Estimator
from regnum.pipeline.analyses.codon.extras import EXTRA_TABLES
from regnum.pipeline.launch import Launch
from regnum.pipeline.options import Paths, RunOptions, check_keywords
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Share, without_genes
from regnum.storage.memory import remembering
from regnum.storage.paths import PathLike
from regnum.storage.results.snapshot import Snapshot


class OptionsInRun(TypedDict, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    keep_first_codon: bool | None
    gene_bootstrap: int | None
    find_trna: bool | None
    estimator: Estimator | None
    atypical_centre: Centre | None
    reference_genes: PathLike | None
    trna: PathLike | None
    codon_weights: PathLike | None
    abundance: PathLike | None


class CodonOptions(RunOptions, OptionsInRun, total=False):
    pass


@remembering()
def codon(inputs: Paths = (), output: PathLike | None = None, **options: Unpack[CodonOptions]) -> Results:
    """Count codons, score every gene and measure D, adding to the results in `output`.

    Every option of ``regnum codon`` is a keyword here: ``samples``, ``all_genes``, ``workers`` and so on. One that
    is left out is inherited from the stored results, or else takes its default. ``client`` is an existing
    ``distributed.Client``, and ``report=False`` is ``--no-report``.

    Genomes that fail are listed in ``results.summary.failed`` and the ``failures`` table. If all fail,
    `RunError` is raised; a call that is turned down raises `RefusedError`.
    """
    check_keywords(options, CodonOptions)
    launch = Launch(output, options)
    return launch.run_alone(share_of_run(options, launch.stored), inputs)


def share_of_run(options: Mapping[str, Any], _: Snapshot) -> Share:
    return Share(ANALYSIS, options, {table: options.get(table.name) for table in EXTRA_TABLES}, unfit=without_genes)
