import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import listops
import minigpt
from experiments import lab
from experiments.lab import records
from experiments.lab.sweeps import runs, storing
from experiments.lab.training import review
from experiments.lab.training.state import first_state
from listops.errors import Notice
from tests.commands import ROOT, assert_refused, output_of, script
from tests.experiments.test_train import untimed, weights
from tests.experiments.tiny import TINY, contents, tiny

pytestmark = pytest.mark.usefixtures("empty_figures")


def train(out, **changes):
    return lab.train(**TINY | {"ops": "max"} | changes, out=out)


def assert_same(one, other):
    np.testing.assert_array_equal(weights(one.folder), weights(other.folder))
    assert untimed(one.record) == untimed(other.record)


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.integers(0, 400))
def test_up_to_the_fork_a_longer_run_has_the_same_rates(steps, more, cooldown, warmup):
    short = tiny(steps=steps, cooldown=cooldown, warmup=warmup)
    long = replace(short, steps=steps + more)
    assert all(short.schedule(at) == long.schedule(at) for at in range(short.fork))
    assert steps * (1 - cooldown) - 1.001 <= short.fork < steps


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cooldown": 0, "evaluate_every": 7},
        {"cooldown": 1},
        {"steps": 1},
        {"warmup": 40, "weight_decay": 0.1, "freeze": "ln_f", "tied": True},
        {"curriculum": "5:max 50:sum", "batching": "windows", "context": 16},
    ],
    ids=str,
)
def test_an_extended_run_is_the_longer_run_and_can_be_extended_again(tmp_path, settings):
    short = train(tmp_path / "short", **settings)
    before = contents(short.folder)
    middle = lab.train(extend=short, steps=47, out=tmp_path / "middle")
    long = lab.train(extend=middle, steps=130, out=tmp_path / "long")
    assert_same(middle, train(tmp_path / "47", **settings | {"steps": 47}))
    assert_same(long, train(tmp_path / "130", **settings | {"steps": 130}))
    assert contents(short.folder) == before


def test_only_the_cooldown_is_repeated_and_the_longer_command_reuses_the_run(tmp_path, monkeypatch):
    short, ticks, usual = train(tmp_path / "short", cooldown=0.4), [], minigpt.Adam.update
    with monkeypatch.context() as patch:
        patch.setattr(minigpt.Adam, "update", lambda *x: ticks.append(x[0].steps) or usual(*x))
        flags = ["--extend", short.folder, "--steps", 50, "--out", tmp_path / "long"]
        assert "50 steps" in output_of("train", *flags, run=script)
    assert ticks == list(range(19, 50))  # at step 18 the rate is still at its peak
    with pytest.warns(Notice, match="reused"):
        train(tmp_path / "long", steps=50)


def test_finer_scoring_says_from_where_it_applies(tmp_path):
    short = train(tmp_path / "short")
    with pytest.warns(Notice, match="--evaluate-every applies only after step 19"):
        long = lab.train(extend=short, steps=40, evaluate_every=10, out=tmp_path / "long")
    assert [point["step"] for point in long.record["history"]] == [20, 30, 40]


def test_the_models_kept_on_the_way_come_along(tmp_path):
    lab.train(extend=train(tmp_path / "short", keep_every=8), steps=40, out=tmp_path / "long")
    train(tmp_path / "whole", keep_every=8, steps=40)
    for step in 8, 16, 24, 32, 40:
        (one, notes), (other, expected) = (
            minigpt.storage.load_with_notes(storing.kept_model(tmp_path / name, step))
            for name in ("long", "whole")
        )
        np.testing.assert_array_equal(one.stack.buffer, other.stack.buffer)
        assert notes == expected


@pytest.mark.parametrize("killed_at", [10, 19, 20])
def test_a_run_that_was_killed_near_its_fork_still_keeps_it(tmp_path, killed_at):
    def kill(news):
        if news.step == killed_at:
            raise KeyboardInterrupt

    start = first_state(tiny(ops="max", checkpoint_every=1))
    with pytest.raises(KeyboardInterrupt):
        list(runs.finish([start], [tmp_path / "short"], hear=kill))
    with pytest.raises(ValueError, match="unfinished"):
        lab.train(extend=tmp_path / "short", steps=40, out=tmp_path / "long")
    long = lab.train(extend=train(tmp_path / "short"), steps=40, out=tmp_path / "long")
    assert_same(long, train(tmp_path / "whole", steps=40))


def test_a_run_from_a_cluster_keeps_its_fork(tmp_path):
    ((_, state, record),) = runs.finish([first_state(tiny(ops="max"))], None)
    storing.save_result(tmp_path / "short", state, record)
    long = lab.train(extend=tmp_path / "short", steps=40, out=tmp_path / "long")
    assert_same(long, train(tmp_path / "whole", steps=40))


def test_a_run_that_the_stop_rule_ended_goes_on_with_past_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(review, "FIRST_CHECK", 100)
    monkeypatch.setattr(review, "PATIENCE", 1)
    given = {"stop_rule": True, "cooldown": 0, "learning_rate": 1e-9, "train_equations": 1}
    short = train(tmp_path / "short", **given, steps=1000)
    assert (short.record["stopped"], short.record["steps"]) == ("plateau", 200)
    with pytest.warns(Notice, match="--past-stop goes on"):
        same = lab.train(extend=short, steps=2000, out=tmp_path / "same")
    assert_same(same, train(tmp_path / "2000", **given, steps=2000))
    long = lab.train(extend=short, steps=250, past_stop=True, out=tmp_path / "long")
    assert_same(long, train(tmp_path / "250", **given, steps=250, past_stop=True))
    assert (long.record["at_stop"]["steps"], long.record["steps"]) == (200, 250)


def test_a_file_may_move_but_not_change_and_a_parent_may_be_gone(tmp_path):
    (rows := tmp_path / "rows").write_text("\n".join(listops.generate("max", 50)))
    given = {"data": rows, "init_from": train(tmp_path / "parent")}
    short, whole = train(tmp_path / "short", **given), train(tmp_path / "40", **given, steps=40)
    parent = (tmp_path / "parent").rename(tmp_path / "elsewhere")
    moved = rows.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="give it with --data"):
        lab.train(extend=short, steps=40, init_from=parent, out=tmp_path / "long")
    shutil.rmtree(parent)
    rows.write_text("max(1, 2)")
    with pytest.raises(ValueError, match="does not hold the expressions"):
        lab.train(extend=short, steps=40, out=tmp_path / "long")
    long = lab.train(extend=short, steps=40, data=moved, out=tmp_path / "long")
    np.testing.assert_array_equal(weights(long.folder), weights(whole.folder))


@pytest.mark.parametrize(
    "settings, flags, causes",
    [
        ({"decay": 0.5}, "--steps 40", ["--decay", "--init-from"]),
        ({}, "--steps 30", ["above the 30"]),
        ({}, "", ["needs --steps"]),
        ({}, "--steps 40 --learning-rate 0.1", ["--learning-rate, which is 0.005", "--init-from"]),
        ({}, "--steps 40 --ops sum", ["--ops, which is max"]),
    ],
)
def test_what_cannot_be_extended_gets_one_line(tmp_path, settings, flags, causes):
    short = train(tmp_path / "short", **settings)
    done = script("train", "--extend", short.folder, *flags.split(), "--out", tmp_path / "long")
    assert_refused(done, *causes)
    assert not (tmp_path / "long").exists()


def test_a_run_without_its_own_whole_fork_is_refused(tmp_path):
    def extend(run, out=tmp_path / "long"):
        return script("train", "--extend", run, "--steps", 40, "--out", out)

    assert_refused(extend(ROOT / "tests/stored/format-1/finished"), "did not keep", "--init-from")
    assert_refused(extend(tmp_path), "not a finished run")
    short, other = train(tmp_path / "short").folder, train(tmp_path / "other", seed=1).folder
    assert_refused(extend(short, short), "steps 30 there, 40 here")
    shutil.copy(other / records.FORK, short)
    assert_refused(extend(short), "seed 1 there, 0 here")
    (short / records.FORK).write_text("PK")
    assert_refused(extend(short), "fork.npz is damaged")
