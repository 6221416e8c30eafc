from collections import Counter

import pytest
from scipy.stats import binomtest, chisquare

import listops
from listops import Node, Task

ALL3 = Task("all3")


def depth_of(tree):
    return 1 + max(map(depth_of, tree.operands)) if isinstance(tree, Node) else 0


def test_draws_follow_the_stated_distribution():
    trees = [listops.parse(text) for text in listops.generate(ALL3, 5000, depth=3, operands=4)]
    operands = [each for tree in trees for each in tree.operands]
    digits = [each for each in operands if isinstance(each, int)]
    for values, expected in [
        ([tree.symbol for tree in trees], set("+/%")),
        ([len(tree.operands) for tree in trees], {2, 3, 4}),
        (digits, set(range(10))),
    ]:
        assert set(values) == expected
        assert chisquare(list(Counter(values).values())).pvalue > 1e-3
    assert binomtest(len(digits), len(operands), 0.75).pvalue > 1e-3
    assert {depth_of(tree) for tree in trees} == {1, 2, 3}


def test_the_seed_decides_the_draws():
    first, again, other = (list(listops.generate(ALL3, 20, seed=seed)) for seed in (1, 1, -1))
    assert first == again != other


def test_splits_take_80_10_and_10_percent():
    counts = Counter(map(listops.split_of, listops.generate(ALL3, 5000, unique=True)))
    found = [counts["train"], counts["validation"], counts["test"]]
    assert chisquare(found, [4000, 500, 500]).pvalue > 1e-3


def test_no_test_expression_is_a_training_prompt_of_any_task_or_seed():
    training = set()
    for seed, name in enumerate(["sum", "sum-random", "all3"]):
        training.update(listops.generate(Task(name), 20_000, seed=seed, split="train"))
    test, validation = (
        listops.held_out(Task("sum"), 1000, split=s) for s in ("test", "validation")
    )
    assert training.isdisjoint(test + validation)
    assert set(test).isdisjoint(validation)


@pytest.mark.parametrize("shape", [{}, {"depth": 4, "operands": 5}])
def test_test_sets_are_distinct_nested_and_have_one_quota_in_every_task(shape):
    sets = [listops.held_out(Task(name), 300, **shape) for name in ("max", "sum", "all3,min")]
    sizes = [Counter(text.count("(") for text in each) for each in sets]
    assert sizes[0] == sizes[1] == sizes[2]
    assert min(sizes[0]) == 2
    assert [len(set(each)) for each in sets] == [300] * 3


def test_every_distinct_expression_can_be_had_and_no_more():
    flat = {"depth": 1, "operands": 2, "unique": True}
    assert len(set(listops.generate(Task("max"), 100, **flat))) == 100
    with pytest.raises(ValueError, match="only 100 distinct"):
        listops.generate(Task("max"), 101, **flat)


def test_a_search_that_cannot_succeed_ends():
    with pytest.raises(ValueError, match="draws in a row"):
        list(listops.generate(Task("max"), 50, depth=1, operands=2, unique=True, split="test"))
    with pytest.raises(ValueError, match="too few"):
        listops.held_out(Task("max"), 50, depth=1, operands=2)


def test_trees_that_grow_without_end_are_refused():
    with pytest.raises(ValueError, match="grew past"):
        list(listops.generate(ALL3, 10, depth=30, operands=40))
