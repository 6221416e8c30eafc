"""Other moduli, the operations that came with them, and digit weights."""

import hashlib
import math
import statistics
from collections import Counter
from functools import reduce

import pytest
from hypothesis import find, given
from hypothesis import strategies as st
from scipy import stats

import listops
from listops import Node, Task
from listops.errors import BadInput
from listops.operations import OPERATIONS
from listops.strategies import expressions
from tests.commands import output_of, python

EVERY = "max,min,med,sum,prod,nadd,first,last"
NAMES = dict(zip(Task(EVERY).symbols, Task(EVERY).operations, strict=True))
ORACLES = {"max": max, "min": min, "med": statistics.median_high, "sum": sum, "prod": math.prod}
ORACLES["nadd"] = lambda digits: sum(x * (-1) ** at for at, x in enumerate(digits))
ORACLES |= {"first": lambda digits: digits[0], "last": lambda digits: digits[-1]}
moduli = st.integers(2, 36)


def oracle(tree, M):
    if isinstance(tree, int):
        return tree
    return ORACLES[NAMES[tree.symbol]]([oracle(each, M) for each in tree.operands]) % M


def written(tree, form, between):
    if isinstance(tree, int):
        return str(tree)
    return form.format(NAMES[tree.symbol], between.join(written(x, form, between) for x in tree[1]))


@given(moduli, st.data())
def test_values_steps_and_tokens_agree_with_the_standard_library(M, data):
    tree = data.draw(expressions(task := Task(EVERY, modulus=M)))
    answer, equation = oracle(tree, M), listops.equation(tree, task)
    assert listops.evaluate(tree, task) == answer == int(equation[-2], 36)
    assert {oracle(listops.parse(step), M) for step in listops.steps(tree, task)} == {answer}
    assert listops.decode(listops.encode(equation)) == equation
    assert listops.parse(equation) == listops.parse(equation, M) == tree


@given(moduli, st.data())
def test_every_notation_reads_back(M, data):
    tree = data.draw(expressions(Task("max,min,sum,nadd,first", modulus=M)))
    forms = [("{}({})", ", "), ("({} {})", " "), ("[{} {} ]", " "), (f"{{}}_{M},(,{{}},)", ",")]
    for form in forms:
        assert listops.parse(written(tree, *form), M) == tree
        assert listops.split_of(written(tree, *form), M) == listops.split_of(tree)


def test_letters_are_digits_in_words_too_and_a_digit_alone_is_one_character():
    inner = Node("-", (33, 2))
    assert listops.parse("(MAX A (min X, 2))") == Node("+", (10, inner))
    assert listops.equation(12, Task("max", modulus=13)) == "sC=Ce"
    assert listops.parse("sC=Ce") == 12


def test_modulus_10_has_the_released_tokens_and_data():
    assert listops.encode("0123456789+-/%()>=se*") == list(range(21))
    lines = []
    for name in list(OPERATIONS)[:13]:
        task = Task(name, 2, modulus=10)
        texts = [*listops.generate(task, 200, seed=1), *listops.held_out(task, 50)]
        lines += [listops.equation(text, task) for text in texts]
    assert hashlib.sha256(" ".join(lines).encode()).hexdigest()[:16] == "a7cda63d809a9402"


@pytest.mark.parametrize("M", [2, 7, 13, 36])
def test_the_generator_and_the_strategy_reach_every_digit_and_no_other(M):
    task = Task("all3", modulus=M)
    for texts in listops.generate(task, 500), listops.held_out(task, 10 * M):
        assert {int(x, 36) for text in texts for x in text if x.isalnum()} == set(range(M))
    assert find(expressions(task), lambda tree: M - 1 in tree.operands) == Node("+", (M - 1,))


@given(moduli, st.integers(0, 99))
def test_a_latin_square_has_each_digit_once_in_every_row_and_column(M, seed):
    task = Task("sum-latin", seed, modulus=M)
    rows = [[task.apply("%", (a, b)) for b in range(M)] for a in range(M)]
    assert all(sorted(line) == list(range(M)) for line in (*rows, *zip(*rows, strict=True)))


def test_a_latin_square_is_no_group_in_disguise():
    """If it were, the maps from its first row to each other row would be closed under composing."""
    task = Task("sum-latin")
    rows = [[task.apply("%", (a, b)) for b in range(10)] for a in range(10)]
    maps = {tuple(row[rows[0].index(x)] for x in range(10)) for row in rows}
    assert any(tuple(f[x] for x in g) not in maps for f in maps for g in maps)


@given(st.integers(2, 6), st.data())
def test_a_table_is_folded_from_the_left(M, data):
    row = st.lists(st.integers(0, M - 1), min_size=M, max_size=M)
    rows, digits = data.draw(st.lists(row, min_size=M, max_size=M)), data.draw(row)
    task = Task("table", table=rows)
    assert (task.modulus, task.apply("#", digits)) == (M, reduce(lambda a, b: rows[a][b], digits))


def test_digits_are_drawn_in_proportion_to_their_weights():
    weights = [6, 0, 1, 2.5, 0.5]
    texts = listops.generate(Task("sum", modulus=5), 3_000, digit_weights=weights)
    counts = Counter(filter(str.isdigit, "".join(texts)))
    expected = [counts.total() * weight / 10 for weight in weights if weight]
    assert "1" not in counts
    assert stats.chisquare([counts[x] for x in "0234"], expected).pvalue > 0.01


@pytest.mark.parametrize(
    "given, cause",
    [
        ({"modulus": 1}, "from 2 to 36"),
        ({"modulus": 7.5}, "from 2 to 36"),
        ({"table": [[0, 1], [1]]}, "row 1 has 1"),
        ({"table": [[0, 1], [1, 2]]}, "0 to 1"),
        ({"table": [[0, 1], [1, 0]], "modulus": 3}, "has 2 rows"),
        ({}, "needs its table"),
    ],
)
def test_a_task_that_cannot_be_is_refused(given, cause):
    with pytest.raises(BadInput, match=cause):
        Task("table", **given)


def test_what_is_generated_is_solved_with_labels_as_letters_or_numbers(tmp_path):
    flags = "--ops", "all3", "--modulus", 20
    lines = output_of("-m", "listops", "generate", *flags, "--count", 50).split()
    answers = [int(line[-2], 36) for line in lines]
    labels = [line[-2] if at % 2 else answers[at] for at, line in enumerate(lines)]
    (path := tmp_path / "rows").write_text("\n".join(map("{}\t{}".format, labels, lines)))
    done = python("-m", "listops", "solve", *flags, "--file", path)
    assert list(map(int, done.stdout.split())) == answers and "50 of 50" in done.stderr


@pytest.mark.parametrize("text", ["(+ 14 3)", "(+14 3)", "(% 3 (+ 2 11))", "(+ 25 A)"])
def test_spaced_symbols_with_a_number_of_two_digits_are_ambiguous(text):
    with pytest.raises(ValueError, match="one operand or several"):
        listops.parse(text, 16)
    assert listops.parse(" ".join(text), 16) == listops.parse(text.replace(" ", ""), 16)
