"""`compare`: stored per-genome numbers against traits."""

import os
from collections.abc import Iterable
from typing import Unpack

from regnum.pipeline.analyses.compare.traits import read_traits
from regnum.pipeline.analyses.compare.variables import VariableError, Variables, per_genome_tables
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.genomes.groups import GROUPING_DEFAULTS, Samples, refuse_unknown_grouping
from regnum.pipeline.launch import given_tree, launch_amendment
from regnum.pipeline.options import KinshipOptions, WorkOptions, as_names, check_keywords, checked, progress_of
from regnum.pipeline.results import Results, open_results
from regnum.storage.errors import RefusedError
from regnum.storage.paths import PathLike
from regnum.storage.results.schema import Rows
from regnum.storage.results.snapshot import Snapshot

Names = str | Iterable[str]


class CompareOptions(KinshipOptions, WorkOptions, total=False):
    pass


def compare(
    results: PathLike | Results,
    *,
    traits: PathLike | None = None,
    column: Names = (),
    trait: Names = (),
    covariate: Names = (),
    **options: Unpack[CompareOptions],
) -> Results:
    """Set each `column` against each `trait`: group tests for labels, regression for numbers, and PGLS on a `tree`.

    The answers replace the tables ``compare_groups``, ``compare_regression`` and ``compare_pgls``, and later runs keep
    them up to date. `traits` is a table to use beside the sample sheet; it and the tree are stored.
    """
    check_keywords(options, CompareOptions)
    stored = results if isinstance(results, Results) else open_results(results)
    columns, wanted, covariates = map(as_names, (column, trait, covariate))
    settings = checked(options, GROUPING_DEFAULTS)

    def check(snapshot: Snapshot) -> list[Rows]:
        if not snapshot.has("samples"):
            raise RefusedError(f"{stored.path} holds no genomes to compare. Run an analysis into it first.")
        samples, supplied = Samples(snapshot), []
        refuse_unknown_grouping(settings.get("group_by", ""), samples.columns)
        if traits is not None:
            rows, notes = read_traits(os.fspath(traits), samples)
            supplied.append(rows)
            progress_of(options).say(*notes)
        variables = Variables(
            snapshot, samples, per_genome_tables(snapshot.state), supplied[0].values if supplied else None
        )
        try:
            for name in (*columns, *covariates):
                variables.numbers(name)
            for name in wanted or variables.usual_traits:
                variables.traits(name)
        except VariableError as error:
            raise RefusedError(f"{error}.") from None
        return supplied + given_tree(options, samples.ids, snapshot)

    supplied = stored.reading(check)
    settings |= {"compare_columns": columns, "compare_traits": wanted, "compare_covariates": covariates}
    return launch_amendment(Amendment("compare", settings, supplied), stored.folder, options)
