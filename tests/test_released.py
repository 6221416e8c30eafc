"""Programs written against a release keep working. Never change these to follow the code."""

import importlib
import re

import pytest

from tests.commands import ROOT, output_of, script

# As the docs of the first release had it.
NEW_QUESTION = """
from experiments.lab import size_plots, study
from experiments.lab.curves import transition_table
from listops import console


def main() -> int:
    this = study.Study(
        "medians", study.parser("Does the median's tie rule matter?", ["median"]).parse_args()
    )
    curves = this.run({tie: this.grid(ops="med", median=tie) for tie in ("upper", "lower")})
    return this.finish(transition_table(curves), size_plots.accuracy_panels({"med": curves}))


if __name__ == "__main__":  # workers import this file
    console.run(main)
"""
FLAGS = dict(
    line.split(maxsplit=1) for line in (ROOT / "tests/stored/flags.txt").read_text().splitlines()
)
PARTS = "tasks more-seeds models repeats width-128 width-128-slower short-equations transfer "
PARTS += "transplant triples steps random nesting data-size checks"


def test_the_released_way_to_ask_a_question(tmp_path):
    (path := tmp_path / "medians.py").write_text(NEW_QUESTION)
    said = output_of(path, "--quick", "--seeds", 1, "--workers", 1, "--out", tmp_path)
    assert re.search(r"^upper .* 3 +0\nlower .* 3 +0$", said, re.MULTILINE)
    assert {path.suffix for path in tmp_path.glob("medians.*")} == {".py", ".txt", ".csv", ".png"}


def test_the_released_way_to_fit_a_transition():
    from experiments.lab.transitions import Transition, fit_transition

    fit = fit_transition(
        [908, 2564, 4988], [[0.40, 0.42], [0.71, 0.66], [0.95, 0.9]], baseline=0.36
    )
    assert isinstance(fit, Transition) and fit.low < fit.midpoint < fit.high


@pytest.mark.parametrize("command", ["tests.benchmark.__main__", "tests.gpu.check"])
def test_the_commands_among_the_tests_stay(command):
    assert callable(importlib.import_module(command).main)


@pytest.mark.parametrize("name", FLAGS)
def test_every_released_flag_stays(name):
    offered = re.findall(r"[\w-]+", output_of(name, "--help", run=script))
    assert set(FLAGS[name].split()) <= set(offered)


def test_every_released_part_of_the_plan_stays():
    assert set(PARTS.split()) <= set(importlib.import_module("experiments.reproduce").parts())
