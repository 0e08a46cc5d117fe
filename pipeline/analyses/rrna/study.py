"""The simulation study of Smith et al. (2004): how often each method finds each split of a known tree."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Unpack

import numpy as np

from regnum.kernels.substitution.study import default_tree, run_replicate, true_splits
from regnum.pipeline.analyses.rrna.default_models import named_model
from regnum.pipeline.analyses.rrna.options import settle
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage, random_stream
from regnum.pipeline.launch import launch_amendment
from regnum.pipeline.options import WorkOptions, check_keywords, checked, results_folder
from regnum.pipeline.results import Results
from regnum.storage.errors import RefusedError
from regnum.storage.formats.newick import format_newick, parse_newick
from regnum.storage.paths import PathLike
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

_REPLICATES_PER_PART, _MOST_TIPS, _MOST_SITES = 10, 500, 20_000

_METHOD = Column("method", Kind.LABEL, "rrna_nj, rrna_ml, otrna_nj, dna_nj or dna_ml")
_SPLIT = Column("split", Kind.COUNT, "An inner branch of the true tree, from 1, as the report numbers them")
FINDS = Table(
    "rrna_study_replicates",
    "A split of the true tree, in one method's tree of one simulated alignment.",
    (_METHOD, Column("replicate", Kind.COUNT, "From 1"), _SPLIT, Column("found", Kind.COUNT, "1 or 0")),
)
RECOVERY = Table(
    "rrna_split_recovery",
    "How often a method found a split of the true tree.",
    (
        _METHOD,
        _SPLIT,
        Column("length", Kind.FLOAT, "Of its branch"),
        Column("tips", Kind.TEXT, "Those on one side of it"),
        Column("count", Kind.COUNT, "Replicates in which it was found"),
        Column("n_replicates", Kind.COUNT, "All replicates"),
    ),
)


@dataclass(frozen=True)
class Replicates(PartStage):
    tree: str
    model: str | Mapping[str, Any]
    gamma: float | None
    sites: int
    replicates: int
    seed: int

    name: ClassVar = "rrna_study"
    version: ClassVar = 1
    inputs: ClassVar = ()
    outputs: ClassVar = (FINDS,)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        seconds = 5e-6 * _REPLICATES_PER_PART * self.sites * self.tree.count(",") * (2.5 if self.gamma else 1)
        return [
            Part(f"{at:06}", index=(at,), seconds=seconds) for at in range(0, self.replicates, _REPLICATES_PER_PART)
        ]

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        tree, model, (start,) = parse_newick(self.tree), replace(named_model(self.model), shape=self.gamma), part.index
        for number in range(start + 1, min(start + _REPLICATES_PER_PART, self.replicates) + 1):
            for method, found in run_replicate(tree, model, self.sites, random_stream(self.seed, str(number))).items():
                yield FINDS.rows(method=method, replicate=number, split=np.arange(len(found)) + 1, found=found)


@dataclass(frozen=True)
class CountFinds(AggregateStage):
    tree: str

    name: ClassVar = "rrna_split_recovery"
    version: ClassVar = 1
    inputs: ClassVar = (FINDS,)
    outputs: ClassVar = (RECOVERY,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        (tree, nodes), rows = true_splits(parse_newick(self.tree)), inputs.read(FINDS.name).to_pydict()
        axes = {axis: list(dict.fromkeys(rows[axis])) for axis in ("method", "split", "replicate")}
        below = tree.sum_below([1 << bit for bit in range(len(tree.tips))])
        tips = [
            " ".join(name for bit, name in enumerate(tree.tip_labels) if below[node] >> bit & 1)
            for node in nodes.tolist()
        ]
        for method, found in zip(axes["method"], inputs.grid(FINDS.name, ["found"], "int32", **axes)[0], strict=True):
            yield RECOVERY.rows(
                method=method,
                split=axes["split"],
                length=tree.lengths[nodes],
                tips=tips,
                count=found.sum(axis=1),
                n_replicates=found.shape[1],
            )


def rrna_study(
    output: PathLike,
    *,
    tree: PathLike | None = None,
    model: PathLike = "SSU_bacteria",
    gamma: float | Literal["none"] = "none",
    sites: int = 1071,
    replicates: int = 100,
    seed: int = 0,
    **options: Unpack[WorkOptions],
) -> Results:
    """Evolve rRNA along `tree` under `model`, and count in ``rrna_split_recovery`` the splits that each method finds.

    A study replaces the one that `output` holds.
    """
    check_keywords(options, WorkOptions)
    if os.fspath(model) in ("auto", "fit") or str(gamma) == "estimate":
        raise RefusedError("a simulation needs its model: a PAML file or a default's name, and a gamma shape or none.")
    given = settle({"tree": tree, "fix_lengths": tree is not None, "model": model, "gamma": gamma}, {})
    true_tree = parse_newick(given["tree"]) if tree else default_tree()
    sizes = checked(sizes := {"sites": sites, "replicates": replicates, "seed": seed}, dict.fromkeys(sizes, 0))
    if not (50 <= sizes["sites"] <= _MOST_SITES and sizes["replicates"]):
        raise RefusedError(f"give 50 to {_MOST_SITES:,} sites, and at least one replicate.")
    if len(true_tree.tips) > _MOST_TIPS or not len(true_splits(true_tree)[1]) or (true_tree.lengths < 0).any():
        raise RefusedError(f"the tree needs an inner branch, at most {_MOST_TIPS} tips, and no negative length.")
    study = {
        "tree": format_newick(true_tree),
        "model": given["model"],
        "gamma": None if given["gamma"] == "none" else given["gamma"],
        **sizes,
    }
    stages = (Replicates(**study), CountFinds(study["tree"]))
    return launch_amendment(
        Amendment("rrna-study", {"rrna_study": study}), results_folder(output), options, only=stages
    )
