"""For other people's programs: what `generate` exports, and what the property test finds."""

import csv
import json
import re

import pytest
from hypothesis import Phase, seed, settings

import listops
from experiments.lab.data.sets import sets_of
from experiments.lab.data.shapes import expression_of
from listops.__main__ import main
from tests.commands import assert_refused
from tests.experiments.tiny import tiny
from tests.listops.test_command import run_main
from tests.manual import text_of


def generated(flags):
    done = run_main(main, "generate", *flags.split())
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("format", ["lines", "tsv", "jsonl"])
@pytest.mark.parametrize("notation", ["symbols", "calls", "original"])
@pytest.mark.parametrize("modulus", [10, 13])
def test_read_takes_each_export_back(tmp_path, format, notation, modulus):
    ops = "max,min,med-floor,sum" if notation == "original" else "all3"
    flags = f"--ops {ops} --modulus {modulus} --count 60 --depth 3"
    (path := tmp_path / "rows").write_text(
        "\n".join(generated(f"{flags} --format {format} --notation {notation}"))
    )
    task, rows = listops.Task(ops, modulus=modulus), list(listops.read(path, modulus))
    assert [str(row.expression) for row in rows] == list(listops.generate(task, 60, depth=3))
    assert [row.label for row in rows] == [listops.evaluate(row.expression, task) for row in rows]


def test_python_itself_gives_the_labels_of_calls():
    flags = "--ops all3 --count 200 --notation calls --format"
    names = {"sum": lambda *x: sum(x) % 10, "med": lambda *x: sorted(x)[len(x) // 2]}
    rows = [json.loads(line) for line in generated(f"{flags} jsonl")]
    assert [eval(row["Source"], names) for row in rows] == [row["Target"] for row in rows]
    table = csv.DictReader(generated(f"{flags} tsv"), delimiter="\t")
    assert [row | {"Target": int(row["Target"])} for row in table] == rows


def test_the_original_notation_is_not_given_another_median():
    done = run_main(main, "generate", "--ops=all3", "--count=1", "--notation=original")
    assert_refused(done, "med-floor")
    assert not done.stdout


def test_the_splits_are_those_of_a_run_and_no_training_line_shows_a_test_expression():
    sets = sets_of(tiny(ops="sum", test_equations=1000))
    test = generated("--ops sum --split test --count 1000")
    assert test == list(sets.test["sum"])
    table = generated("--ops sum --split train --count 300 --unique --format tsv")
    assert [row.split()[0] for row in table[1:]] == list(map(expression_of, sets.train["sum"]))
    train = "".join(generated("--ops sum --split train --count 20000 --unique"))
    assert set(re.split("[s>=]", train)).isdisjoint(map(expression_of, test))


def operations(tree):
    if not isinstance(tree, listops.Node):
        return []
    return [tree, *(each for operand in tree.operands for each in operations(operand))]


def largest_sum(tree):
    sums = [node for node in operations(tree) if node.symbol == "%"]
    return max((sum(map(listops.evaluate, node.operands)) for node in sums), default=0)


BUGS = {
    "a sum of 40": lambda tree: largest_sum(tree) >= 40,
    "a sum that overflows a signed byte": lambda tree: largest_sum(tree) >= 128,
    "over 12 steps": lambda tree: len(operations(tree)) > 12,
    "over 32 steps": lambda tree: len(operations(tree)) > 32,
    "over 16 operands": lambda tree: any(len(x.operands) > 16 for x in operations(tree)),
    "a lone operand": lambda tree: any(len(x.operands) == 1 for x in operations(tree)),
}


@pytest.mark.parametrize("bug", BUGS)
def test_the_documented_property_test_finds_a_planted_bug(bug):
    def my_solver(text):
        tree = listops.parse(text)
        return listops.evaluate(tree) + BUGS[bug](tree)

    page = text_of("data.md")
    (code,) = re.findall(r"```python\n(from hypothesis.*?)\n\n\nfor text", page, re.DOTALL)
    no_shrinking = settings(phases=[Phase.generate], derandomize=False)
    for number in range(5):
        space = {"my_solver": my_solver, "no_shrinking": no_shrinking}
        exec(code.replace("@settings(", "@settings(no_shrinking, "), space)
        pytest.raises(AssertionError, seed(number)(space["test_my_solver"]))
