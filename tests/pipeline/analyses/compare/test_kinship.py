from types import SimpleNamespace

import numpy as np
import pytest

from regnum.kernels.stats.regression import pgls
from regnum.pipeline.analyses.compare.kinship import Kinship
from regnum.pipeline.genomes.groups import ALL
from regnum.pipeline.offers import MadeTree, TreeSource
from regnum.storage.formats.newick import format_newick, parse_newick
from support.kinship import brownian, random_tree
from support.trees import in_preorder

NOTHING_SUPPLIED = SimpleNamespace(has=lambda _: False)
IDS = ["a1", "a2", "a3", "b", "c", "d"]


def made(name, newick, clade="", alike_within=0.0, **more):
    return MadeTree(name, parse_newick(newick), "the midpoint", clade, alike_within=alike_within, **more)


RRNA = made("rRNA", "((a1:0,(a2:0.001,(a3:0,b:0.1):0):0):0.1,(c:0.1,d:0.1):0.1);", alike_within=0.01)
CORE = made("core", "(a1:1,(a2:1,a3:1):1);", "A")


def kinship_of(trees, ids=IDS):
    return Kinship(NOTHING_SUPPLIED, ids, [TreeSource((), lambda _: trees)])


def fits(trees, tested=IDS):
    found = kinship_of(trees).observations({ALL: np.arange(len(IDS))}, np.isin(IDS, tested))
    return {group: (each.facts["tree"], each.facts["n_genomes"], each.facts["n_tips"]) for group, each in found}


def test_strains_count_once_among_species_and_have_a_fit_of_their_own():
    assert fits([RRNA, CORE]) == {ALL: ("rRNA tree", 6, 4), "clade A": ("core tree of A", 3, 3)}


def test_strains_alone_take_their_core_tree():
    assert fits([RRNA, CORE], IDS[:3]) == fits([CORE], IDS[:3]) == {ALL: ("core tree of A", 3, 3)}


def test_a_core_tree_never_stands_for_genomes_outside_it():
    assert fits([CORE]) == {"clade A": ("core tree of A", 3, 3)}


def test_strains_keep_their_fit_where_no_other_genome_has_rrna():
    only_strains = made("rRNA", "(a1:0,a2:0,a3:0);", alike_within=0.01)
    assert fits([only_strains, CORE]) == {ALL: ("rRNA tree", 3, 1), "clade A": ("core tree of A", 3, 3)}


@pytest.mark.parametrize(("is_supplied", "expected"), [(False, "rRNA tree"), (True, "own tree of B")])
def test_rrna_that_tells_all_apart_gives_way_only_to_a_supplied_tree(is_supplied, expected):
    own = made("own", "(b:1,(c:1,d:1):1);", "B", is_supplied=is_supplied)
    assert fits([RRNA, own], ["b", "c", "d"]) == {ALL: (expected, 3, 3)}


def test_a_domain_takes_the_tree_of_its_own_alignment_if_that_holds_as_many():
    trees = [RRNA, made("domain's", "(b:1,(c:1,d:1):1);", alike_within=0.01)]
    assert (fits(trees)[ALL][0], fits(trees, ["b", "c", "d"])[ALL][0]) == ("rRNA tree", "domain's tree")


def test_a_tree_that_is_not_of_descent_is_never_used():
    assert fits([made("content", "(b:1,(c:1,d:1):1);", alike_within=None)]) == {}


def test_genomes_that_count_once_give_their_mean():
    ((_, found),) = kinship_of([RRNA]).observations({ALL: np.arange(6)}, np.arange(6) != 1)
    means = dict(zip((found.tree.labels[node] for node in found.nodes), found.means(np.arange(6.0) ** 2), strict=True))
    assert means == {"a1": 2, "b": 9, "c": 16, "d": 25}


def test_many_strains_of_one_species_raise_no_false_alarms():
    random, alarms = np.random.default_rng(0), []
    species = format_newick(random_tree(30, random))
    strains = format_newick(in_preorder(random_tree(60, random))).strip().removesuffix(";").replace("g", "s")
    truth = parse_newick(species.replace("g0:", f"{strains}:"))
    star = ",".join(f"s{number}:0" for number in range(60))
    rrna, ids = made("rRNA", species.replace("g0:", f"({star}):"), alike_within=0.01), truth.tip_labels
    ((_, found),) = kinship_of([rrna], ids).observations({ALL: np.arange(89)}, np.ones(89, bool))
    every_tip = np.array([rrna.tree.labels.index(name) for name in ids])
    for _ in range(200):
        x, y = brownian(truth, random)[:, None], brownian(truth, random)
        fitted = pgls(found.tree, found.nodes, found.means(x), found.means(y)), pgls(rrna.tree, every_tip, x, y)
        alarms.append([fit.p[1] < 0.05 for fit in fitted])
    merged, apart = np.mean(alarms, axis=0)
    assert merged < 0.1 < 0.15 < apart
