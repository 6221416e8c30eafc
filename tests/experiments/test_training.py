"""One run. Whatever happens on its way, the oracle is a run that went straight through."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest

import listops
import minigpt
from experiments import lab
from experiments.lab.display import style
from experiments.lab.training import checkpoints, loop, monitor, scoring, stopping
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import first_state
from listops.errors import Notice
from minigpt import layers
from tests.commands import ROOT, assert_refused, output_of, script
from tests.experiments.tiny import (
    TINY_FLAGS,
    contents,
    extend,
    interrupted_at,
    outcome,
    tiny,
    train,
    weights,
)
from tests.minigpt.test_compiled import pytestmark as needs_compiler

pytestmark = pytest.mark.usefixtures("empty_figures")
TRAIN = "train", "--ops", "max", *TINY_FLAGS
COMMAND = [sys.executable, "-m", "experiments.train", *TRAIN[1:]]
# At these rates the loss jumps about, so a run's best weights are not its last.
JUMPY = dict(ops="sum", learning_rate=0.3, cooldown=0, dtype="float64", steps=60, evaluate_every=3)
PAPER = dict(protocol="paper", context=32, batch=2, width=4, dtype="float64", learning_rate=0.1)
PAPER |= dict(steps=1500, evaluate_every=10_000)


@pytest.fixture
def updates(monkeypatch, no_rehearsal):
    """The steps that are taken after the fingerprint's three."""
    taken, usual = [], minigpt.Adam.update

    def update(adam, gradient):
        taken.extend([adam.steps] if adam.steps >= 3 else [])
        usual(adam, gradient)

    monkeypatch.setattr(minigpt.Adam, "update", update)
    return taken


@pytest.fixture
def early_rule(monkeypatch):
    monkeypatch.setattr(stopping, "FIRST_CHECK", 100)
    monkeypatch.setattr(stopping, "PATIENCE", 2)


def test_a_model_learns_max_and_its_record_says_so(tmp_path):
    sizes = dict(width=16, layers=2, batch=32, steps=400, train_equations=3000, test_equations=50)
    run = train(tmp_path, depth=1, repeats=True, **sizes)
    record, tensors = run.record, run.model.parameters
    assert record["exact"] > 0.9 > 0.5 > record["baseline"] and run.learned
    assert record["parameters"] == sum(tensor.size for tensor in tensors.values())
    assert (np.float32(record["digit_embeddings"]) == tensors["token_embedding"][:10]).all()
    assert {path.name for path in tmp_path.iterdir()} == {"fork.npz", "model.npz", "result.json"}


def test_how_often_a_run_is_scored_or_saved_changes_nothing(tmp_path):
    rare = train(tmp_path / "rare", steps=120)
    often = train(tmp_path / "often", steps=120, evaluate_every=35, checkpoint_every=7)
    assert weights(rare.weights) == weights(often.weights)
    assert [point["step"] for point in often.record["history"]] == [35, 70, 105, 120]
    assert often.record["history"][-1] == rare.record["history"][-1]


def test_a_killed_command_resumes_in_python_to_the_same_bits(tmp_path):
    given = dict(steps=1500, checkpoint_every=30, evaluate_every=200, keep_every=200)
    given |= dict(curriculum="9:max 1400:all3")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    killed = tmp_path / "killed"
    with subprocess.Popen([*COMMAND, *flags, "--out", killed], cwd=ROOT) as child:
        while child.poll() is None and not (killed / "steps").exists():
            time.sleep(0.01)
        child.kill()
    assert 180 <= checkpoints.find(killed, tiny(ops="max", **given)).step < 1500
    assert outcome(train(killed, **given)) == outcome(train(tmp_path / "whole", **given))


def test_a_resumed_run_trains_only_the_rest_and_a_finished_one_not_at_all(tmp_path, updates):
    with interrupted_at(25):
        train(tmp_path, checkpoint_every=20)
    record, before = train(tmp_path).record, contents(tmp_path)
    with pytest.warns(Notice) as notices:
        assert train(tmp_path, evaluate_every=3).record == record
    assert "reused" in str(notices[0].message) and "--evaluate-every" in str(notices[1].message)
    assert updates == [*range(3, 25), *range(20, 30)] and contents(tmp_path) == before


def test_the_last_weights_are_saved_before_they_are_scored(tmp_path, monkeypatch, no_rehearsal):
    whole = train(tmp_path / "whole")
    monkeypatch.setattr(scoring, "attempts", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        train(tmp_path / "cut")
    assert weights(tmp_path / "cut/model.npz") == weights(whole.weights)


@pytest.mark.parametrize(
    "given",
    [
        {"keep_every": 8},
        {"cooldown": 0, "evaluate_every": 7},
        {"cooldown": 1},
        {"steps": 1},
        {"warmup": 40, "weight_decay": 0.1, "freeze": "ln_f", "tied": True},
        {"curriculum": "5:max 50:sum", "batching": "windows", "context": 16},
    ],
    ids=str,
)
def test_an_extended_run_is_the_longer_run_and_can_be_extended_again(tmp_path, given):
    run = train(tmp_path / "short", **given)
    before = contents(tmp_path / "short")
    for steps in 47, 130:
        run = extend(run, tmp_path / f"to-{steps}", steps=steps)
        assert outcome(run) == outcome(train(tmp_path / str(steps), **given | {"steps": steps}))
    assert contents(tmp_path / "short") == before


def test_an_extension_repeats_only_the_cooldown(tmp_path, updates):
    short = train(tmp_path / "short")
    updates.clear()
    flags = "--steps", 40, "--evaluate-every", 10, "--out", tmp_path / "long"
    assert "after step 19" in script("train", "--extend", short.folder, *flags).stderr
    assert updates == list(range(19, 40))  # at step 18 the rate is still at its peak
    assert [point["step"] for point in lab.load(flags[-1]).record["history"]] == [20, 30, 40]


@pytest.mark.parametrize("step", [10, 19, 20])
def test_a_run_that_was_interrupted_near_its_fork_still_keeps_it(tmp_path, step):
    with interrupted_at(step):
        train(tmp_path / "short", checkpoint_every=1)
    with pytest.raises(ValueError, match="unfinished"):
        extend(tmp_path / "short", tmp_path / "long", steps=40)
    long = extend(train(tmp_path / "short"), tmp_path / "long", steps=40)
    assert outcome(long) == outcome(train(tmp_path / "whole", steps=40))


def test_in_an_extension_a_file_may_move_but_not_change_and_a_parent_may_be_gone(tmp_path):
    (rows := tmp_path / "rows").write_text("\n".join(listops.generate("max", 50)))
    given = {"data": rows, "init_from": train(tmp_path / "parent")}
    short, whole = train(tmp_path / "short", **given), train(tmp_path / "40", **given, steps=40)
    parent, moved = (tmp_path / "parent").rename(tmp_path / "p"), rows.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="--data"):
        extend(short, tmp_path / "long", steps=40, init_from=parent)
    shutil.rmtree(parent)
    rows.write_text("max(1, 2)")
    for other in rows, None:
        with pytest.raises(ValueError, match="does not hold"):
            extend(short, tmp_path / "long", steps=40, data=other)
    long = extend(short, tmp_path / "long", steps=40, data=moved)
    assert weights(long.weights) == weights(whole.weights)


def test_what_cannot_be_extended_gets_one_line_and_no_folder(tmp_path):
    def longer(run, flags="--steps 40", out=tmp_path / "long"):
        return script("train", "--extend", run, *flags.split(), "--out", out)

    short, decaying = train(tmp_path / "short").folder, train(tmp_path / "other", decay=0.5).folder
    assert_refused(longer(decaying), "--decay", "--init-from")
    assert_refused(longer(ROOT / "tests/stored/format-1/finished"), "fork.npz", "--init-from")
    assert_refused(longer(short, ""), "--steps")
    assert_refused(longer(short, "--steps 30"), "above the 30")
    assert_refused(longer(short, "--steps 40 --learning-rate 0.1"), "--learning-rate", 0.005)
    assert_refused(longer(short, out=short), "steps 30 there, 40 here")
    shutil.copy(train(tmp_path / "seed", seed=1).folder / "fork.npz", short)
    assert_refused(longer(short), "seed 1 there, 0 here")
    assert not (tmp_path / "long").exists()


def test_the_best_weights_are_those_of_the_run_that_ends_there_and_are_the_model(tmp_path):
    run = train(tmp_path / "long", **JUMPY)
    _, step = min((point["validation_loss"], point["step"]) for point in run.record["history"])
    short = train(tmp_path / "short", **JUMPY | {"steps": step})
    best = dict(run.record["at_best_point"])
    assert 3 < best.pop("step") == step < 57 and "digit_embeddings" in best
    assert best == {name: short.record[name] for name in best}
    files = short.folder / "model.npz", run.folder / "best.npz", run.folder / "model.npz"
    assert run.model.stack.buffer.tobytes() == weights(files[0]) == weights(files[1])
    asked = [output_of("ask", "--run", x, "(%1(%23))", run=script) for x in (run.folder, *files)]
    assert asked[0] == asked[1] == asked[2] != asked[3]
    parents = [tiny(init_from=x).init_digest for x in (run, files[2], files[1])]
    assert parents[0] == parents[2] != parents[1]
    child = train(tmp_path / "child", init_from=run, dtype="float64", learning_rate=1e-300, steps=1)
    assert weights(child.weights) == weights(files[1])

    with interrupted_at(58):
        train(tmp_path / "resumed", **JUMPY, checkpoint_every=57)
    assert outcome(train(tmp_path / "resumed", **JUMPY)) == outcome(run)


@pytest.mark.parametrize("falling", [{"cooldown": 0.4}, {"cooldown": 0, "decay": 0.1}])
def test_a_run_whose_rate_falls_keeps_only_its_last_weights(tmp_path, falling):
    run = train(tmp_path, **falling)
    assert run.record["at_best_point"] is None and not (tmp_path / "best.npz").exists()


FALLING = [1 - 0.003 * check for check in range(40)]


@pytest.mark.parametrize(
    "training, validation, reason",
    [
        ([1] * 10, [1] * 10, None),
        ([1] * 11, [1] * 11, "plateau"),
        ([1 - 0.0002 * check for check in range(11)], [1] * 11, "plateau"),
        ([1 - 0.001 * check for check in range(40)], [1] * 40, None),
        (FALLING[:10], [1] + [1.003] * 9, None),
        (FALLING[:11], [1] + [1.003] * 10, "overfitting"),
        (FALLING, [1] + [1.002] * 39, None),
    ],
)
def test_the_stop_rule_wants_ten_checks_without_gain(training, validation, reason):
    assert stopping.reason(list(zip(range(40), training, validation, strict=False))) == reason


def test_a_record_explains_its_stop_and_one_past_the_stop_holds_that_too(tmp_path, early_rule):
    run = train(tmp_path / "stopped", **PAPER, keep_every=100)
    record, end = run.record, run.record["steps"]
    checks = [tuple(check.values()) for check in record["checks"]]
    assert [step for step, *_ in checks] == list(range(100, end + 1, 100))
    assert (stopping.reason(checks[:-1]), stopping.reason(checks)) == (None, record["stopped"])
    step, _, loss = min(checks, key=lambda check: check[2])
    assert record["at_best"]["step"] == step < end
    assert record["at_best"]["validation_loss_windows"] == loss

    given = {"past_stop": True, "steps": end + 200, "keep_every": 100}
    with interrupted_at(end + 50):
        train(tmp_path / "past", **PAPER | given, checkpoint_every=100)
    past = train(tmp_path / "past", **PAPER | given)
    assert (past.record["steps"], past.record["stopped"]) == (end + 200, "steps")
    assert {"steps", "stopped", "by_task", "at_best"} < set(there := past.record["at_stop"])
    assert there == {name: record[name] for name in there}
    assert outcome(extend(run, tmp_path / "extended", **given)) == outcome(past)
    with pytest.warns(Notice, match="--past-stop"):
        assert extend(run, tmp_path / "same", steps=2000).record["checks"] == record["checks"]


def test_the_stop_rule_can_start_a_curriculum_and_then_waits_for_it(tmp_path, early_rule):
    ramp = dict(ops="sum", curriculum="0:max,med 200:sum", switch_on_stop=True, steps=3000)
    record = train(tmp_path, **PAPER | ramp).record
    switch, end = record["switched"], record["steps"]
    steps = [*range(100, switch + 1, 100), *range(switch + 300, end + 1, 100)]
    assert [check["step"] for check in record["checks"]] == steps
    assert [point["step"] for point in record["history"]] == [switch, end]
    assert record["at_best"]["step"] > switch


def test_each_run_of_a_stack_ends_by_itself(tmp_path, early_rule):
    shared = dict(steps=400, learning_rate=1e-9, train_equations=1, dtype="float64")
    own = {"plateau": {"stop_rule": True}, "steps": {}, "diverged": {"deviation": 1e3}}
    states = [first_state(tiny(**shared, **own[name]), tmp_path / name) for name in own]
    loop.loop(states, Monitor())
    assert [(x.stopped, x.step) for x in states] == list(zip(own, (300, 400, 100), strict=True))
    assert {path.parent.name for path in tmp_path.glob("*/result.json")} == {"plateau", "steps"}


def test_a_child_inherits_shape_and_task_and_its_frozen_tensors_stay(tmp_path):
    own = dict(heads=2, activation="gelu", table_seed=3, median="lower", no_steps=True, modulus=7)
    parent = train(tmp_path / "parent", **own)
    given = dict(ops="sum", init_from=parent, freeze=["*embedding", "blocks.0.attn"])
    child = train(tmp_path / "child", **given, weight_decay=0.1)
    assert {name: getattr(child.settings, name) for name in own} == own
    for name, tensor in parent.model.parameters.items():
        stayed = np.array_equal(tensor, child.model.parameters[name])
        assert stayed == ("embedding" in name or "attn" in name)
    assert tiny(**given, table_seed=0).table_seed == 0
    with pytest.raises(ValueError, match="width 8, but this run needs 12"):
        tiny(**given, width=12)


@pytest.mark.parametrize("rate", [1e30, 1e3, None])
def test_a_diverged_or_unfinished_run_is_no_parent_but_its_model_file_is(tmp_path, rate):
    if rate:
        assert_refused(script(*TRAIN, "--learning-rate", rate, "--out", tmp_path), "diverged")
    else:
        with interrupted_at(25):
            train(tmp_path, checkpoint_every=10)
    child = *TRAIN, "--seed", 1, "--out", tmp_path / "child", "--init-from"
    assert_refused(script(*child, tmp_path), "unfinished or diverged")
    assert script(*child, tmp_path / "model.npz").returncode == 0
    assert not (tmp_path / "result.json").exists()


@pytest.mark.parametrize("activation", ["relu", "gelu"], ids=["compiled", "numpy"])
def test_any_count_of_threads_gives_the_same_bits(tmp_path, activation, monkeypatch):
    started, usual = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda x: started.append(x.name) or usual(x))
    given, found = dict(width=32, batch=256, steps=3, activation=activation), []
    for count, cores in (1, 4), (2, 1), (5, 1), (None, 4), (None, 1):
        monkeypatch.setattr("loky.cpu_count", lambda cores=cores: cores)
        started.clear()
        found.append(outcome(train(tmp_path / f"{count}-{cores}", **given, threads=count)))
        assert any("Pool" in name for name in started) == ((count or cores) > 1)
    assert all(each | {"settings": 0} == found[0] | {"settings": 0} for each in found)


@needs_compiler
def test_without_a_compiler_it_is_the_same_run_with_other_rounding(tmp_path, monkeypatch):
    compiled = train(tmp_path / "c")
    monkeypatch.setenv("CC", "no-such-compiler")
    assert script(*TRAIN, "--out", tmp_path / "numpy").stderr.count("C compiler") == 1
    numpy = lab.load(tmp_path / "numpy")
    assert compiled.record["compiled"] and not numpy.record["compiled"]
    assert 0 < abs(compiled.model.stack.buffer - numpy.model.stack.buffer).max() < 1e-3


@needs_compiler
def test_a_function_replaced_in_a_notebook_trains_the_next_run(tmp_path, monkeypatch):
    assert train(tmp_path / "before").model.parameters["blocks.0.ffn.up.bias"].any()
    monkeypatch.setattr(layers, "relu_backward", lambda dy, y: 0 * dy)
    with pytest.warns(Notice, match="formulas are used"):
        assert not train(tmp_path / "after").model.parameters["blocks.0.ffn.up.bias"].any()


def test_training_reads_its_data_from_a_pipe(tmp_path):
    (path := tmp_path / "rows").write_text("\n".join(listops.generate("max", 50)))
    command = [*COMMAND, "--data", "-", "--out", tmp_path / "piped"]
    subprocess.run(command, cwd=ROOT, input=path.read_bytes(), check=True)
    assert weights(tmp_path / "piped/model.npz") == weights(train(tmp_path, data=path).weights)


def test_a_log_gets_a_line_at_each_evaluation_and_a_quiet_run_none(tmp_path, capsys):
    log = script(*TRAIN, "--evaluate-every", 10, "--out", tmp_path / "run").stderr
    history = train(tmp_path / "quiet", evaluate_every=10).record["history"]
    found = re.findall(r"^run: step (\d+) of 30, loss ([\d.]+)", log, re.MULTILINE)
    assert found == [(str(point["step"]), f"{point['train_loss']:.4f}") for point in history]
    assert log.count("\n") == 3 and capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_bar_with_the_loss_and_the_accuracy(tmp_path, monkeypatch):
    termios, (ours, theirs), shown = pytest.importorskip("termios"), os.openpty(), b""
    termios.tcsetwinsize(theirs, (24, 160))
    monkeypatch.setenv("TQDM_MININTERVAL", "0")
    flags = "--steps", "2000", "--evaluate-every", "500", "--out", tmp_path  # past the bar's delay
    with subprocess.Popen([*COMMAND, *flags], cwd=ROOT, stderr=theirs), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert re.search(rb"\d+/2000 \[.*loss \d\.\d{4}, accuracy \d", shown) and b"\n" not in shown
    assert (tmp_path / "learning.png").read_bytes()[1:4] == b"PNG"


def test_a_run_is_drawn_while_it_trains_unless_it_is_about_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(style, "save", save := Mock())
    for seconds, pictures in (1_000, 1), (0, 3):
        monkeypatch.setattr(monitor, "DRAW_EVERY", seconds)
        save.reset_mock()
        train(tmp_path / str(seconds), evaluate_every=10, format="png")
        assert save.call_count == pictures


def test_without_compiled_a_run_has_the_same_identity_and_needs_no_compiler(tmp_path, monkeypatch):
    usual = train(tmp_path / "usual").record
    monkeypatch.setenv("CC", "false")
    done = script(*TRAIN, "--no-compiled", "--out", tmp_path / "plain")
    (row,) = lab.table(tmp_path / "plain")
    assert (row["identity"], row["compiled"], row["products"]) == (
        usual["identity"],
        False,
        "float32",
    )
    assert row["validation_loss"] == pytest.approx(usual["validation_loss"], rel=1e-4)
    assert "compiler" not in done.stderr


def test_a_picture_that_fails_stops_nothing_and_is_drawn_on_reuse(tmp_path):
    (tmp_path / "learning.svg").mkdir()
    with pytest.warns(Notice, match="not drawn"):
        assert train(tmp_path, format="svg").finished
    with pytest.warns(Notice, match="reused"):
        train(tmp_path, format="png")
    output_of("learning", "--run", tmp_path, "--format", "pdf", run=script)
    assert (tmp_path / "learning.png").exists() and (tmp_path / "learning.pdf").exists()


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--heads 3", "heads"),
        ("--learning-rate nan", "finite"),
        ("--ops max,mean", "unknown operation"),
        ("--train-equations 100000000000", "GiB"),
        ("--batching windows --context 950000 --heads 8", "GiB"),
        ("--freeze tail", "matches no tensor"),
        ("--freeze head --tied", "token_embedding"),
        ("--curriculum sum", "curriculum"),
        ("--context 5", "--context"),
        ("--depth 1 --train-equations 5000", "--repeats"),
        ("--data nowhere", "nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(tmp_path, flags, cause):
    assert_refused(script(*TRAIN, *flags.split(), "--out", tmp_path / "run"), cause)
    assert not (tmp_path / "run").exists()


def test_a_bug_keeps_its_traceback(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "relu_forward", lambda x: np.zeros(2) + np.zeros(3))
    with pytest.raises(ValueError, match="broadcast"):
        script(*TRAIN, "--out", tmp_path)
