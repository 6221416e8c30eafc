"""The replication's plan, and the command that trains what it lacks."""

import sys
import tarfile
from collections import Counter
from dataclasses import asdict, replace

import pytest

from experiments import lab, replicate
from experiments.replicate import A, B, C
from tests.experiments import planted
from tests.experiments.tiny import contents


def ended(planned, accuracy=0.95, seconds=1):
    scores = dict(accuracy=accuracy, record={"seconds": seconds})
    return [planted.run(**asdict(s), **scores) for s in planned]


def test_the_plan_is_that_of_the_docs():
    assert [len(A), len(B), len(C)] == [88, 5 * 3 * 5 + 6 * 4 * 3, 5]
    assert {s.ops for s in A + B} == set(lab.TASKS) and {*A, *B, *C} < set(replicate.POSSIBLE)


def test_the_further_grids_are_those_of_the_docs_and_each_of_their_runs_is_stored():
    assert {name: len({*x}) for name, x in replicate.FURTHER.items()} == dict(
        patience=125, precision=20
    )
    for name, planned in replicate.FURTHER.items():
        with tarfile.open(lab.COMMITTED.parent / f"{name}.tar.xz") as archive:
            stored = {member.name for member in archive if member.isfile()}
        assert stored == {f"{name}/{s.name}/result.json" for s in planned}


def test_an_earlier_run_counts_only_if_it_took_as_many_steps():
    left = replicate.missing([])["A"]
    counted = Counter(s.ops for s in A if s not in left)
    assert counted == {"max": 1, "med": 8, lab.ALL3: 4, "sum": 10}
    assert [s.width for s in left] == sorted((s.width for s in left), reverse=True)


def test_a_task_gets_the_next_width_until_its_seeds_have_learned():
    own = ended(B)
    assert not replicate.missing(own)["B"]
    own += ended([s for s in B if (s.ops, s.width, s.seed) == ("min", 16, 2)], 0.6)
    for width in 24, 32, 48, 64, 96:
        wider = replicate.missing(own)["B"]
        assert [(s.ops, s.width, s.seed) for s in wider] == [("min", width, n) for n in range(5)]
        assert replicate.missing(own + ended(wider[:4], 0.1))["B"] == wider[4:]
        own += ended(wider, 0.1)
    assert not replicate.missing(own)["B"]


def test_a_further_seed_begins_only_within_the_budget_and_is_then_completed():
    fourth, spent = replicate.missing(own := ended(B))["B, seed 3"], 45 * 3_600
    assert len(fourth) == 24 and set(fourth) <= set(replicate.POSSIBLE)
    assert list(replicate.missing(own + ended(C[:1], seconds=spent))) == ["A", "C", "B"]
    left = replicate.missing(own + ended(fourth[:1], seconds=spent))
    assert left["B, seed 3"] == fourth[1:] and "B, seed 4" not in left


def test_the_weights_to_keep_are_of_each_tasks_narrowest_model_that_learned():
    planned = [s for s in A if s.ops == "max" and s.seed == 1]
    own = ended([planned[0], C[0]], 0.8) + ended(planned[1:])
    assert replicate.to_keep(lab.Runs(own)) == [planned[1].name]


@pytest.mark.usefixtures("no_workers")
def test_one_command_trains_what_is_missing_and_a_damaged_run_holds_up_none(tmp_path, monkeypatch):
    sizes = dict(width=4, steps=4, batch=2, context=16, train_equations=90)
    a, b, c = (replace(x[0], **sizes, validation_equations=4, test_equations=4) for x in (A, B, C))
    plan = dict(A=[a], B=[b], C=[c], POSSIBLE=[a, b, c, wider := replace(b, width=6)])
    for name, value in (plan | dict(WIDTHS=[4, 6], OTHERS=[b.ops])).items():
        monkeypatch.setattr(replicate, name, value)

    def status(*flags):
        monkeypatch.setattr(sys, "argv", ["replicate", "--out", str(tmp_path), *flags])
        return replicate.main()

    assert status("--dry-run") == 0 and not contents(tmp_path)
    (tmp_path / a.name).mkdir()
    (tmp_path / a.name / "result.json").write_text("{")
    assert status() == 1
    assert {x.parent.name for x in tmp_path.glob("*/best.npz")} == {b.name, c.name, wider.name}
    trained = contents(tmp_path)
    assert status() == 1 and contents(tmp_path) == trained
