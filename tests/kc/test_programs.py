import ast
import gzip
import itertools
import json
import re

import pytest
from hypothesis import given

import kc
import listops
from kc import tables
from kc.measure import TASKS
from kc.normal import normalise
from kc.programs import PLAIN, SPELLINGS, STYLES, flat_expressions, spelled
from kc.rules import violations
from kc.solvers import numeric, parser, symbolic
from listops import Task
from listops.strategies import expressions
from tests.commands import output_of
from tests.kc.test_check import command
from tests.listops.test_files import OUTSIDE
from tests.manual import text_of

PROGRAMS = [(Task(name), style, "tuples") for name in TASKS for style in STYLES]
PROGRAMS += [
    (Task(name, 3), "symbolic", "tuples") for name in tables.OTHER_TASKS if name != "table"
]
PROGRAMS += [(Task(n), "symbolic", s) for n in TASKS if "sum" in n for s in SPELLINGS[1:]]
PROGRAMS += [(Task("max,med", median="lower"), style, "tuples") for style in STYLES]
PROGRAMS += [(Task("max,min-random,med-random,sum,prod", 1, "lower"), "symbolic", "tuples")]


def solver(text):
    space = {}
    exec(text, space)
    return space["solve"]


def assert_solves(task, style, spelling, flat):
    """The measured text keeps the rules, and solves flat expressions and deep and wide ones."""
    text = spelled(task, style, spelling)
    assert violations(tree := ast.parse(text), style) == []
    assert normalise(tree) == text
    solve, lone = solver(text), f"({task.symbols[0]}({task.symbols[-1]}1))"
    deep = listops.generate(task, 20, depth=5, operands=7)
    for each in "1", lone, *flat_expressions(task, 4, flat), *deep:
        assert solve(each) == listops.equation(each, task, with_steps=False)[-2], each


@pytest.mark.parametrize(
    "task, style, spelling", PROGRAMS, ids=[f"{t.name}-{a}-{b}" for t, a, b in PROGRAMS]
)
def test_the_measured_text_keeps_the_rules_and_agrees_with_listops(task, style, spelling):
    """A plain operation gets all flat expressions of up to four operands, and the rest of three."""
    assert_solves(task, style, spelling, flat=10_000 if task.name in PLAIN else 1_000)


@given(expressions(depth=6))
def test_the_readable_solvers_agree(tree):
    answers = {parser.solve(str(tree), style.apply) for style in (symbolic, numeric)}
    assert answers == {str(listops.evaluate(tree))}


@pytest.mark.skipif(not OUTSIDE.exists(), reason="the original dataset is not beside the project")
@pytest.mark.parametrize("style", STYLES)
def test_the_original_dataset_wherever_the_two_medians_agree(style):
    solve, checked = solver(kc.source("max,min,med,sum", style)), 0
    for row in listops.read(OUTSIDE):
        text = str(row.expression).replace("~", "/")
        if listops.evaluate(listops.parse(text)) == row.label:
            assert solve(text) == str(row.label)
            checked += 1
    assert checked > 1000


def test_the_studys_symbolic_sum_holds_all_100_tuples():
    lists = [n for n in ast.walk(ast.parse(kc.source("sum"))) if isinstance(n, ast.List)]
    table = ast.literal_eval(max(lists, key=lambda node: len(node.elts)))
    assert table == [(str(a), str(b), str((a + b) % 10)) for a in range(10) for b in range(10)]


def test_the_table_measures_exactly_the_text_that_source_prints():
    rows = {(row["task"], row["style"]): row for row in json.loads(command("--json").stdout)}
    assert set(itertools.product(TASKS, STYLES)) < set(rows)
    assert [key for key, row in rows.items() if row["revised"] and key[1] == "symbolic"] == [
        ("sum", "symbolic")
    ]
    for style in STYLES:
        text = output_of("-m", "kc", "--source", "max,med", "--style", style)
        assert rows["max,med", style]["bytes"] == len(gzip.compress(text.encode(), 9))


@pytest.mark.parametrize("name", ["max", "sum", "max,med,sum"])
def test_the_shortest_is_the_least_of_the_programs_that_are_tested_here(name):
    texts = [spelled(*program) for program in PROGRAMS if program[0] == Task(name)]
    least = min(len(gzip.compress(text.encode(), 9)) for text in texts)
    assert kc.complexity(name, "shortest") == least


def test_the_sizes_in_the_docs_are_current_to_within_zlibs_differences():
    def rows(text, title):
        lines = re.findall(rf"^\| {title} +\|(.*)\|", text, re.M)
        return [[float(cell) for cell in line.split("|")] for line in lines]

    page = text_of("methods.md").split("## Kolmogorov complexity")[1]
    printed = tables.main_table()
    for task in "max", "med", "sum", "max,med,sum":
        ((_, symbolic_kc, _, *others),) = rows(printed, task)
        sizes = [symbolic_kc, *others, kc.complexity(task, "shortest")]
        assert rows(page, task)[0] == pytest.approx(sizes, abs=4, rel=0.02)
    by_counting = rows(tables.sensitivity(), "sum / max")[0][-1]
    shortest = {task: rows(page, task)[0][-1] for task in ("sum", "max")}
    assert by_counting == pytest.approx(shortest["sum"] / shortest["max"], abs=0.04)


def test_combined_complexity_by_hand():
    # 14 characters, depth 2, 3 operations, 2 of them distinct
    expected = 0.2 * (14 + 2 + 3 + 2 + 2 * kc.complexity("sum") + kc.complexity("max"))
    assert kc.combined_complexity("(%1(%34)(+56))") == pytest.approx(expected)
    assert kc.combined_complexity(7) == 0.2
    assert kc.mean_combined_complexity(["sum(1, sum(3, 4), max(5, 6))", "7"]) == pytest.approx(
        expected / 2 + 0.1
    )


def test_comments_annotations_names_and_spacing_cost_nothing():
    roomy = '''
def solve(expression: str) -> str:
    """A note."""
    pair: tuple = (expression[0], " a  b ")  # another

    for character in expression:
        if character == "(":
            pass
        else:
            pair = (character,)
    return (pair, 1 if pair else 0)
'''
    tight = "def solve(a):\n b=a[0],' a  b '\n for c in a:"
    tight += "\n  if c=='(':pass\n  else:b=c,\n return b,1 if b else 0"
    assert normalise(ast.parse(roomy)) == tight
