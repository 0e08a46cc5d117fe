"""The single-precision messages and their bookkeeping, against pruning from scratch in double precision."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.fitting import Fit
from regnum.kernels.phylo.pruning import site_log_likelihoods
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.phylo.working_tree import WorkingTree
from support.alignments import random_model, with_unknowns
from support.trees import any_trees, caterpillar, random_tree


def working_tree(tree, rng, n_states=4, shape=0.5):
    model = random_model(n_states, rng, shape)
    alignment = with_unknowns(simulate_alignment(tree, model, 100, rng), rng)
    return WorkingTree(tree, alignment, model)


def from_scratch(working):
    return pytest.approx(Fit.of(working.to_tree(), working.alignment, working.model).log_likelihood, rel=1e-6)


@pytest.mark.parametrize("n_states", [2, 4, 7, 20])
@pytest.mark.parametrize("shape", [None, 0.02, 0.5])
@pytest.mark.parametrize("mean_length", [1e-3, 0.3])
def test_the_likelihood_is_that_of_pruning(n_states, shape, mean_length):
    rng = np.random.default_rng(0)
    working = working_tree(random_tree(12, rng, mean_length), rng, n_states, shape)
    assert working.fit_branches(working.branches()) == from_scratch(working)


def test_a_category_can_fall_far_behind_and_still_win():
    rng, tree = np.random.default_rng(0), caterpillar(600)
    alignment = simulate_alignment(tree, model := random_model(4, rng, 0.5), 10, rng)
    alignment.rows[:300], alignment.rows[300:] = 0, rng.integers(4, size=(300, 10))
    working = WorkingTree(replace(tree, lengths=tree.lengths / 5), alignment, model)
    for branch in list(working.branches())[::300]:
        assert working.fit_branches([branch]) == from_scratch(working)


@given(any_trees().filter(lambda tree: len(tree.tips) > 1))
def test_polytomies_come_back_as_they_went_in(tree):
    working = working_tree(tree, np.random.default_rng(0))
    assert working.fit_branches(working.branches()) == from_scratch(working)
    assert robinson_foulds(working.to_tree(), tree) == 0


@given(st.integers(0, 999))
def test_no_stale_message_outlives_a_move(seed):
    rng = np.random.default_rng(seed)
    working = working_tree(random_tree(10, rng), rng)
    for _ in range(5):
        joint = int(rng.choice([node for node, near in enumerate(working.neighbours) if len(near) == 3]))
        subtree, *ends = rng.permutation(list(working.neighbours[joint])).tolist()
        stays = set(range(len(working.neighbours))) - {subtree}
        if targets := [branch for branch in working.branches(joint, within=stays) if joint not in branch]:
            target = targets[rng.integers(len(targets))]
            working.regraft(joint, subtree, target)
            assert set(working.neighbours[joint]) == {subtree, *target}
            assert ends[0] in working.neighbours[ends[1]]
        branches = list(working.branches())
        assert working.fit_branches([branches[rng.integers(len(branches))]]) == from_scratch(working)


def test_a_graft_is_scored_as_joining_either_end_at_each_site():
    rng = np.random.default_rng(0)
    tree = replace(caterpillar(5), lengths=rng.uniform(0.05, 0.3, 9))
    working = working_tree(tree, rng, n_states=7)
    tree, messenger = working.to_tree(), working.messenger
    tip = int(tree.tips[-1])
    joint = int(tree.parents[tip])
    (sibling,) = set(tree.children[joint]) - {tip}
    upper = int(tree.parents[joint])
    length = tree.lengths[joint] + tree.lengths[sibling]

    near, far, (from_near, from_far) = working.side(upper, joint), working.side(sibling, joint), messenger.blanks(2)
    messenger.send(near, length, from_near)
    messenger.send(far, length, from_far)
    score = messenger.with_graft(near, from_near, far, from_far, working.message(tip, joint))

    at_ends = []
    for above in (0, length):
        tree.lengths[[joint, sibling]] = above, length - above
        at_ends.append(site_log_likelihoods(tree, working.alignment, working.model))
    assert score == pytest.approx((np.logaddexp(*at_ends) - np.log(2)).sum(), rel=1e-6)


def test_a_new_model_renews_all_messages():
    rng = np.random.default_rng(0)
    working = working_tree(random_tree(8, rng), rng)
    working.fit_branches(branches := list(working.branches()))
    length = working.to_tree().total_length
    working.change_model(random_model(4, rng, 2.0), scale=3)
    assert working.to_tree().total_length == pytest.approx(3 * length)
    assert working.fit_branches(branches[-1:]) == from_scratch(working)
    with pytest.raises(ValueError, match="categories"):
        working.change_model(random_model(4, rng), scale=1)
