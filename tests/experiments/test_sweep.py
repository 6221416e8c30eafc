import csv
import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import minigpt
from experiments.lab import records
from experiments.lab.sweeps import process, runs, storing, sweep, workers
from experiments.lab.training.state import first_state
from listops.errors import Notice, notice
from tests.commands import ROOT, assert_refused, output_of, python, script
from tests.experiments.test_train import untimed
from tests.experiments.tiny import contents, tiny

SWEEP = ["experiments/sweep.py", "--quick", "--tasks", "max"]
GRID = [tiny(ops="max", width=width, seed=seed) for width in (4, 8) for seed in (0, 1)]


def results(out):
    return {
        path.parent.name: untimed(records.read_record(path.parent))
        for path in out.glob("*/result.json")
    }


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def started(*arguments, **options):
    command, pipe = [sys.executable, *map(str, arguments)], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=ROOT, text=True, stdout=pipe, stderr=pipe, **options
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def test_results_do_not_depend_on_workers_or_order_and_equal_a_single_runs(tmp_path):
    sweep.sweep(GRID, tmp_path / "one", 1)
    sweep.sweep(GRID[::-1], tmp_path / "two", 2)
    assert len(results(tmp_path / "one")) == 4
    assert results(tmp_path / "one") == results(tmp_path / "two")
    assert untimed(runs.run(GRID[3], tmp_path / "alone")) in results(tmp_path / "one").values()


def test_growing_a_grid_trains_only_what_is_new_also_from_another_script(tmp_path):
    output_of(*SWEEP, "--widths", "4,6", "--out", tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    plan = output_of("experiments/operations.py", "--quick", "--dry-run", "--out", tmp_path)
    assert "20 runs to train, 4 finished" in plan
    output_of(*SWEEP, "--evaluate-every", 3, "--out", tmp_path)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    with (tmp_path / "sweep.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["folder"]: float(row["exact"]) for row in rows} == {
        name: record["exact"] for name, record in results(tmp_path).items()
    }
    assert len(rows) == 6


def test_a_failed_run_is_listed_and_counted_and_stops_no_other(tmp_path):
    done = python(
        *SWEEP,
        "all3",
        "--depth",
        1,
        "--operands",
        2,
        "--train-equations",
        100,
        "--test-equations",
        2,
        "--validation-equations",
        2,
        "--out",
        tmp_path,
    )
    assert done.returncode == 1
    assert len(results(tmp_path)) == 6  # max has too few expressions, and all3 enough
    assert "max-w4-l1-s0" in done.stderr.splitlines()[-1]
    assert "6 RUNS ARE MISSING" in done.stdout


def test_a_diverged_run_and_a_damaged_record_are_failures(tmp_path):
    wild, damaged = replace(GRID[0], learning_rate=1e30), sweep.folder_of(tmp_path, GRID[1])
    damaged.mkdir()
    (damaged / "result.json").write_text("{")
    outcome = sweep.sweep([wild, *GRID[1:3]], tmp_path, 1)
    assert "diverged" in str(outcome.failures[wild.identity])
    assert "damaged" in str(outcome.failures[GRID[1].identity])
    assert list(outcome.records) == [GRID[2].identity]


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_stopped_sweep_keeps_what_was_finished_and_carries_on(tmp_path, how):
    command = [*SWEEP, "--steps", 300, "--evaluate-every", 300, "--workers", 2, "--out", tmp_path]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with started(*command, start_new_session=True, preexec_fn=listen) as driver:
        wait_until(lambda: list(tmp_path.glob("*/result.json")))
        if how == "kill":
            driver.kill()
        else:
            os.killpg(driver.pid, signal.SIGINT)
        _, errors = driver.communicate(timeout=60)  # returns once the workers have ended too
    assert "Traceback" not in errors
    assert driver.returncode == (130 if how == "ctrl-c" else -signal.SIGKILL)
    kept = {path: path.read_bytes() for path in tmp_path.glob("*/result.json")}
    assert 0 < len(kept) < 6
    output_of(*command)
    assert len(results(tmp_path)) == 6
    assert {path: path.read_bytes() for path in kept} == kept


def test_two_sweeps_on_one_folder_do_no_damage(tmp_path):
    command = [*SWEEP, "--workers", 1, "--out", tmp_path / "shared"]
    with started(*command) as one, started(*command) as other:
        for driver in one, other:
            _, errors = driver.communicate(timeout=120)
            assert driver.returncode == 0, errors
    output_of(*SWEEP, "--out", tmp_path / "alone")
    assert results(tmp_path / "shared") == results(tmp_path / "alone")


def test_a_slower_sweeps_checkpoint_leaves_a_finished_runs_weights(tmp_path):
    record = runs.run(GRID[0], tmp_path)
    final = (tmp_path / "model.npz").read_bytes()
    storing.save_checkpoint(tmp_path, first_state(GRID[0]))
    assert (tmp_path / "model.npz").read_bytes() == final
    assert storing.find(tmp_path, GRID[0]) == record


def test_a_full_disk_loses_nothing_that_was_saved(tmp_path, monkeypatch):
    def job(settings):
        return sweep.Job([settings], [sweep.folder_of(tmp_path, settings)], [None])

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    sweep.work(job(GRID[0]))
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space left.*checkpoint.npz"):
            sweep.work(job(GRID[1]))
    assert contents(tmp_path) == before
    assert len(sweep.sweep(GRID[:2], tmp_path, 1).records) == 2


def die_until(job):
    marks, deaths = job
    if len(list(marks.iterdir())) < deaths:
        (marks / str(os.getpid())).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return deaths


def test_a_dead_worker_costs_no_other_job_and_its_own_is_tried_again(tmp_path):
    jobs = [(tmp_path / str(deaths), deaths) for deaths in (2, 1, 0)]
    for marks, _ in jobs:
        marks.mkdir()
    found = dict(workers.on_this_machine(die_until, jobs, 2))
    assert isinstance(found[0], ChildProcessError)
    assert (found[1], found[2]) == (1, 0)


def warn_and_print(job):
    print(job)
    notice(job)
    process.tell(job)
    return job


def test_a_workers_notes_and_news_reach_the_driver_and_its_prints_do_no_harm():
    heard = []
    with pytest.warns(Notice, match="mind this"):
        found = dict(workers.on_this_machine(warn_and_print, ["mind this"], 1, heard.append))
    assert (found, heard) == ({0: "mind this"}, ["mind this"])


def test_a_dask_cluster_survives_a_killed_worker_and_gives_the_same_results(tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the extra dask")
    grid = [replace(settings, steps=400) for settings in GRID]
    grid.append(sweep.child_of(grid[0], replace(grid[0], ops="sum")))
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, ThreadPoolExecutor(1) as thread:
        ending = thread.submit(
            sweep.sweep, grid, tmp_path / "cluster", 1, cluster.scheduler_address
        )
        nanny = cluster.workers[0]
        wait_until(lambda: cluster.scheduler.workers[nanny.worker_address].processing)
        os.kill(nanny.pid, signal.SIGKILL)
        assert not ending.done()
        outcome = ending.result(timeout=200)
    assert (len(outcome.records), outcome.failures) == (5, {})
    for settings in grid[::2]:
        parent = settings.init_from and str(tmp_path / "cluster" / settings.init_from)
        runs.run(replace(settings, init_from=parent), tmp_path / settings.identity)
        folders = sweep.folder_of(tmp_path / "cluster", settings), tmp_path / settings.identity
        np.testing.assert_array_equal(
            *(minigpt.load(f / "model.npz").stack.buffer for f in folders)
        )


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--widths 4,x", "--widths"),
        ("--seeds 0", "--seeds"),
        ("--seeds 1000000", "limited to"),
        ("--heads 4", "heads do not divide"),
        ("--tasks mean", "unknown operation"),
        ("--widths 1000000", "GiB"),
        ("--redraw", "holds none of these runs"),
        ("--workers 2 --scheduler here", "not allowed with"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, flags, cause):
    assert_refused(script("sweep", *SWEEP[1:], *flags.split(), "--out", tmp_path), cause)
