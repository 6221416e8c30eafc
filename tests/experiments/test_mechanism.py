"""The mechanism's probes, on planted models whose algorithm is known, and as a user runs them."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

import listops
from experiments import lab
from experiments.lab import records
from experiments.lab.probes import codes, mechanism, trace
from experiments.lab.probes.forced import Steps
from listops import Task
from listops.digits import digits_of
from listops.tokens import TOKENS
from minigpt import GPT, Config
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import TINY

RANDOM = np.random.default_rng(0)


class Planted:
    """It reads the embeddings of a flat operation's three digits in one head of one layer, and
    `compute` turns them, (B, 3, C), into the digits' logits, (B, M)."""

    config = SimpleNamespace(layers=2, heads=2)

    def __init__(self, digits, compute):
        self.compute, self.tokens = compute, listops.encode(digits_of(len(digits)))
        self.parameters = {"token_embedding": np.zeros((len(TOKENS), digits.shape[1]))}
        self.parameters["token_embedding"][self.tokens] = digits

    def logits(self, tokens, tap):
        B, T = tokens.shape
        x = tap("embedding", self.parameters["token_embedding"][tokens])
        weights = tap("blocks.1.attn.weights", np.full((B, T, 2, T), 1 / T))
        seen = x[:, 3:6] * (weights[:, -1, 0, 3:6, None] > 0)
        found = np.zeros((B, T, len(TOKENS)))
        found[:, -1, self.tokens] = self.compute(seen)
        return found


def sets(ops, M):
    task = Task(ops, modulus=M)
    texts = (x for x in listops.generate(task, 1_600, depth=1) if len(x) == 6)
    equations = [listops.equation(text, task) for text in texts]
    return Steps.of(equations[::2], M), Steps.of(equations[1::2], M)


def adder(M, used, decoy):
    """Multiplies each frequency's phases. The decoy is the strongest in the embeddings."""
    phases = np.exp(2j * np.pi * np.outer(np.arange(M), [*used, decoy]) / M) * [*[1] * len(used), 3]

    def compute(x):
        return (x.copy().view(complex).prod(axis=1)[:, :-1] @ phases[:, :-1].conj().T).real

    return Planted(phases.view(float), compute)


@pytest.mark.parametrize("M, used, decoy", [(10, [2, 5], 1), (15, [3, 5], 7), (7, [2], 3)])
def test_a_planted_adders_frequencies_are_found(M, used, decoy):
    model, (validation, test) = adder(M, used, decoy), sets("sum", M)
    assert codes.frequencies(model, validation) == used
    kept, dropped, control = codes.of_frequencies(model, used, validation, test)
    assert kept == 1 and dropped < 2 / M and control < 0.7
    assert np.argmax(codes.power(model, M)) + 1 == decoy
    amplitudes, explained = codes.amplitudes(model, test)
    assert amplitudes == pytest.approx([float(k in used) for k in range(1, M // 2 + 1)], abs=1e-9)
    assert explained == pytest.approx(1)
    assert codes.degree(model, validation) > 2


def test_the_even_frequencies_give_the_sum_mod_5_and_not_its_parity():
    found = codes.remainders(adder(10, [2, 5], 1), sets("sum", 10)[1], codes.waves(10, [2, 4]))
    assert found["5"] == 1 and found["2"] == pytest.approx(0.5, abs=0.1)


def test_a_table_does_no_better_than_its_control_and_guessing_needs_no_frequency():
    def look_up(x):
        return np.eye(10)[(x + RANDOM.normal(0, 0.2, x.shape)).argmax(axis=2).sum(axis=1) % 10]

    table, (validation, test) = Planted(np.eye(10), look_up), sets("sum", 10)
    chosen = codes.frequencies(table, validation)
    kept, _, control = codes.of_frequencies(table, chosen, validation, test)
    assert len(chosen) >= 4 and kept > 0.9 and kept == pytest.approx(control, abs=0.05)
    assert codes.frequencies(GPT(Config(20, 16, 8, 1, 1)), validation) == []


def test_a_planted_number_line_is_found():
    digits = np.column_stack([np.arange(10), RANDOM.normal(size=(10, 5))])
    model = Planted(digits, lambda x: -np.abs(x[:, :, 0].max(axis=1)[:, None] - np.arange(10)))
    validation, test = sets("max", 10)
    assert codes.degree(model, validation) == 1
    kept, dropped, control = codes.of_degree(model, 1, test)
    assert kept == 1 and dropped < 0.2 and control < 0.3


def test_only_the_head_that_gathers_the_operands_misses_them():
    found = mechanism.heads(adder(10, [2, 5], 1), sets("sum", 10)[1])
    assert [(x["layer"], x["head"]) for x in found if x["blind"] < 0.9] == [(1, 0)]


@pytest.mark.parametrize("M", [2, 9, 10, 36])
def test_keeping_waves_agrees_with_numpys_transform(M):
    x, chosen = RANDOM.normal(size=(M, 3)), {1, M // 2}
    mask = np.isin(np.arange(M // 2 + 1), [0, *chosen])[:, None]
    expected = np.fft.irfft(np.fft.rfft(x, axis=0) * mask, M, axis=0)
    np.testing.assert_allclose(codes.waves(M, chosen) @ x, expected, atol=1e-12)


def test_each_step_has_its_writer_its_operands_and_its_result():
    steps = Steps.of(["s(%1(%C4))>(%13)>4=4e", "s(%12)=3e"], 13)
    ((_, (rows, writers), own),) = steps.batches
    assert (rows.tolist(), writers.tolist()) == ([0, 1, 1], [6, 13, 16])
    assert [np.flatnonzero(x).tolist() for x in own] == [[3, 4], [6, 7], [13, 14]]
    assert steps.right.tolist() == [3, 3, 4]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    own = {"heads": 2, "layers": 2, "keep_every": 10, "tied": True}
    return lab.train(ops="all3", out=tmp_path_factory.mktemp("run"), **TINY | own).folder


def test_the_command_follows_a_run_through_its_training(run, tmp_path):
    output_of("mechanism", "--run", run, "--out", tmp_path, "--head", 1, run=script)
    (found,) = json.loads((tmp_path / "mechanism.json").read_bytes())
    assert {"frequencies", "accuracy", "kept", "dropped", "control"} < set(found)
    assert [point["step"] for point in found["forming"]] == [10, 20, 30]
    for name in "accuracy", "kept", "dropped", "amplitudes":
        assert found["forming"][-1][name] == found[name]
    layouts = found["layouts"].values()
    exact = sum(each["exact"] * each["count"] for each in layouts) / TINY["test_equations"]
    assert exact == pytest.approx(lab.load(run).record["by_task"]["sum"]["exact"])
    assert {x.stem for x in tmp_path.glob("*.png")} == {"mechanism_0", "heads_0", "forming_0"}


def test_a_committed_model_adds_with_few_frequencies_in_its_first_layer(tmp_path, empty_figures):
    (folder,) = records.COMMITTED.glob("sum-w48-l2-s8-*")
    output_of("mechanism", "--run", folder, "--out", tmp_path, "--count", 100, run=script)
    (found,) = json.loads((tmp_path / "mechanism.json").read_bytes())
    assert found["frequencies"] == [1, 2, 4] and found["kept"] > found["control"] + 0.2
    assert [head["blind"] > 0.9 for head in found["heads"]] == [False, True]


@pytest.mark.parametrize("name", ["mechanism", "attention"])
def test_a_head_that_the_model_lacks_is_refused(run, tmp_path, name):
    assert_refused(script(name, "--run", run, "--out", tmp_path, "--head", 2), "from 0 to 1")
    assert not any(tmp_path.iterdir())


def test_the_walkthrough_shows_a_trained_models_own_numbers(run, monkeypatch):
    said = output_of("walkthrough", "--run", run, "max(3, 7)", run=script)
    logits = lab.load(run).model.logits([listops.encode("s(+37)>")])[0, -1]
    assert re.search(rf"^{re.escape(TOKENS[logits.argmax()])} +{logits.max():.3f} ", said, re.M)
    assert "They agree" in said
    monkeypatch.setattr(trace, "slope", lambda *_: 7.0)
    assert script("walkthrough", "--run", run).returncode == 1
    assert_refused(script("walkthrough", "--run", run, "--token", 99), "--token must be")
