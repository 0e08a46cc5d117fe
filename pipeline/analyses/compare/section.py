"""The section of the report on traits."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from regnum.kernels.stats.quantiles import FIVE_NUMBERS
from regnum.pipeline.analyses.compare.cautions import on_few_observations
from regnum.pipeline.analyses.compare.questions import stage_for
from regnum.pipeline.analyses.compare.tables import ALL_TESTS, GROUP_TESTS, N_RESAMPLES, PGLS, REGRESSIONS
from regnum.pipeline.analyses.compare.variables import Labels, Numbers, Variables
from regnum.pipeline.genomes.groups import ALL
from regnum.pipeline.report import drawing
from regnum.pipeline.report.blocks import Block, Figure, Heading, Listing, Note, Section
from regnum.pipeline.report.citations import DENG, LIU
from regnum.pipeline.report.drawing import BLUE, GREY, INK, RED, ROW, label, panels
from regnum.pipeline.report.source import Source
from regnum.pipeline.report.wording import in_words
from regnum.storage.wording import counted

_MOST_TRAITS, _MOST_LABELS, _MOST_RESPONSES = 6, 30, 20
_FEWEST_OFF_THE_MODE = 5
_LEGEND = "drawn as"  # no column of the user's has a blank in its name
_R2 = "R\N{SUPERSCRIPT TWO}"
_NO_TRAITS = (
    "No trait was given. Add columns to the sample sheet, such as lifestyle (labels, several as a;b) or doubling_hours "
    "(numbers), or run regnum compare with --traits TABLE."
)
_NO_TREE = (
    "No tree allows for kinship here, so the tests take genomes as independent. Kin are not, and p is too small where "
    "they are alike in both variables. regnum rrna, regnum flux for strains, or --tree gives PGLS a tree."
)
_METHODS = (
    "A label's genomes are set against the rest by Kruskal and Wallis's test; Deng et al. (2020) set them against "
    "all genomes, which the tables give as p_vs_all. Numbers are fitted by least squares and, as in Liu et al. "
    f"(2018), by PGLS with Pagel's lambda at its maximum likelihood, with {_R2} over {N_RESAMPLES} bootstrap samples. "
    "q is Benjamini and Hochberg's false discovery rate over all tests of one kind. Unless a tree is supplied, "
    "PGLS uses the SSU rRNA tree, on which genomes of nearly the same sequence count once; among such strains it "
    "uses their clade's core-gene tree."
)
_CITATIONS = (
    DENG,
    LIU,
    "Benjamini Y, Hochberg Y (1995). J R Stat Soc B 57: 289. [q]",
    "Pagel M (1999). Nature 401: 877. [lambda]",
)


def section(source: Source) -> Section | None:
    if not source.has("samples"):
        return None
    stage = stage_for(source.snapshot.state)
    variables = Variables(source.snapshot, source.samples, stage.tables)
    responses, traits, covariates = stage.load(variables, [])
    if not stage.responses:
        return None
    by_name, tests = {each.name: each for each in responses}, source.frame(ALL_TESTS)
    blocks: list[Block] = [*source.notes(GROUP_TESTS, REGRESSIONS, PGLS)]
    blocks.append(
        Listing(
            "compare_tests",
            "All tests, the strongest first",
            "The effect is a slope, or for a label the difference from the rest. Trust PGLS where the two disagree.",
            tests.drop(columns="tree", errors="ignore").dropna(axis="columns", how="all"),
            15,
        )
    )
    blocks.append(trees := _trees(source))
    drawn = [trait for trait in traits if len(tests) and trait.name in set(tests["trait"])]
    drawn.sort(key=lambda trait: list(tests["trait"]).index(trait.name))
    for number, trait in enumerate(drawn[:_MOST_TRAITS], start=1):
        blocks.append(Heading(trait.name))
        blocks += (_label_figures if isinstance(trait, Labels) else _number_figures)(
            source, number, trait.name, by_name
        )
        if isinstance(trait, Numbers):
            blocks += _scatter(source, number, trait, by_name, has_covariates=bool(covariates))
    if len(drawn) > _MOST_TRAITS:
        blocks.append(
            Note(
                f"The {_MOST_TRAITS} traits with the strongest tests are drawn. regnum compare --trait chooses others."
            )
        )
    methods = _METHODS + f" Regressions allow for {', '.join(each.name for each in covariates)}." * bool(covariates)
    limits = [] if variables.usual_traits or not stage.adds_usual_traits else [_NO_TRAITS]
    if tests.empty:
        return Section("Traits", ["No trait could be tested."], blocks, limits=limits)
    limits += _limits(tests, trees.data, drawn)
    return Section("Traits", [_finding(tests), *_kinship(trees.data)], blocks, [methods], _CITATIONS, limits)


def _trees(source: Source) -> Listing:
    return Listing(
        "compare_pgls_trees",
        "The trees of PGLS",
        "The largest fit of each group. Genomes that a tree cannot tell apart make one tip, with their mean values.",
        source.frame(
            """SELECT group_name AS "group", tree, root AS "rooted at", n_genomes AS genomes, n_tips AS tips,
                n_not_in_tree AS "not in it"
            FROM compare_pgls QUALIFY row_number() OVER (PARTITION BY group_name, tree ORDER BY n_genomes DESC,
                n_tips DESC, n_not_in_tree) = 1
            ORDER BY group_name != $1, genomes DESC, 1, 2""",
            ALL,
        ),
        8,
    )


def _kinship(trees: pd.DataFrame) -> Iterator[str]:
    for row in trees[:1].to_dict("records"):
        merged = f", which count as {row['tips']:,}, since it cannot tell the others apart"
        yield (
            f"For {row['group']}, PGLS is on the {row['tree']}, rooted at {row['rooted at']}, and uses "
            f"{row['genomes']:,} of the genomes{merged * (row['tips'] < row['genomes'])}."
            + " The section lists those of the other fits."
            * (trees["tree"].nunique() > 1)
        )


def _limits(tests: pd.DataFrame, trees: pd.DataFrame, traits: Sequence[Numbers | Labels]) -> Iterator[str]:
    if trees.empty:
        yield _NO_TREE
    elif ALL not in set(trees["group"]):
        yield "No tree allows for kinship among all the genomes, so PGLS is only within groups or clades."
    yield from on_few_observations(tests)
    for trait in (each for each in traits if isinstance(each, Numbers)):
        known = trait.values[~np.isnan(trait.values)]
        n_same = int(np.unique(known, return_counts=True)[1].max())
        if len(known) - n_same < min(n_same, _FEWEST_OFF_THE_MODE):
            yield (
                f"{trait.name} is the same in {n_same:,} of {len(known):,} genomes, so its tests rest on the other "
                f"{len(known) - n_same}."
            )


def _finding(tests: pd.DataFrame) -> str:
    kind, n_without_kinship = "without regard to kinship", 0
    if (is_pgls := tests["test"] == "PGLS").any():
        n_without_kinship = int((tests["q"][~is_pgls] < 0.05).sum())
        kind, tests = "with regard to kinship (PGLS)", tests[is_pgls]
    best, n_found = tests.iloc[0], int((tests["q"] < 0.05).sum())
    traits = list(tests["trait"].unique())
    kind = f"against {in_words(traits) if len(traits) <= 3 else counted(len(traits), 'trait')}, {kind}"
    if not n_found:
        others = f" Of those that ignore kinship, {n_without_kinship:,} {'has' if n_without_kinship == 1 else 'have'}."
        return f"Of {counted(len(tests), 'test')} {kind}, none has q < 0.05." + others * bool(n_without_kinship)
    if pd.isna(best["effect"]):
        effect = f"differs between the labels of {best['trait']}"
    elif pd.isna(best["label"]):
        effect = f"{'rises' if best['effect'] > 0 else 'falls'} with {best['trait']}"
    else:
        effect = f"is {'higher' if best['effect'] > 0 else 'lower'} where {best['trait']} is {best['label']}"
    return (
        f"Of {counted(len(tests), 'test')} {kind}, {n_found:,} {'has' if n_found == 1 else 'have'} q < 0.05. The "
        f"strongest: {best['response']} {effect} in {best['group']} (n = {best['n']:,}, q = {best['q']:.2g})."
    )


def _label_figures(source: Source, number: int, trait: str, responses: dict[str, Numbers]) -> Iterator[Figure]:
    rows = source.frame("FROM compare_groups WHERE group_name = $1 AND trait = $2 AND label NOT NULL", ALL, trait)
    if rows.empty:
        return
    shown = [
        name
        for name in dict.fromkeys([rows["response"].iloc[0], rows.sort_values("p")["response"].iloc[0]])
        if name in responses
    ]
    everyone = [
        {
            "response": name,
            "label": ALL,
            "n_genomes": len(values),
            **dict(zip(FIVE_NUMBERS, np.quantile(values, list(FIVE_NUMBERS.values())), strict=True)),
        }
        for name in shown
        if len(values := responses[name].values[~np.isnan(responses[name].values)])
    ]
    yield Figure(
        f"compare_{number}_labels",
        f"{' and '.join(shown)} by {trait}",
        "Boxes hold the middle half of the genomes with a label, and brackets give their number. A red box differs "
        f"from the genomes without that label at q < 0.05, kinship aside. At most the {_MOST_LABELS} strongest labels "
        "are drawn.",
        pd.concat([rows[rows["response"].isin(shown)], pd.DataFrame(everyone)], ignore_index=True).convert_dtypes(),
        _draw_labels,
    )


def _draw_labels(canvas: Canvas, data: pd.DataFrame) -> None:
    responses = list(data.groupby("response", sort=False))
    n_rows = min(max(len(rows) for _, rows in responses), _MOST_LABELS + 1)
    for axes, (response, rows) in zip(panels(canvas, len(responses), 0.7 + 1.3 * ROW * n_rows), responses, strict=True):
        rows = rows.astype(dict.fromkeys([*FIVE_NUMBERS, "p", "q"], float))
        rows = pd.concat(
            [rows[-1:], rows[:-1].sort_values("p").head(_MOST_LABELS).sort_values("median", ascending=False)]
        )
        drawing.boxes(axes, rows, rows["label"], [GREY, *(RED if q < 0.05 else BLUE for q in rows["q"][1:])])
        axes.set_xlabel(label(response))


def _fits(source: Source, trait: str) -> pd.DataFrame:
    return source.frame(
        """FROM (SELECT 'OLS' AS test, * FROM compare_regression
            UNION ALL BY NAME SELECT 'PGLS' AS test, * FROM compare_pgls)
        WHERE group_name = $1 AND trait = $2""",
        ALL,
        trait,
    )


def _number_figures(source: Source, number: int, trait: str, responses: dict[str, Numbers]) -> Iterator[Figure]:
    fits = _fits(source, trait)
    fits = fits[fits["term"] == trait]
    if fits["response"].nunique() > 1:
        yield Figure(
            f"compare_{number}_r2",
            f"How much of each number goes with {trait}",
            f"A longer bar is a closer fit. Dots and lines are the mean and standard error of {_R2} over "
            f"{N_RESAMPLES} bootstrap samples; numbers whose lines overlap cannot be ranked.",
            fits,
            _draw_r2,
        )


def _draw_r2(canvas: Canvas, data: pd.DataFrame) -> None:
    tests = list(data.groupby("test"))
    names = list(data.sort_values(["test", "r2"], ascending=False)["response"].unique()[:_MOST_RESPONSES])
    grid = panels(canvas, len(tests), 0.9 + 1.2 * ROW * len(names), width=3 + 3 * len(tests), sharex=True, sharey=True)
    for axes, (test, rows) in zip(grid, tests, strict=True):
        rows, at = rows.set_index("response").reindex(names), np.arange(len(names))
        axes.barh(at, rows["r2"], 0.7, color=BLUE if test == "PGLS" else GREY, alpha=0.7)
        axes.errorbar(rows["r2_mean"], at, xerr=rows["r2_se"], fmt=".", color=INK, linewidth=1)
        drawing.name_rows(axes, names)
        axes.set(
            title=str(test), xlabel=_R2, xlim=(0, min(1.1 * (data["r2"] + data["r2_se"].fillna(0)).max() + 0.05, 1))
        )
        axes.grid(axis="x")


def _scatter(
    source: Source, number: int, trait: Numbers, responses: dict[str, Numbers], *, has_covariates: bool
) -> Iterator[Figure]:
    fits = _fits(source, trait.name)
    slopes = fits[(fits["term"] == trait.name) & fits["response"].isin(responses)]
    if slopes.empty:
        return
    strongest = slopes.sort_values(["test", "p"], ascending=[False, True])["response"].iloc[0]
    shown = list(dict.fromkeys([slopes["response"].iloc[0], strongest]))
    values = {each.name: each.values for each in (trait, *map(responses.__getitem__, shown))}
    data = pd.DataFrame({"genome_id": source.samples.ids, _LEGEND: source.legends, **values}).dropna(subset=trait.name)
    lines = (
        "With covariates, no line is drawn."
        if has_covariates
        else "The grey line is the ordinary fit; a black one is PGLS, which allows for kinship."
    )
    yield Figure(
        f"compare_{number}_scatter",
        f"{' and '.join(shown)} against {trait.name}",
        f"Each dot is one of {counted(len(data), 'genome')}. {lines}"
        + " The right panel has the closest of all the fits." * (len(shown) > 1),
        data,
        partial(_draw_scatter, source.colours, fits, not has_covariates),
    )


def _draw_scatter(
    colours: dict[str, str], fits: pd.DataFrame, with_lines: bool, canvas: Canvas, data: pd.DataFrame
) -> None:
    (trait, *responses), data = data.columns[2:], data.sample(frac=1, random_state=0)
    ends = np.array([data[trait].min(), data[trait].max()])
    for axes, response in zip(
        panels(canvas, len(responses), 3.4, width=min(6 * len(responses), drawing.WIDTH)), responses, strict=True
    ):
        drawing.points(axes, data[trait], data[response], list(data[_LEGEND].map(colours)))
        for test, terms in fits[fits["response"] == response].groupby("test"):
            intercept, slope = terms.iloc[0], terms.iloc[1]
            if with_lines:
                axes.plot(ends, intercept["estimate"] + slope["estimate"] * ends, color=INK if test == "PGLS" else GREY)
            kinship = f", lambda {slope['pagel_lambda']:.2f}" if test == "PGLS" else ""
            n = slope["n_tips" if test == "PGLS" else "n_genomes"]
            axes.set_title(f"{test}: n {n:,}, {_R2} {slope['r2']:.2f}, q {slope['q']:.2g}{kinship}", size=9)
        axes.set(xlabel=label(trait), ylabel=label(response))
    drawing.legend(canvas, {name: colour for name, colour in colours.items() if name in set(data[_LEGEND])})
