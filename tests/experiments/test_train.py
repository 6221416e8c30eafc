import json
import subprocess
import sys
import time

import numpy as np
import pytest

import minigpt
from experiments.lab import records
from experiments.lab.sweeps import runs, storing
from experiments.lab.training import data, loop, review
from experiments.lab.training.state import first_state
from listops.errors import Notice
from tests.commands import ROOT, assert_refused, output_of, python
from tests.experiments.tiny import TINY_FLAGS, contents, tiny

TRAIN = ["experiments/train.py", "--ops", "all3", *TINY_FLAGS]


def weights(folder):
    return minigpt.load(folder / "model.npz").stack.buffer


def untimed(record):
    return {key: value for key, value in record.items() if "seconds" not in key}


def test_a_model_learns_max_and_its_record_says_so(tmp_path):
    sizes = {"width": 16, "layers": 2, "batch": 32, "steps": 400, "test_equations": 50}
    record = runs.run(
        tiny(ops="max", depth=1, repeats=True, train_equations=3000, **sizes), tmp_path
    )
    assert record["exact"] > 0.9 > 0.5 > record["baseline"]
    model = minigpt.load(tmp_path / "model.npz")
    assert record["parameters"] == sum(tensor.size for tensor in model.parameters.values())
    np.testing.assert_array_equal(
        np.float32(record["digit_embeddings"]), model.parameters["token_embedding"][:10]
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "fork.npz",
        "model.npz",
        "result.json",
    ]


def test_how_often_a_run_is_evaluated_or_saved_changes_nothing(tmp_path):
    rare = runs.run(tiny(steps=120), tmp_path / "rare")
    often = runs.run(tiny(steps=120, evaluate_every=35, checkpoint_every=7), tmp_path / "often")
    np.testing.assert_array_equal(weights(tmp_path / "rare"), weights(tmp_path / "often"))
    assert [point["step"] for point in often["history"]] == [35, 70, 105, 120]
    assert often["history"][-1] == rare["history"][-1]


def test_a_killed_run_resumes_to_the_same_bits(tmp_path):
    command = [*TRAIN, "--steps", "1500", "--checkpoint-every", "30", "--evaluate-every", "200"]
    command += ["--curriculum", "100:max 1400:all3", "--weight-decay", "0.1", "--out"]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with subprocess.Popen(
        [sys.executable, *command, killed], cwd=ROOT, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None and saved_step(killed) < 210:
            time.sleep(0.01)
        child.kill()
    assert 210 <= saved_step(killed) < 1500
    output_of(*command, killed)
    output_of(*command, whole)
    np.testing.assert_array_equal(weights(killed), weights(whole))
    assert untimed(records.read_record(killed)) == untimed(records.read_record(whole))


def saved_step(folder):
    path = folder / "model.npz"
    return minigpt.storage.load_with_notes(path)[1]["steps"] if path.exists() else 0


def test_a_resumed_run_trains_only_the_rest_and_a_finished_one_not_at_all(tmp_path, capsys):
    settings = tiny(checkpoint_every=20, cooldown=0.1)
    state = next(loop.pauses([first_state(settings)], [data.load(settings)]))[0]
    storing.save_checkpoint(tmp_path, state)
    ticks = []
    list(runs.finish([runs.start(settings, tmp_path)], [tmp_path], ticks.append))
    assert len(ticks) == 10
    before = contents(tmp_path)
    with pytest.warns(Notice) as notices:
        assert runs.run(tiny(evaluate_every=3, cooldown=0.1), tmp_path)["steps"] == 30
    assert "reused" in str(notices[0].message) and "less often" in str(notices[1].message)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("finished", [True, False])
def test_a_folder_with_other_settings_is_refused_and_left_alone(tmp_path, finished):
    if finished:
        runs.run(tiny(), tmp_path)
    else:
        storing.save_checkpoint(tmp_path, first_state(tiny()))
    before = contents(tmp_path)
    assert_refused(python(*TRAIN, "--width", 12, "--out", tmp_path), "width 8 there, 12 here")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["checkpoint.npz", "model.npz", "result.json"])
def test_a_damaged_file_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_text('{"kind": ')
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        runs.run(tiny(), tmp_path)
    assert list(contents(tmp_path).values()) == [b'{"kind": ']


def test_a_newer_record_is_refused(tmp_path):
    record = runs.run(tiny(), tmp_path)
    (tmp_path / "result.json").write_text(json.dumps(record | {"format": 2}))
    with pytest.raises(ValueError, match="format version 2"):
        runs.run(tiny(), tmp_path)


def test_a_run_starts_from_its_parent_and_frozen_tensors_stay(tmp_path):
    runs.run(tiny(ops="max", heads=2), tmp_path / "parent")
    child = {"init_from": str(tmp_path / "parent"), "freeze": ["*embedding", "blocks.0.attn"]}
    runs.run(tiny(ops="sum", weight_decay=0.1, **child), tmp_path / "child")
    before, after = (minigpt.load(tmp_path / run / "model.npz") for run in ("parent", "child"))
    assert after.config.heads == 2
    for name, tensor in before.parameters.items():
        assert np.array_equal(tensor, after.parameters[name]) == (
            "embedding" in name or "attn" in name
        )
    with pytest.raises(ValueError, match="has width 8, but this run needs 12"):
        tiny(width=12, **child)


def test_a_file_counts_by_its_expressions(tmp_path):
    def identity(name, text):
        (tmp_path / name).write_text(text)
        return tiny(data=str(tmp_path / name)).identity

    assert identity("a", "(+12)") == identity("b", "2,max(1, 2)\r\n") != identity("a", "(+13)")


FALLING = [(1 - 0.003 * check, 1.0) for check in range(40)]


@pytest.mark.parametrize(
    "checks, reason",
    [
        ([(1.0, 1.0)] * 10, None),
        ([(1.0, 1.0)] * 11, "plateau"),
        ([(1 - 0.0002 * check, 1.0) for check in range(11)], "plateau"),
        ([(1 - 0.001 * check, 1.0) for check in range(40)], None),
        (FALLING[:1] + [(train, 1.003) for train, _ in FALLING[1:10]], None),
        (FALLING[:1] + [(train, 1.003) for train, _ in FALLING[1:11]], "overfitting"),
        (FALLING[:1] + [(train, 1.002) for train, _ in FALLING[1:]], None),
    ],
)
def test_the_stop_rule(checks, reason):
    assert review.stop_reason(checks) == reason


def test_each_run_of_a_stack_stops_by_itself(monkeypatch):
    monkeypatch.setattr(review, "FIRST_CHECK", 100)
    monkeypatch.setattr(review, "PATIENCE", 1)
    shared = {"steps": 300, "learning_rate": 1e-9, "train_equations": 1, "dtype": "float64"}
    starts = [first_state(tiny(stop_rule=rule, **shared)) for rule in (True, False)]
    starts.append(first_state(tiny(deviation=1e3, **shared)))
    ended = {run: (state.stopped, state.step) for run, state, _ in runs.finish(starts, None)}
    assert ended == {0: ("plateau", 200), 1: ("steps", 300), 2: ("diverged", 100)}


@pytest.mark.parametrize("protocol", ["laptop", "repeats", "paper", "paper-long"])
def test_every_protocol_trains(tmp_path, protocol):
    ((_, state, record),) = runs.finish([first_state(tiny(protocol=protocol))], [tmp_path])
    assert state.losses[-5:].mean() < state.losses[:5].mean()
    assert (record["stopped"], record["settings"]["protocol"]) == ("steps", protocol)


@pytest.mark.parametrize("rate", ["1e30", "1e3"])
def test_a_run_that_diverges_says_so_and_leaves_no_record(tmp_path, rate):
    done = python(*TRAIN, "--learning-rate", rate, "--out", tmp_path)
    assert done.returncode == 2
    assert "diverged" in done.stderr.splitlines()[-1]
    assert "Warning" not in done.stderr
    assert not (tmp_path / "result.json").exists()


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--heads 3", "heads do not divide"),
        ("--steps 0", "--steps must be at least 1"),
        ("--evaluate-every -1", "--evaluate-every"),
        ("--learning-rate nan", "finite"),
        ("--ops max,mean", "unknown operation"),
        ("--width 1000000", "GiB"),
        ("--train-equations 100000000000", "GiB"),
        ("--freeze tail", "matches no tensor"),
        ("--curriculum sum", "curriculum"),
        ("--context 5", "raise --context"),
        ("--depth 1 --train-equations 5000", "--repeats"),
        ("--init-from nowhere", "nowhere"),
        ("--data nowhere", "nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(tmp_path, flags, cause):
    assert_refused(python(*TRAIN, *flags.split(), "--out", tmp_path / "run"), cause)
    assert not (tmp_path / "run").exists()
