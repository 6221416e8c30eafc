import itertools
import math
import statistics
from collections import Counter

import pytest
from hypothesis import find, given
from hypothesis import strategies as st

import listops
from listops import Node, Task, rules
from listops.strategies import expressions

ORACLES = {
    "+": max,
    "-": min,
    "/": statistics.median_high,
    "%": lambda digits: sum(digits) % 10,
    "*": lambda digits: math.prod(digits) % 10,
    "~": lambda digits: math.floor(statistics.median(digits)),
}
EVERY = "max,min,med,sum,prod,med-floor"
PAIRS = list(itertools.product(range(10), repeat=2))
digit_lists = st.lists(st.integers(0, 9), min_size=1, max_size=7)


def oracle(tree):
    if isinstance(tree, int):
        return tree
    return ORACLES[tree.symbol]([oracle(each) for each in tree.operands])


def table_of(name, seed=0):
    task = Task(name, seed)
    return {pair: task.apply(task.symbols, pair) for pair in PAIRS}


def order_of(name, seed=0):
    """Smallest first, read off from how often each digit wins a pair."""
    wins = Counter(table_of(name, seed).values())
    return sorted(range(10), key=wins.get, reverse=name.startswith("min"))


@given(expressions(EVERY))
def test_trees_steps_and_equations_agree_with_the_standard_library(tree):
    answer = oracle(tree)
    assert listops.evaluate(tree) == answer
    assert listops.equation(tree, with_steps=False) == f"s{tree}={answer}e"
    steps = listops.steps(tree)
    assert len(steps) == str(tree).count("(")
    assert {oracle(listops.parse(step)) for step in steps} == {answer}


@given(digit_lists)
def test_the_lower_median_is_a_setting(digits):
    assert Task("med", median="lower").apply("/", digits) == statistics.median_low(digits)


def test_a_step_takes_the_leftmost_innermost_operation():
    assert listops.equation("(%12(%34))") == "s(%12(%34))>(%127)>0=0e"
    assert listops.steps("(%(+12)(%3(-45)))") == ["(%2(%3(-45)))", "(%2(%34))", "(%27)", "9"]
    assert listops.equation("7") == "s7=7e"


def test_a_prompt_ends_at_the_first_mark():
    assert listops.prompt_of("s(%12(%34))>(%127)>0=0e") == "s(%12(%34))>"
    assert listops.prompt_of("s(%12(%34))=0e") == "s(%12(%34))="


@pytest.mark.parametrize("text", ["max(1,2)", "(+ 1 2)", "(+12", "(+12))", "12", "", "(+)"])
@pytest.mark.parametrize("with_steps", [True, False])
def test_text_that_is_not_in_symbols_gets_no_equation(text, with_steps):
    with pytest.raises(ValueError):
        listops.equation(text, with_steps=with_steps)


def test_steps_past_the_line_limit_are_refused():
    with pytest.raises(ValueError, match="1,000,000"):
        listops.equation("(+" + "(%12)" * 100_000 + ")")


@given(digit_lists, st.integers(0, 20))
def test_random_operations_are_the_plain_ones_under_an_order(digits, seed):
    for name in "max-random", "min-random", "med-random", "max-shared", "med-shared":
        order, task = order_of(name, seed), Task(name, seed)
        rank = ORACLES[task.symbols]([order.index(digit) for digit in digits])
        assert task.apply(task.symbols, digits) == order[rank]


def test_only_the_shared_operations_share_an_order():
    assert order_of("max-shared") == order_of("med-shared") != list(range(10))
    names = "max-random", "min-random", "med-random", "max-shared"
    assert len({tuple(order_of(name, seed)) for name in names for seed in (0, 1)}) == 8


def test_random_tables_have_their_stated_form():
    assert Counter(table_of("sum-uniform").values()) == dict.fromkeys(range(10), 10)
    assert table_of("sum-uniform") != table_of("sum")
    symmetric, free = table_of("sum-symmetric"), table_of("sum-random")
    assert all(symmetric[a, b] == symmetric[b, a] for a, b in PAIRS)
    assert any(free[a, b] != free[b, a] for a, b in PAIRS)
    assert free != table_of("sum-random", seed=1)
    for a, b in PAIRS:
        assert Task("sum-random").apply("%", [a, b, 3]) == free[free[a, b], 3]


def test_orders_and_tables_never_change_because_stored_models_rest_on_them():
    assert order_of("max-random") == [5, 6, 3, 2, 4, 0, 1, 8, 9, 7]
    assert [table_of(f"sum-{kind}")[3, 4] for kind in ("random", "uniform", "symmetric")] == [
        1,
        4,
        4,
    ]


def test_a_task_is_named_in_the_order_of_the_table():
    assert Task("sum, MAX,med") == Task("all3")
    assert Task("all3,min").name == "max,min,med,sum"


@pytest.mark.parametrize(
    "name, cause", [("max,max-random", "two operations"), ("mean", "unknown"), ("", "unknown")]
)
def test_a_bad_task_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        Task(name)


def test_a_symbol_outside_the_task_is_refused():
    with pytest.raises(ValueError, match="not in the task max"):
        listops.evaluate(Node("%", (1, 2)), Task("max"))


def test_tokens_are_numbered_in_the_stated_order():
    text = "0123456789+-/%()>=se*"
    assert listops.encode(text) == list(range(21))
    assert listops.decode(range(21)) == text


@pytest.mark.parametrize("character", " \n~x\x01٣,.")
def test_the_tokenizer_drops_no_character(character):
    with pytest.raises(ValueError, match="character 3"):
        listops.encode(f"s({character})")


def test_the_strategy_shrinks_to_a_small_case():
    smallest = find(expressions("sum", min_operands=2), lambda tree: str(tree).count("(") > 1)
    assert str(smallest) in ("(%0(%00))", "(%(%00)0)")


@pytest.mark.parametrize("entry, place", [(lambda a, b: a | b, "1·2 = 3"), (int.__sub__, "0·1")])
def test_a_rule_that_leaves_the_digits_is_refused(entry, place):
    with pytest.raises(ValueError, match=place):
        rules.fold(rules.tabulated(3, entry))
