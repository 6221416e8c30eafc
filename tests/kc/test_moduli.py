"""The measured programs at other moduli, and for a user's table."""

import ast
import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kc
import listops
from kc.programs import NUMERIC, SPELLINGS, spelled
from kc.rules import violations
from listops import Task
from listops.operations import OPERATIONS
from listops.strategies import expressions
from tests.commands import assert_refused, output_of, python
from tests.kc.test_programs import solver

ALL = ",".join(NUMERIC)
PROGRAMS = [(name, "symbolic", "tuples") for name in OPERATIONS if name != "med-floor"]
PROGRAMS += [(name, "numeric", "tuples") for name in (*NUMERIC, ALL)]
PROGRAMS += [("sum", "symbolic", spelling) for spelling in SPELLINGS[1:]]
PROGRAMS += [(f"{ALL},prod,table", "symbolic", "tuples")]


def lopsided(M):
    return [[(2 * a + b * b + 1) % M for b in range(M)] for a in range(M)]


@cache
def checked(name, style, spelling, M):
    task = Task(name, 1, modulus=M, table=lopsided(M))
    text = spelled(task, style, spelling)
    assert violations(ast.parse(text), style) == []
    return task, solver(text)


def agrees(task, solve, data):
    tree = data.draw(expressions(task, depth=4, operands=6))
    return int(solve(str(tree)), 36) == listops.evaluate(tree, task)


@pytest.mark.parametrize("program", PROGRAMS, ids="-".join)
@settings(max_examples=30)
@given(M=st.sampled_from([2, 7, 13]), data=st.data())
def test_each_program_keeps_the_rules_and_agrees_with_listops(program, M, data):
    assert agrees(*checked(*program, M), data)


@pytest.mark.parametrize("name, style", [(ALL, "numeric"), ("med,table", "symbolic")])
@settings(max_examples=30)
@given(st.data())
def test_at_the_largest_modulus(name, style, data):
    assert agrees(*checked(name, style, "tuples", 36), data)


def test_a_tables_kc_grows_with_the_square_and_an_orders_does_not():
    def growth(name):
        small, middle, large = (kc.complexity(Task(name, modulus=M)) for M in (4, 8, 16))
        return (large - middle) / (middle - small)

    assert growth("sum-random") > 3 and growth("max") < 3


def test_the_command_measures_and_checks_a_users_table(tmp_path):
    (table := tmp_path / "t.json").write_text(json.dumps(lopsided(4)))
    task, flags = Task("table", table=lopsided(4)), ("--style", "symbolic", "--table", table)
    rows = json.loads(output_of("-m", "kc", "--json", "--table", table))
    assert (rows[-5]["task"], rows[-5]["bytes"]) == ("table", kc.complexity(task))
    assert {row["modulus"] for row in rows} == {4}

    text, mine = output_of("-m", "kc", "--source", "table", *flags), tmp_path / "mine.py"
    mine.write_text(text)
    assert "solves every" in output_of("-m", "kc", "--check", mine, "--task", "table", *flags)
    mine.write_text(kc.source(Task("table", table=zip(*lopsided(4), strict=True))))
    assert "fails on (#01)" in python("-m", "kc", "--check", mine, "--task", "table", *flags).stdout
    assert_refused(python("-m", "kc", "--source", "max", *flags), "not in the task max")
