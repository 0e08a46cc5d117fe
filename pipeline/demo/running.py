"""Simulate the study, store its truth, and run every analysis on it."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from regnum.pipeline import registry
from regnum.pipeline.demo.design import FULL, Design
from regnum.pipeline.demo.recovery import Line, Recovery
from regnum.pipeline.demo.study import Study, claim_folder, simulate_study
from regnum.pipeline.demo.truth import truth_of
from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.compiling import compiling
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.everything import run
from regnum.pipeline.launch import launch_amendment
from regnum.pipeline.options import progress_of, results_folder
from regnum.pipeline.report.source import Source
from regnum.pipeline.results import Results
from regnum.storage.paths import PathLike, local
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.sql import connect

# The genomes have no tRNA genes to find. Another version of regnum may simulate other files, or have other defaults.
_OPTIONS: dict[str, Any] = {"by": "genus", "group_by": "genus", "find_trna": False, "replace": True, "recompute": True}


def run_demo(folder: PathLike, design: Design = FULL, *, seed: int = 0, **options: Any) -> Results:
    """The results go into `folder`, beside the simulated files. `options` are those of `run`, such as `workers`."""
    folder = Path(local(folder))
    started, progress, output = time.monotonic(), progress_of(options), folder / "results"
    claim_folder(folder, design, seed)  # so that a refusal comes before anything else is said or started
    progress.say(f"Simulating {design.n_genomes} genomes from known parameters. They come from no organism.")
    for name in registry.NAMES:
        registry.api_of(name)  # only kernels that have been imported are compiled
    with interrupts.deferred(), compiling(progress):
        study = simulate_study(folder, design, seed=seed)
    store_truth(study, output)
    files: dict[str, Any] = {"samples": study.samples, "pfam": study.pfam, "clans": study.clans}
    results = run((), output, **files | _OPTIONS | options)
    results.summary = results.summary and replace(results.summary, seconds=time.monotonic() - started)
    return results


def store_truth(study: Study, output: PathLike) -> None:
    """The report of results that hold the truth opens with the comparison."""
    truth = Amendment("demo", supplied=truth_of(study))
    launch_amendment(truth, results_folder(output), {"report": False}, only=())


def comparison(results: Results) -> list[Line]:
    """The recovered values beside the true ones, as the report opens with them."""

    def read(snapshot: Snapshot) -> list[Line]:
        with connect(snapshot) as connection:
            return Recovery(Source(snapshot, connection)).lines

    return results.reading(read)
