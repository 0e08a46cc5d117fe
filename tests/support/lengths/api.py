"""Its Python entry point, and its share of `run`."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from regnum.pipeline.analyses.lengths.analysis import ANALYSIS
from regnum.pipeline.launch import Launch
from regnum.pipeline.options import Paths, RunOptions, check_keywords
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Share, without_genes
from regnum.storage.paths import PathLike
from regnum.storage.results.snapshot import Snapshot


class OptionsInRun(TypedDict, total=False):
    min_codons: int | None


class LengthsOptions(RunOptions, OptionsInRun, total=False):
    pass


def lengths(inputs: Paths = (), output: PathLike | None = None, **options: Unpack[LengthsOptions]) -> Results:
    check_keywords(options, LengthsOptions)
    launch = Launch(output, options)
    return launch.run_alone(share_of_run(options, launch.stored), inputs)


def share_of_run(options: Mapping[str, Any], _: Snapshot) -> Share:
    return Share(ANALYSIS, options, unfit=without_genes)
