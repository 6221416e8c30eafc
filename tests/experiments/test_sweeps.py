"""What a sweep promises, on real workers: this machine's, and those of a local cluster."""

import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from threading import Event, Thread
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from experiments import lab
from experiments.lab.sweeps import executors
from experiments.lab.sweeps.search import SeedCurve, next_sizes, searched
from experiments.lab.transitions import fit_transition
from listops.errors import Notice, notice
from tests.commands import ROOT, output_of, python, script
from tests.experiments.tiny import QUIET, TINY, contents, extend, outcome, train, weights

SWEEP = "sweep", "--quick", "--tasks", "max"
SIZES, BASELINE = np.array([24 * w * w + 126 * w + 20 for w in (4, 8, 12, 16, 24, 32, 48, 64)]), 0.2


def sweep(out, **axes):
    return lab.sweep(**{"ops": "max", "seeds": 1} | TINY | QUIET | axes, out=out)


@contextmanager
def started(*arguments):
    """A command in a group of its own. It hears Ctrl-C, even if the tests run in the background."""
    command = [sys.executable, "-m", "experiments.sweep", *map(str, arguments)]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    how = dict(text=True, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=listen)
    with subprocess.Popen(command, cwd=ROOT, **how) as child:
        try:
            yield child
        finally:
            child.kill()


def test_results_depend_on_no_worker_order_thread_or_other_sweep_in_the_folder(tmp_path):
    with ThreadPoolExecutor(2) as threads:
        both = [
            threads.submit(sweep, tmp_path, width=widths, seeds=2, workers=workers)
            for widths, workers in (([4, 8], 1), ([8, 4], 2))
        ]
    one, other = (each.result() for each in both)
    assert len(one) == 4 and {run.folder for run in one} == {run.folder for run in other}
    for run in one:
        s = run.settings
        alone = train(tmp_path / "alone" / s.name, width=s.width, seed=s.seed)
        assert outcome(lab.load(run)) == outcome(alone)


def test_a_larger_grid_trains_only_what_is_new(tmp_path, no_workers, empty_figures):
    output_of(*SWEEP, "--widths", "4,6", "--out", tmp_path, run=script)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    plan = output_of(*SWEEP, "--dry-run", "--out", tmp_path, run=script)
    assert "2 runs to train, 4 finished" in plan
    assert "4 of 6 runs are finished" in script(*SWEEP, "--out", tmp_path).stderr
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert len(lab.find(tmp_path)) == 6


def test_a_failed_or_damaged_run_is_named_and_stops_no_other(tmp_path, no_workers, empty_figures):
    command = *SWEEP, "--seeds", 1, "--vary", "learning_rate=1e30,0.01", "--out", tmp_path
    done = script(*command)
    assert done.returncode == 1 and "diverged" in done.stderr.splitlines()[-1]
    first, *others = (path.parent for path in tmp_path.glob("*/result.json"))
    (first / "result.json").write_text("{")
    done = script(*command)
    assert done.returncode == 1 and first.name in done.stderr and len(others) == 2


def test_in_python_divergence_warns_and_a_failure_raises_after_the_rest(tmp_path, no_workers):
    with pytest.warns(Notice, match="left out: max-w8.*diverged"):
        (run,) = sweep(tmp_path / "a", learning_rate=[1e30, 1e-2])
    assert run.settings.learning_rate == 1e-2
    with pytest.raises(FloatingPointError):
        sweep(tmp_path / "b", learning_rate=1e30)
    with pytest.raises(ValueError, match="--context"):
        sweep(tmp_path / "c", context=[5, 64])
    assert [run.settings.context for run in lab.find(tmp_path / "c")] == [64]


def test_files_and_parents_are_axes_too(tmp_path, monkeypatch, no_workers):
    monkeypatch.chdir(tmp_path)
    for name, row in ("a", "(+12)"), ("b", "(+13)"):
        (tmp_path / name).write_text(f"{row}\n(+45)\n(+67)")
    runs = sweep("out", data=["a", "b"], init_from={"steps": 10})
    assert [run.record["steps"] for run in runs] == [10, 30, 10, 30]
    assert weights(train("alone", data="b", init_from=runs[2]).weights) == weights(runs[3].weights)
    (child,) = sweep("out", init_from="alone", width=8)
    assert child.settings.init_digest == runs[3].settings.identity


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
@pytest.mark.usefixtures("no_workers", "empty_figures")
def test_a_stopped_sweep_leaves_no_worker_or_traceback_and_carries_on(tmp_path, how):
    flags = *SWEEP[1:], "--steps", 900, "--evaluate-every", 900, "--workers", 1, "--seeds", 1
    with started(*flags, "--out", tmp_path) as driver:
        assert "end: steps" in driver.stderr.readline()
        driver.kill() if how == "kill" else os.killpg(driver.pid, signal.SIGINT)
        _, errors = driver.communicate(timeout=60)  # returns once the workers have ended too
    assert driver.returncode == (130 if how == "ctrl-c" else -signal.SIGKILL)
    assert "Traceback" not in errors and "Warning" not in errors
    (kept, *_) = runs = lab.find(tmp_path)
    before = contents(kept.folder)
    assert len(runs) < 3 and script("sweep", *flags, "--out", tmp_path).returncode == 0
    assert len(lab.find(tmp_path)) == 3 and contents(kept.folder) == before


UNGUARDED = f"""
import os, signal, sys
sys.path.insert(0, {str(ROOT)!r})
import matplotlib, numpy, scipy.linalg, threadpoolctl
print("began")
matplotlib.use("svg")
threadpoolctl.threadpool_limits(2)

def state():
    threads = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
    signals = signal.getsignal(signal.SIGINT), signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return dict(matplotlib.rcParams), threads, signals, numpy.geterr(), dict(os.environ)

before = state()
from experiments import lab
lab.train(ops="max", out="one", **{TINY})
(run,) = lab.sweep(ops="max", seeds=1, out="many", format="pdf", **{TINY})
print(state() == before, (run.folder / "learning.pdf").exists())
"""


def test_a_script_needs_no_guard_and_keeps_its_backend_threads_and_handlers(tmp_path):
    (tmp_path / "mine.py").write_text(UNGUARDED)
    done = python("mine.py", cwd=tmp_path)
    assert done.stdout == "began\nTrue True\n", done.stderr


def worker(marks):
    """A job is its name. `marks` is a folder, in which a worker notes that it has died."""

    def work(job):
        if job == "always dies" or (job == "dies once" and not (marks / job).exists()):
            (marks / job).touch()
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
        if job == "fails":
            raise ZeroDivisionError(os.getpid())
        if job == "warns":
            notice("mind this")
        return os.getpid()

    return work


def test_a_worker_is_replaced_if_it_dies_or_its_job_fails_and_its_notice_comes_back(tmp_path):
    jobs = "warns", "fails", "next", "dies once", "always dies"
    with pytest.warns(Notice, match="mind this"):
        found = dict(lab.in_parallel(worker(tmp_path), jobs, 1))
    assert found["warns"] == found["fails"].args[0] != found["next"] != found["dies once"]
    assert "in work" in str(found["fails"].__cause__) and isinstance(found["dies once"], int)
    assert str(found["always dies"]).endswith("of SIGTERM")  # and so not for lack of memory


def test_a_worker_ends_with_its_driver_also_where_it_never_gets_another_parent(monkeypatch):
    driver, ended = (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE),
        Event(),
    )
    monkeypatch.setattr(os, "getppid", lambda: driver.pid)  # as on Windows
    monkeypatch.setattr(os, "_exit", lambda status: ended.set())
    Thread(target=executors._end_with, args=[driver.pid], daemon=True).start()
    assert not ended.wait(0.3)
    driver.kill()
    assert ended.wait(30)
    driver.communicate()


@pytest.fixture
def cluster_of():
    distributed = pytest.importorskip("distributed", reason="needs the extra dask")
    options = dict(host="127.0.0.1", dashboard_address=None, threads_per_worker=1)
    with pytest.importorskip("dask").config.set({"distributed.scheduler.allowed-failures": 0}):
        yield lambda count: distributed.LocalCluster(n_workers=count, **options)


def test_a_cluster_gives_the_same_runs_and_outlives_a_job_that_kills_workers(tmp_path, cluster_of):
    with cluster_of(1) as cluster:
        address = cluster.scheduler_address
        found = dict(lab.in_parallel(worker(tmp_path), ["always dies"], scheduler=address))
        assert isinstance(found["always dies"], ChildProcessError)
        with pytest.warns(Notice) as notices:
            list(lab.in_parallel(worker(tmp_path), ["warns"], scheduler=address))
        parent, child = sweep(tmp_path, scheduler=address, keep_every=8, init_from={"ops": "sum"})
    assert "mind this" in str(notices[-1].message)
    assert outcome(parent) == outcome(train(tmp_path / "parent", ops="sum", keep_every=8))
    longer = train(tmp_path / "whole", init_from=parent, steps=40)
    assert weights(extend(child, tmp_path / "longer", steps=40).weights) == weights(longer.weights)


def test_a_scheduler_without_workers_says_so_and_a_lost_one_is_one_error(cluster_of, monkeypatch):
    monkeypatch.setattr(executors, "notice", (notices := []).append)
    with cluster_of(0) as cluster, pytest.raises(ConnectionError, match="lost"):
        list(lab.in_parallel(abs, [1], scheduler=cluster.scheduler_address, tick=cluster.close))
    assert "no workers" in notices[0]


def search(accuracy):
    """(sizes, seeds), with NaN for every run that the search does without."""
    seen, rungs = np.full_like(accuracy, np.nan), list(range(len(accuracy)))
    while True:
        shares = (seen.T - BASELINE) / (1 - BASELINE)
        known = [{at: x for at, x in enumerate(seed) if not np.isnan(x)} for seed in shares]
        if not any(wanted := next_sizes([SeedCurve(rungs, each) for each in known])):
            return seen
        for seed, sizes in enumerate(wanted):
            assert np.isnan(seen[sizes, seed]).all()
            seen[sizes, seed] = accuracy[sizes, seed]


@pytest.mark.filterwarnings("ignore:accuracy falls")
def test_a_search_keeps_the_coverage_of_intervals_with_half_the_runs():
    random, covered, widths, used = np.random.default_rng(0), [], [], []
    worlds = (0.25, 2.5), (0.03, 40), (0, 3)  # a gradual rise, a jump, and runs that learn or not
    for truth, (spread, slope) in zip(np.geomspace(5_000, 25_000, 120), cycle(worlds)):
        share = expit(slope * (np.log(SIZES / truth)[:, None] - random.normal(0, spread, 3)))
        share = share if spread else random.random(share.shape) < share  # all or nothing
        seen = search(random.binomial(1000, BASELINE + (1 - BASELINE) * share) / 1000)
        tried = np.isfinite(seen).any(axis=1)
        fit = fit_transition(SIZES[tried], seen[tried], BASELINE)
        covered.append(not fit.censored and fit.low <= truth <= fit.high)
        widths.append(fit.high / fit.low if fit.low else math.inf)
        used.append(np.isfinite(seen).mean())
    assert np.mean(covered) >= 0.9 and np.mean(used) < 0.5
    assert (np.median(np.reshape(widths, (-1, 3)), axis=0) < [4, 4, 12]).all()


@given(st.lists(st.integers(0, 8), min_size=1, max_size=5))
def test_each_seed_is_followed_to_its_own_jump_or_to_the_end_of_the_grid(firsts):
    seen = np.isfinite(search(np.where(np.arange(8)[:, None] >= firsts, 1.0, BASELINE)))
    for first, seed in zip(firsts, seen.T, strict=True):
        assert seed[max(first - 1, 0) : first + 1].all()
        assert seed.sum() >= 3 or not any(0 < each < 8 for each in firsts)  # so that it is fitted
    assert seen.any(axis=1).sum() >= 3


def test_each_depth_has_its_own_search_which_passes_over_a_failed_run():
    def planted(wanted):
        for s in wanted:
            scores = dict(accuracy=float(s.layers == 2 and s.width >= 16), scores=lambda: chance)
            if (s.layers, s.width, s.seed) != (2, 16, 0):
                yield SimpleNamespace(settings=s, **scores)

    chance, found = {"baseline": 0}, {}
    for run in searched(lab.grid(ops="max", layers=[1, 2], seeds=2), planted):
        found.setdefault((run.settings.layers, run.settings.seed), []).append(run.settings.width)
    assert (found[1, 0], found[1, 1]) == ([16, 32, 48, 64], [64])
    assert {12, 24} < {*found[2, 0]} and {12, 16} < {*found[2, 1]}


def test_a_sweep_that_searches_trains_only_that_part_of_its_grid(tmp_path, no_workers):
    runs = sweep(tmp_path, ops="sum", width=[2, 4, 6, 8, 10, 12], seeds=2, steps=2, search=True)
    trained = [(run.settings.width, run.settings.seed) for run in runs]
    assert sorted(trained) == [(6, 0), (10, 0), (12, 0), (12, 1)]
    assert len(list(tmp_path.iterdir())) == 4


def test_the_demo_trains_its_three_models_and_resumes(
    tmp_path, monkeypatch, no_workers, empty_figures
):
    monkeypatch.chdir(tmp_path)
    first, again = (script("demo", "--quick") for _ in range(2))
    assert first.returncode == 0 and first.stdout == again.stdout and "reused" in again.stderr
    (out,) = tmp_path.glob("runs/*")
    assert out.name != "demo"  # where the real one would then be refused
    assert {run.folder.name for run in lab.find(out)} == {"all3", "sum", "transfer"}
    assert (out / "explore.html").read_text("utf-8").count('"numbers":') == 3 * 8
    assert script("demo", "--quick", "--seed", 1, "--out", out).returncode == 2
