"""`codon`: the whole analysis, from files to a results folder."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from regnum.pipeline.analyses.codon.analysis import ANALYSIS
from regnum.pipeline.analyses.codon.extras import EXTRA_TABLES
from regnum.pipeline.engine.job import Resources
from regnum.pipeline.launch import launch
from regnum.pipeline.results import PathLike, Results
from regnum.storage.errors import RefusedError

if TYPE_CHECKING:
    from distributed import Client


def codon(
    inputs: PathLike | Iterable[PathLike] = (),
    output: PathLike | None = None,
    *,
    samples: PathLike | None = None,
    all_genes: bool | None = None,
    keep_first_codon: bool | None = None,
    genetic_code: int | Literal["auto"] | None = None,
    seed: int | None = None,
    gene_bootstrap: int | None = None,
    reference_genes: PathLike | None = None,
    trna: PathLike | None = None,
    codon_weights: PathLike | None = None,
    replace: bool = False,
    recompute: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> Results:
    """Count codons, score every gene and measure D, adding to the results in `output`.

    The arguments are the options of ``regnum codon``. One that is left at None is inherited from the stored
    results, or else takes its default. `client` is an existing ``distributed.Client``.

    Genomes that fail are listed in ``results.summary.failed`` and the ``failures`` table. If all fail,
    `RunError` is raised; a call that is turned down raises `RefusedError`.
    """
    if gene_bootstrap is not None and gene_bootstrap < 0:
        raise RefusedError("gene_bootstrap cannot be negative.")
    options = {
        "all_genes": all_genes,
        "keep_first_codon": keep_first_codon,
        "genetic_code": genetic_code,
        "seed": seed,
        "gene_bootstrap": gene_bootstrap,
    }
    paths = (reference_genes, trna, codon_weights)
    return launch(
        ANALYSIS,
        inputs,
        output,
        samples=samples,
        options=options,
        extras=dict(zip(EXTRA_TABLES, paths, strict=True)),
        replace=replace,
        recompute=recompute,
        resources=Resources(workers, scheduler, client),
        quiet=quiet,
    )
