"""A run is reused only by the code that made it."""

import json

import pytest

from experiments import lab
from experiments.lab import curriculum
from experiments.lab.data import batches, drawing, triples
from experiments.lab.data.attempts import Attempt
from experiments.lab.training import fingerprint, scoring, steps, stopping
from listops import equations, generator, operations
from minigpt import adam, layers, storage
from tests.commands import ROOT, assert_refused, script
from tests.experiments.tiny import QUIET, TINY, TINY_FLAGS, contents, tiny

pytestmark = pytest.mark.usefixtures("empty_figures")
TRAIN = "train", "--ops", "max,sum", *TINY_FLAGS, "--out"
OTHER_SUM = operations.Operation("%", lambda task: lambda x: (sum(x) + (len(x) > 4)) % 10)


@pytest.fixture
def edit(monkeypatch):
    """Like an edit to the source and a new process, which remembers nothing."""
    caches = fingerprint._of_operation, fingerprint._of_batches
    caches += operations._rules, equations._flat_values

    def forget():
        for cache in caches:
            cache.cache_clear()

    def change(place, name, value):
        monkeypatch.setitem(place if isinstance(place, dict) else vars(place), name, value)
        forget()

    yield change
    monkeypatch.undo()
    forget()


@pytest.mark.parametrize(
    "place, name, value, part",
    [
        (layers, "relu_forward", lambda x: x.clip(0, 20), "forward pass"),
        (layers, "EPSILON", 1e-6, "forward pass"),
        (layers, "relu_backward", lambda dy, y: dy, "backward pass"),
        (batches, "LENGTH_GROUPS", 2, "batches"),
        (adam, "BETA2", 0.99, "optimiser"),
        (adam, "EPSILON", 1e-9, "optimiser"),
        (operations.OPERATIONS, "sum", OTHER_SUM, "operations"),
    ],
)
def test_a_changed_formula_is_noticed(stored, edit, place, name, value, part):
    before = contents(stored)
    edit(place, name, value)
    for folder in stored.iterdir():
        assert_refused(script(*TRAIN, folder), folder, part)
    asked = script("ask", "--run", stored / "finished", "(+12)")
    assert (part in asked.stderr) == (part in ("forward pass", "operations"))
    assert asked.returncode == 0 and contents(stored) == before


def test_a_refactor_and_an_edit_to_another_task_pass(stored, edit):
    edit(layers, "column_sums", lambda x: x[..., ::-1, :].sum(axis=-2))
    edit(layers, "relu_forward", lambda x: (x + abs(x)) / 2)
    edit(operations.OPERATIONS, "min", OTHER_SUM._replace(symbol="-"))
    done = script(*TRAIN, stored / "finished")
    assert done.returncode == 0 and "reused" in done.stderr


def later(shares):
    return lambda plan, steps: shares(plan, 0.8 * steps)


def cubed(sampler):
    return lambda weights, random: sampler(tuple(x**3 for x in weights), random)


def decaying(usual):
    return lambda stack, rate, decay, **more: usual(stack, rate, 1.01 * decay, **more)


def always_unique(usual):
    return lambda *given, **more: usual(*given, **more | {"unique": True})


def by_last_answer(_):
    return property(lambda x: x.written.rpartition("=")[2][:1] == x.equation[-2])


@pytest.mark.parametrize(
    "settings, place, name, change",
    [
        (dict(curriculum="5:max 9:sum"), curriculum.Curriculum, "shares", later),
        (dict(digit_weights=[1, 2] * 5), generator, "_digit_sampler", cubed),
        (dict(weight_decay=0.01), steps, "Adam", decaying),
        (dict(held_triples=0.3), triples, "held", lambda f: lambda s: set(sorted(f(s))[::2])),
        (dict(flat_share=0.5), drawing, "shuffled", lambda _: lambda x, *_: x[::-1]),
        (dict(repeats=True), drawing.listops, "generate", always_unique),
        (dict(stop_rule=True), stopping, "GAIN", lambda x: 1.2 * x),
        (dict(stop_rule=True), stopping, "FIRST_CHECK", lambda x: x + 100),
        ({}, Attempt, "correct", by_last_answer),
        ({}, scoring, "SPARE_TOKENS", lambda x: x - 1),
    ],
)
def test_an_edit_to_what_a_run_uses_is_noticed(monkeypatch, settings, place, name, change):
    before, plain = fingerprint.of(s := tiny(**settings)), fingerprint.of(tiny())
    monkeypatch.setattr(place, name, change(getattr(place, name)))
    assert fingerprint.edited(before, s)
    assert bool(fingerprint.edited(plain, tiny())) == (not settings)


@pytest.mark.parametrize(
    "more", [dict(flat_share=0.1), dict(held_triples=0.9), dict(digit_weights=[1, 0])]
)
def test_a_run_with_few_expressions_has_a_fingerprint(more):
    assert fingerprint.of(tiny(ops="sum", modulus=2, depth=1, operands=9, **more))["training"]


@pytest.mark.parametrize("parts", ["behaviour.json", None])
def test_an_older_run_is_held_to_the_released_code(monkeypatch, parts):
    older = json.loads((ROOT / "tests/stored" / parts).read_bytes()) if parts else {}
    assert fingerprint.edited(older, lab.Settings()) == []
    monkeypatch.setattr(Attempt, "correct", True)
    assert fingerprint.edited(older, lab.Settings()) == ["scores"]


def test_every_committed_model_has_todays_fingerprint():
    for path in (paths := [*lab.COMMITTED.glob("*/*.npz")]):
        notes = storage.load_with_notes(path)[1]
        assert "forward pass" in notes["behaviour"]
        assert fingerprint.edited(notes["behaviour"], lab.Settings.of(notes)) == []
    assert paths


def test_a_worker_that_lacks_an_edit_trains_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(Attempt, "correct", True)
    with pytest.raises(ValueError, match="worker's code differs in the scores"):
        lab.sweep(ops="max", seeds=1, out=tmp_path, **TINY | QUIET)
    assert not contents(tmp_path)
