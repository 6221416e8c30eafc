import json
import subprocess
import sys

import pytest

import kc
from kc import trial
from kc.__main__ import main
from kc.programs import gzip_size
from listops.operations import OPERATIONS, Operation
from tests.commands import assert_refused
from tests.listops.test_command import run_main

MINE = '''\ufeff"""My solver."""
ORDER: str = "0123456789"

def solve(expression: str) -> str:
    best = "0"
    for character in expression:
        if character in ORDER and ORDER.index(character) > ORDER.index(best):
            best = character
    return best
'''


def command(*arguments):
    return run_main(main, *arguments)


def check(tmp_path, text, task="max", *more):
    (path := tmp_path / "mine.py").write_text(text, encoding="utf-8", newline="\r\n")
    return command("--check", path, "--task", task, "--style", "symbolic", *more)


def test_a_lawful_solver_gets_its_size_beside_ours(tmp_path):
    done = check(tmp_path, MINE)
    assert done.returncode == 0
    assert f"ours has {kc.complexity('max')}" in done.stdout
    own = check(tmp_path, kc.source("med"), "med").stdout.splitlines()[-1].split()
    assert own[0] == own[-1] == str(kc.complexity("med"))


def test_a_violation_is_found_before_anything_runs(tmp_path):
    done = check(tmp_path, f"{MINE}open({str(tmp_path / 'ran')!r}, 'w')\n")
    assert done.returncode == 1
    assert "line 10 breaks the rule 'built-ins'" in done.stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text, task, message",
    [
        (MINE, "min", "on (-01): it gives '1', not '0'"),
        (MINE.replace("in expression", "in expression[:9]"), "max", "on (+"),
        (MINE.replace("return best", "return best[1]"), "max", "on 0: it raises IndexError"),
        (MINE.replace("return best", "return ORDER.index(best)"), "max", "gives 0, not '0'"),
        (MINE + "ORDER[10]\n", "max", "while loading"),
    ],
)
def test_a_wrong_solver_gets_its_smallest_failure(tmp_path, text, task, message):
    done = check(tmp_path, text, task)
    assert done.returncode == 1
    assert message in done.stdout


def test_a_failure_on_a_long_expression_is_shrunk(tmp_path):
    done = check(tmp_path, MINE.replace("in expression", "in expression[:30]"))
    shown = done.stdout.split("fails on ")[1].split(":")[0]
    assert len(shown) <= 36 and shown.count("1") == 1 and not set(shown) & set("23456789")


def test_a_solver_that_never_ends_is_stopped(tmp_path):
    endless = MINE.replace("    return", "    while expression == '3': pass\n    return")
    assert "on 3: it is still running" in check(tmp_path, endless, "max", "--time-limit", 2).stdout


@pytest.mark.parametrize(
    "text, cause",
    [("def solve(:", "line 1"), ("\nreturn 1", "line 2"), ("#" * 100_001, "limit")],
    ids=["syntax", "return", "long"],
)
def test_a_file_that_is_no_program_gets_one_line(tmp_path, text, cause):
    assert_refused(check(tmp_path, text), cause)


def test_a_task_without_a_numeric_solver_is_refused():
    assert_refused(command("--source", "prod", "--style", "numeric"), "no numeric solver")


def test_a_solver_that_breaks_a_rule_still_gets_its_size(tmp_path):
    done = check(tmp_path, "@print(1)\ndef solve(text):\n    return sorted(text)[-1]\n")
    size = gzip_size("@print(1)\ndef solve(a):return sorted(a)[-1]")
    assert done.returncode == 1 and abs(int(done.stdout.splitlines()[-1].split()[0]) - size) <= 1


def test_a_looping_solver_ends_even_if_nobody_stops_it():
    message = json.dumps(["def solve(a):\n while True: pass", [], [["1", "1"]]]).encode()
    command = [sys.executable, "-c", trial.RUNNER, "0"]
    assert subprocess.run(command, input=message, capture_output=True, timeout=60).stdout == b"."


@pytest.mark.parametrize("symbol", "%+^")
def test_an_operation_that_no_part_computes_has_no_complexity(monkeypatch, symbol):
    def alternating(digits):
        return (sum(digits[::2]) - sum(digits[1::2])) % 10

    name = f"alternating{ord(symbol)}"
    monkeypatch.setitem(OPERATIONS, name, Operation(symbol, lambda task: alternating))
    with pytest.raises(ValueError, match="no symbolic solver"):
        kc.complexity(name)
