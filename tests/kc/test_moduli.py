"""The measured programs at other moduli, and for a user's table."""

import json

import pytest

import kc
from kc.programs import NUMERIC, SPELLINGS
from listops import Task
from listops.operations import OPERATIONS
from tests.commands import assert_refused
from tests.kc.test_check import command
from tests.kc.test_programs import assert_solves

ALL = ",".join(NUMERIC)
PROGRAMS = [(name, "symbolic", "tuples") for name in OPERATIONS if name != "med-floor"]
PROGRAMS += [(name, "numeric", "tuples") for name in (*NUMERIC, ALL)]
PROGRAMS += [("sum", "symbolic", spelling) for spelling in SPELLINGS[1:]]
PROGRAMS += [(f"{ALL},prod,table", "symbolic", "tuples")]


def lopsided(M):
    return [[(2 * a + b * b + 1) % M for b in range(M)] for a in range(M)]


@pytest.mark.parametrize("name, style, spelling", PROGRAMS)
@pytest.mark.parametrize("M", [2, 7])
def test_each_program_keeps_the_rules_and_agrees_with_listops(name, style, spelling, M):
    assert_solves(Task(name, 1, modulus=M, table=lopsided(M)), style, spelling, flat=400)


@pytest.mark.parametrize(
    "name, style, M",
    [
        (ALL, "numeric", 36),
        (f"{ALL},prod,table", "symbolic", 13),
        ("max-random,med-random,sum-latin", "symbolic", 13),
    ],
)
def test_with_letters_for_digits(name, style, M):
    assert_solves(Task(name, 1, modulus=M, table=lopsided(M)), style, "tuples", flat=M * M)


def test_a_tables_kc_grows_with_the_square_and_an_orders_does_not():
    def growth(name):
        small, middle, large = (kc.complexity(Task(name, modulus=M)) for M in (4, 8, 16))
        return (large - middle) / (middle - small)

    assert growth("sum-random") > 3 and growth("max") < 3


def test_the_command_measures_and_checks_a_users_table(tmp_path):
    (table := tmp_path / "t.json").write_text(json.dumps(lopsided(3)))
    task, flags = Task("table", table=lopsided(3)), ("--style", "symbolic", "--table", table)
    rows = json.loads(command("--json", "--table", table).stdout)
    assert (rows[-5]["task"], rows[-5]["bytes"]) == ("table", kc.complexity(task))
    assert {row["modulus"] for row in rows} == {3}

    text, mine = command("--source", "table", *flags).stdout, tmp_path / "mine.py"
    mine.write_text(text)
    assert "solves every" in command("--check", mine, "--task", "table", *flags).stdout
    mine.write_text(kc.source(Task("table", table=zip(*lopsided(3), strict=True))))
    assert "fails on (#01)" in command("--check", mine, "--task", "table", *flags).stdout
    assert_refused(command("--source", "max", *flags), "not in the task max")
