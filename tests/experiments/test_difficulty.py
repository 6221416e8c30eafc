"""The leak, and its contest with KC in worlds whose answer is known."""

import math
from collections import Counter
from itertools import product

import pytest

import listops
from experiments.lab import records
from experiments.lab.analysis import results
from experiments.lab.analysis.leak import leak
from experiments.lab.analysis.transitions import Transition
from experiments.lab.studies import difficulty, easy_sums
from listops import Task
from tests.commands import ROOT
from tests.experiments import planted


@pytest.mark.parametrize("name", ["sum", "nadd", "sum-latin"])
def test_with_uniform_digits_a_latin_square_leaks_nothing(name):
    assert leak(Task(name, modulus=7)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("name, weights", [("max", None), ("sum", [5, 1, 0, 2])])
def test_the_leak_is_what_a_sample_of_the_generator_gives(name, weights):
    task, joint, operand, result = Task(name, modulus=4), Counter(), Counter(), Counter()
    for text in listops.generate(task, count := 20_000, depth=1, digit_weights=weights):
        digits, (r,) = text[2:-1], listops.steps(text, task)
        for a in digits:
            for counter, key in (joint, (a, r)), (operand, a), (result, r):
                counter[key] += 1 / len(digits) / count
    bits = sum(p * math.log2(p / operand[a] / result[r]) for (a, r), p in joint.items())
    assert leak(task, weights) == pytest.approx(bits, abs=0.01)


@pytest.mark.parametrize(
    "truth, said", [(difficulty.LEAK, "The leak predicts better"), (difficulty.LAW, "KC predicts")]
)
def test_the_predictor_that_made_the_world_wins(monkeypatch, truth, said):
    slope = -4 if truth == difficulty.LEAK else 2
    sizes = {
        name: 1e4 * math.exp(slope * difficulty.PREDICTORS[truth](name)) for name in difficulty.ARMS
    }
    fits = {name: Transition(n, n, n, None, 1, 1e12) for name, n in sizes.items()}
    monkeypatch.setattr(difficulty, "transitions", lambda curves: fits)
    assert next(difficulty.answer(planted.setups("difficulty", [])["laptop"])).startswith(said)


def test_the_predictions_in_the_docs_are_those_of_the_recorded_tasks():
    """To within what another build of zlib does to KC."""
    (curves,) = difficulty.QUESTION.setups(results.read(records.COMMITTED))
    predicted = difficulty.predictions(difficulty.transitions(curves))
    lines = (ROOT / "docs/difficulty.md").read_text("utf-8").splitlines()
    rows = {cells[0]: cells for line in lines if (cells := line.strip("| ").split(" | "))}
    for name in difficulty.NEW:
        stated = [int(cell.replace(",", "")) for cell in rows[name][3:5]]
        found = [math.exp(predicted[by][name]) for by in (difficulty.LEAK, difficulty.LAW)]
        assert stated == pytest.approx(found, rel=0.06)


def test_a_pilot_is_confirmed_or_refuted_by_its_own_runs():
    runs = []
    for arm, seed in product(("more zeros", "more sevens"), range(3)):
        runs.append(run := planted.run(width=24, seed=seed, accuracy=1, **easy_sums.ARMS[arm]))
        run["by_task"]["sum"]["exact"] = 0.9 + planted.wobble(seed) / 50
    parts = easy_sums.as_piloted(planted.setups("easy_sums", runs)["laptop"])
    found = {part.name.split(":")[0]: part.verdict for part in parts if part.estimate.measured}
    assert found == {"more zeros, width 24": "supported", "more sevens, width 24": "contradicted"}
