import ast

import pytest

from kc.rules import violations


def rules_broken(statement, style):
    tree = ast.parse(f"def solve(e):\n    D = '0123456789'\n    {statement}")
    return {(violation.line, violation.rule) for violation in violations(tree, style)}


VIOLATIONS = {
    "imports": ["import math", "from operator import add as f"],
    "arithmetic": [f"x = e {op} e" for op in ("+", "-", "*", "/", "//", "%", "**", "@")]
    + ["e += e", "x = -len(e)", "x = +1", "x = [0] * 3"],
    "built-ins": [
        f"x = {name}(e)" for name in ("max", "min", "sum", "sorted", "int", "ord", "eval")
    ]
    + ["f = max", "f = [sorted][0]", "f = lambda g=int: g", "f = lambda max: max", "len = e"]
    + ["x = __import__('os')", "x = __builtins__", "x = getattr(e, 'sort')", "x = range(3)"]
    + ["x = enumerate(e)", "x = ｍａｘ(e)", "def len(x): pass"],
    "methods": [
        "e.sort()",
        "f = e.sort",
        "f = list.sort",
        "x = e.__class__",
        "x = len(e).__add__(1)",
    ]
    + ["x = e.encode()", "x = '{}'.format(1)", "solve.index = e"],
    "literals": ["x = b'1'", "x = 1.5"],
    "syntax": ["x = {1: 2}", "x = {*e}", "x = f'{e}'", "class A: pass", "global g", "assert e"],
    "order": ["x = e[0] < e[1]", "x = e >= '5'", "i = len(e); i = e; x = i < i", "x = 0 < e < e"]
    + ["i, j = e; x = i < j", "x = [i < i for i in e]; i = 1", "*i, j = 1, 2; x = i < i"],
}


@pytest.mark.parametrize("style", ["symbolic", "numeric"])
@pytest.mark.parametrize("rule, statement", [(r, s) for r in VIOLATIONS for s in VIOLATIONS[r]])
def test_each_violation_is_named_with_its_line(rule, statement, style):
    assert rules_broken(statement, style) == {(3, rule)}


@pytest.mark.parametrize(
    "statement", ["x = 1 & 2", "x = 1 | 2", "x = ~1", "x = 1 << 2", "e ^= 1", "e >>= 1"]
)
def test_bit_operations_are_for_the_numeric_style_alone(statement):
    assert rules_broken(statement, "symbolic") == {(3, "bitwise")}
    assert rules_broken(statement, "numeric") == set()


@pytest.mark.parametrize(
    "statement",
    [
        "x = e[-1], e[1::2], [*e, *e], len(e), not e",
        "x = D.index(e[0]) < D.index(e[1])",
        "i, j = D.index(e[0]), D.index(e[1]); k = i; x = k < j",
        "x = [c for c in D if c in e and c != '0']; x.append(x.pop())",
    ],
)
def test_what_the_rules_allow_passes(statement):
    assert rules_broken(statement, "symbolic") == set()


def test_a_program_must_define_solve():
    assert [violation.rule for violation in violations(ast.parse("def f(e): pass"), "numeric")] == [
        "entry"
    ]
