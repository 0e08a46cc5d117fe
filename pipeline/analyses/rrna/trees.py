"""An alignment's trees: a task for each method, tasks for their bootstrap replicates, and one that joins the two."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from regnum.kernels.arrays import Mask
from regnum.kernels.phylo.fitting import Fit, Free, fit_model, fit_tree
from regnum.kernels.phylo.models import LONGEST
from regnum.kernels.phylo.splits import majority_consensus, robinson_foulds, with_supports
from regnum.kernels.phylo.subtrees import collapsed
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.analyses.rrna.alignments import ALIGNMENT, ALIGNMENTS, ROWS
from regnum.pipeline.analyses.rrna.fitting import written
from regnum.pipeline.analyses.rrna.methods import Setting, comparable_rows, joined
from regnum.pipeline.analyses.rrna.model_tables import RATES, SUMMARY
from regnum.pipeline.analyses.rrna.options import METHODS, MOST_ROWS_FOR_ML, Choices, shared_sites
from regnum.pipeline.analyses.rrna.pairs import DISTANCES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage, Text, random_stream
from regnum.pipeline.genomes.trees import ROOT, rooted_anyhow, tree_of_rows
from regnum.storage.errors import InputError
from regnum.storage.formats.newick import format_newick, parse_newick
from regnum.storage.formats.phylip import write_distances
from regnum.storage.formats.row_names import safe_name
from regnum.storage.results.log import in_unit
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import with_examples

PREFERRED = ("fixed", "ml", "nj", "dna_ml", "dna_nj", "otrna_nj")
_MOST_SEARCH_BYTES, _MOST_ROWS_AS_TEXT, _SECONDS_PER_TASK = 16e9, 2000, 3.0
_SHORTEST = 1e-6  # rows that differ cannot be joined by no branch at all

_METHOD = Column("method", Kind.LABEL, f"{', '.join(METHODS)}, or fixed for the tree of --tree")
_FOUND = (
    ALIGNMENT,
    _METHOD,
    Column("n_rows", Kind.COUNT, "Tips"),
    Column("n_sites", Kind.COUNT, "Coded sites, or columns for the DNA methods"),
    Column(
        "log_likelihood", Kind.FLOAT, "Not comparable between codings. Null for OTRNA, and for nj of over 1,000 rows"
    ),
    Column("alpha", Kind.FLOAT, "The gamma shape; null for none"),
    Column("tree_length", Kind.FLOAT, "The sum of its branches, in substitutions per site"),
)
FOUND = Table(
    "rrna_found_trees", "A tree before its supports and root.", (*_FOUND, Column("newick", Kind.TEXT, "Unrooted"))
)
REPLICATES = Table(
    "rrna_bootstrap",
    "The tree of a bootstrap replicate.",
    (ALIGNMENT, _METHOD, Column("replicate", Kind.COUNT, "From 1"), Column("newick", Kind.TEXT, "Unrooted")),
)
TREES = Table(
    "rrna_trees",
    "A tree. It is also the file trees/<alignment>.<method>.nwk.",
    (
        *_FOUND,
        Column("n_replicates", Kind.COUNT, "Of the bootstrap"),
        Column("mean_support", Kind.FLOAT, "Over its inner branches, in percent"),
        ROOT,
        Column("newick", Kind.TEXT, "With supports in percent"),
    ),
)
TREE_DISTANCES = Table(
    "rrna_tree_distances",
    "Two trees of one alignment, over the rows that both have.",
    (
        ALIGNMENT,
        _METHOD,
        Column("other", Kind.LABEL, "The other's method"),
        Column("robinson_foulds", Kind.COUNT, "Splits that only one of them has"),
        Column("most", Kind.COUNT, "What that would be if they shared none"),
    ),
)


def users_tree(newick: str, source: str, names: Collection[str], notes: list[str]) -> Tree:
    tree = tree_of_rows(parse_newick(newick), source, names, notes)
    if len(tree.tips) < 2:
        raise InputError(
            source, f"only its tip {tree.tip_labels[0]!r} matches. Name the tips after the rows or genomes."
        )
    return tree


def shortest_branch(n_sites: int) -> float:
    """Half a substitution. A branch no longer than that is no evidence for its split."""
    return 0.5 / n_sites


def _seconds(method: str, n_rows: int) -> float:
    return {"ml": 0.008, "fixed": 0.008, "dna_ml": 0.003}.get(method, 3e-7 * n_rows + 2e-4) * n_rows


@dataclass(frozen=True)
class FindTrees(PartStage):
    choices: Choices

    name: ClassVar = "rrna_find_trees"
    version: ClassVar = 1
    inputs: ClassVar = (ALIGNMENTS, ROWS, RATES, SUMMARY, DISTANCES)
    outputs: ClassVar = (FOUND, NOTES)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        n_rows = inputs.n_rows(ROWS.name)
        return [Part(method, seconds=_seconds(method, n_rows)) for method in self.choices.methods_for(n_rows)]

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows | Text]:
        method, choices, notes = part.label, self.choices, list[str]()
        try:
            setting = Setting.of(method, inputs, choices.gamma, choices.dna_model)
            if method == "fixed":
                fit = self._fixed(setting, notes)
            elif method.endswith("ml"):
                fit = self._searched(method, setting, notes)
            else:
                fit = yield from self._joined(method, setting, inputs, notes)
        except (ValueError, InputError) as error:
            yield note(TREES, f"{self.unit} has no {method} tree: {str(error).rstrip('.')}.")
            return
        yield from (note(TREES, f"{line}.") for line in notes)
        yield FOUND.rows(
            alignment=self.unit,
            method=method,
            n_rows=len(fit.tree.tips),
            n_sites=setting.alignment.rows.shape[1],
            log_likelihood=fit.log_likelihood,
            alpha=fit.model.shape,
            tree_length=fit.tree.total_length,
            newick=format_newick(fit.tree),
        )

    def _among(self, method: str, setting: Setting, is_kept: Mask, least: int, notes: list[str]) -> Setting:
        if is_kept.sum() < 2:
            raise ValueError(f"no two rows share {least} sites. --min-shared-sites lowers that")
        dropped = list(itertools.compress(setting.alignment.labels, ~is_kept))
        why = f"left out for sharing under {least} sites with others"
        notes += with_examples(f"The {method} tree of {self.unit}", "row", why, dropped)
        return setting.among(is_kept) if dropped else setting

    def _searched(self, method: str, setting: Setting, notes: list[str]) -> Fit:
        """The search would hang a row that says nothing anywhere, and take the support from the branches there."""
        is_known = setting.alignment.rows < setting.model.n_states
        least = shared_sites(self.choices.min_shared_sites, is_known.shape[1])
        setting = self._among(method, setting, is_known.sum(axis=1) >= least, least, notes)
        size = 13 * (setting.model.n_states + 1) * setting.alignment.patterns.symbols.size * len(setting.model.rates)
        if size > _MOST_SEARCH_BYTES:
            raise ValueError(f"the search would need {size / 1e9:.0f} GB. Take fewer rows, or --gamma-categories 2")
        return setting.search(fits_shape=self.choices.gamma == "estimate")

    def _fixed(self, setting: Setting, notes: list[str]) -> Fit:
        labels, free = setting.alignment.labels, Free.SHAPE if self.choices.gamma == "estimate" else Free.NOTHING
        tree = users_tree(self.choices.tree, f"The tree for {self.unit}", labels, notes)
        alignment = setting.among(np.isin(labels, tree.tip_labels)).alignment
        tree = replace(tree, supports=np.full(len(tree.parents), np.nan))
        if not self.choices.fix_lengths:
            return fit_tree(tree, alignment, setting.model, free)
        tree = replace(tree, lengths=np.maximum(tree.lengths, _SHORTEST))
        return fit_model(tree, alignment, setting.model, free) if free else Fit.of(tree, alignment, setting.model)

    def _joined(self, method: str, setting: Setting, inputs: Snapshot, notes: list[str]) -> Generator[Text, None, Fit]:
        labels, (n_rows, n_sites) = setting.alignment.labels, setting.alignment.rows.shape
        least = shared_sites(self.choices.min_shared_sites, n_sites)
        if method != "nj":
            distances = setting.distances(least)
        else:
            distances = np.asarray(inputs.array(in_unit(DISTANCES.name, self.unit))[:])
            if n_rows <= _MOST_ROWS_AS_TEXT:
                path = f"alignments/{self.unit}.distances.phy"
                yield written(path, lambda rows, file: write_distances(labels, rows, file), distances)
        if not (is_kept := comparable_rows(distances)).all():
            setting = self._among(method, setting, is_kept, least, notes)
            distances = distances[np.ix_(is_kept, is_kept)]
        if n_saturated := sum(np.count_nonzero(row >= LONGEST) for row in distances) // 2:
            notes.append(
                f"The {method} tree of {self.unit}: {n_saturated:,} distances are saturated, and set to {LONGEST:g}"
            )
        tree = joined(distances, setting.alignment.labels)
        if setting.otrna or n_rows > MOST_ROWS_FOR_ML:
            return Fit(tree, setting.model, np.nan)
        return Fit.of(
            replace(tree, lengths=np.maximum(tree.lengths, _SHORTEST)), setting.alignment, setting.model
        )._replace(tree=tree)


@dataclass(frozen=True)
class Bootstrap(PartStage):
    choices: Choices

    name: ClassVar = "rrna_bootstrap"
    version: ClassVar = 1
    inputs: ClassVar = (ALIGNMENTS, ROWS, RATES, SUMMARY, FOUND)
    outputs: ClassVar = (REPLICATES,)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        n_replicates, parts = self.choices.replicates_for(inputs.n_rows(ROWS.name)), []
        for found in inputs.read(FOUND.name, ["method", "n_rows"]).to_pylist():
            method, seconds = found["method"], _seconds(found["method"], found["n_rows"])
            size = max(int(_SECONDS_PER_TASK / seconds), 1)
            for start in range(0, n_replicates if found["n_rows"] >= 4 else 0, size):
                end = min(start + size, n_replicates)
                parts.append(Part(f"{method} {start:06}", index=(start, end), seconds=seconds * (end - start)))
        return parts

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        method = part.label.split()[0]
        (found,) = (row for row in inputs.read(FOUND.name).to_pylist() if row["method"] == method)
        setting = Setting.of(method, inputs, found["alpha"] or "none", self.choices.dna_model)
        setting = replace(setting, model=replace(setting.model, shape=found["alpha"]))
        setting = setting.among(np.isin(setting.alignment.labels, parse_newick(found["newick"]).tip_labels))
        for number in range(part.index[0] + 1, part.index[1] + 1):
            tree = setting.replicate(method, random_stream(self.choices.seed, self.name, str(number)))
            newick = format_newick(replace(tree, lengths=tree.lengths.round(6)))
            yield REPLICATES.rows(alignment=self.unit, method=method, replicate=number, newick=newick)


@dataclass(frozen=True)
class FinishTrees(AggregateStage):
    outgroup: Sequence[str]

    name: ClassVar = "rrna_trees"
    version: ClassVar = 1
    inputs: ClassVar = (FOUND,)
    outputs: ClassVar = (TREES, TREE_DISTANCES, NOTES)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (REPLICATES,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows | Text]:
        replicates, trees = defaultdict(list), dict[str, Tree]()
        for row in inputs.records(REPLICATES.name):
            replicates[row["method"]].append(parse_newick(row["newick"]))
        for found in sorted(inputs.read(FOUND.name).to_pylist(), key=lambda row: PREFERRED.index(row["method"])):
            method, tree = found["method"], parse_newick(found["newick"])
            # Identical rows fall in the same arbitrary order in every replicate, which would pass for full support.
            if own := [collapsed(each, 2 * _SHORTEST) for each in replicates[method]]:
                tree = _in_percent(with_supports(tree, own))
            supports = tree.supports[~np.isnan(tree.supports)]
            notes: list[str] = []
            tree, root = rooted_anyhow(tree, self.outgroup, f"The {method} tree of {self.unit}", notes)
            yield from (note(TREES, f"{line}.") for line in notes)
            tree = replace(tree, lengths=tree.lengths.round(10))
            yield TREES.rows(
                **found | {"newick": format_newick(tree)},
                n_replicates=len(own),
                mean_support=supports.mean() if len(supports) else None,
                root=root,
            )
            files = {f"{self.unit}.{method}": tree}
            if not trees:
                files[self.unit] = tree
                if any(safe_name(label) != label for label in tree.labels):
                    files[f"{self.unit}.coded"] = replace(tree, labels=tuple(map(safe_name, tree.labels)))
                if own:
                    files[f"{self.unit}.consensus"] = _in_percent(majority_consensus(own))
            yield from (Text(f"trees/{name}.nwk", format_newick(each).encode()) for name, each in files.items())
            trees[method] = tree
        yield TREE_DISTANCES.records([self._distance(*pair) for pair in itertools.combinations(trees.items(), 2)])

    def _distance(self, one: tuple[str, Tree], other: tuple[str, Tree]) -> dict[str, Any]:
        shared = set(one[1].tip_labels) & set(other[1].tip_labels)
        distance = robinson_foulds(one[1].pruned_to(shared), other[1].pruned_to(shared)) if shared else 0
        return {
            "alignment": self.unit,
            "method": one[0],
            "other": other[0],
            "robinson_foulds": distance,
            "most": 2 * max(len(shared) - 3, 0),
        }


def _in_percent(tree: Tree) -> Tree:
    return replace(tree, supports=np.round(100 * tree.supports))
