"""The settings that the experiments beyond the study rest on."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import listops
import minigpt
from experiments.lab.analysis import history
from experiments.lab.sweeps import runs, sweep
from experiments.lab.training import data, review, triples
from experiments.lab.training.digits import digit_measures
from experiments.lab.training.state import first_state
from tests.experiments.tiny import tiny


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_a_set_flat_share_matches_tasks_on_their_numbers_of_operations(share):
    sizes = []
    for ops in "sum", "max,med,sum":
        texts = [
            data.expression_of(e) for e in data.load(tiny(ops=ops, flat_share=share)).train[ops]
        ]
        assert set(map(listops.split_of, texts)) == {"train"}
        sizes.append(Counter(text.count("(") for text in texts))
    assert sizes[0] == sizes[1]
    assert (sizes[0][1], sizes[0].total()) == (300 * share, 300)


@pytest.mark.parametrize("no_steps", [False, True])
def test_held_triples_occur_in_no_order_in_any_step_of_training(no_steps):
    settings = tiny(
        ops="sum", held_triples=0.2, train_equations=4000, test_equations=100, no_steps=no_steps
    )
    loaded, held = data.load(settings), triples.held(settings)

    def combined(tree):
        if isinstance(tree, int):
            return set()
        own = "".join(sorted(str(listops.evaluate(each)) for each in tree.operands))
        return {own}.union(*map(combined, tree.operands))

    def in_any(equations):
        return set().union(*(combined(listops.parse(each)) for each in equations))

    assert len(held) == 44
    every = {"".join(sorted(f"{number:03}")) for number in range(1000)}
    assert every - in_any(loaded.train["sum"]) == held
    sets = loaded.triples["sum"]
    assert in_any(sets["flat held"]) == held
    assert len(sets["flat held"]) + len(sets["flat other"]) == 1000
    assert all(in_any([each]) & held for each in sets["nested held"])
    assert sets["nested held"] and held.isdisjoint(
        in_any(sets["nested other"] + sets["flat other"])
    )


def test_a_transplant_takes_only_the_named_tensors(tmp_path):
    parent = tiny(ops="max")
    runs.run(parent, folder := sweep.folder_of(tmp_path, parent))
    child = replace(sweep.child_of(parent, tiny(ops="sum")), init_only=("blocks.*.attn",))
    assert (
        child.identity
        == tiny(ops="sum", init_from=str(folder), init_only=["blocks.*.attn"]).identity
    )
    fresh, trained = first_state(tiny()).model(), minigpt.load(folder / "model.npz")
    for name, tensor in (
        first_state(child, runs.parent_weights(child, tmp_path)).model().parameters.items()
    ):
        np.testing.assert_array_equal(
            tensor, (trained if "attn" in name else fresh).parameters[name]
        )


def test_a_number_line_is_straight_and_changes_nothing_else():
    plain, line = (first_state(tiny(number_line=on)).weights for on in (False, True))
    assert digit_measures(line[:80].reshape(10, 8))["order"] == pytest.approx(1)
    np.testing.assert_allclose(np.diff(line[:80].reshape(10, 8), 2, axis=0), 0, atol=1e-6)
    np.testing.assert_array_equal(plain[80:], line[80:])


def test_a_curriculum_that_waits_equals_a_fixed_one_from_where_the_rule_fired(monkeypatch):
    monkeypatch.setattr(review, "FIRST_CHECK", 100)
    monkeypatch.setattr(
        review, "stop_reason", lambda checks: "plateau" if len(checks) == 2 else None
    )

    def ended(**settings):
        ((_, state, _),) = runs.finish([first_state(tiny(ops="sum", steps=330, **settings))], None)
        return state

    waiting = ended(curriculum="0:max 50:sum", switch_on_stop=True)
    assert (waiting.switched, waiting.step) == (200, 330)
    np.testing.assert_array_equal(waiting.weights, ended(curriculum="200:max 250:sum").weights)


def test_models_are_kept_on_request(tmp_path):
    runs.run(tiny(keep_every=10), tmp_path)
    kept = sorted((tmp_path / "steps").iterdir())
    assert [int(re.sub(r"\D", "", path.name)) for path in kept] == [10, 20, 30]
    weights = [minigpt.load(path).stack.buffer for path in (*kept[1:], tmp_path / "model.npz")]
    assert not np.array_equal(weights[0], weights[1])
    np.testing.assert_array_equal(weights[1], weights[2])


def test_survival_counts_an_unfinished_run_only_until_its_end():
    def run(*accuracies):
        points = [
            {"step": 10 * n, "by_task": {"sum": {"accuracy": a}}}
            for n, a in enumerate(accuracies, 1)
        ]
        return {"history": points, "steps": points[-1]["step"]}

    seeds = [run(0.9, 1), run(0, 0), run(0, 0, 0.9), run(0, 0, 0, 0)]
    assert history.first_steps(seeds, "sum") == "10  >20  30  >40"
    steps, shares = history.survival(seeds, "sum", 0.9)
    assert dict(zip(steps, shares, strict=True)) == {0: 1, 10: 0.75, 20: 0.75, 30: 0.375, 40: 0.375}
