"""One bad run spoils nothing else, and only the user's mistakes are reported as the user's."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from experiments.lab import records, studies
from experiments.lab.analysis import results
from experiments.lab.sweeps import runs, workers
from minigpt import layers
from tests.commands import ROOT, assert_refused, output_of, script
from tests.experiments.tiny import TINY_FLAGS, tiny

SWEEP = "sweep", "--tasks", "max", "--quick", "--seeds", 1, "--out"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    runs.run(tiny(ops="max"), folder := tmp_path_factory.mktemp("run"))
    return folder


def spoilt(record):
    """The record with one entry gone, empty or of another kind, at the top or one level down."""
    for key, value in record.items():
        yield {name: x for name, x in record.items() if name != key}
        yield from (record | {key: other} for other in (None, {}, [], "x", -1, [None], {"x": []}))
        if isinstance(value, dict) and key in ("settings", "by_task"):
            yield from (record | {key: inner} for inner in spoilt(value))


def test_a_spoilt_record_is_refused_in_one_line_or_else_does_no_harm(run, tmp_path):
    folder, refused = shutil.copytree(run, tmp_path / "run"), 0
    settings = tiny(ops="max")
    for record in spoilt(json.loads((run / records.RESULT).read_bytes())):
        (folder / records.RESULT).write_text(json.dumps(record))
        try:
            (curve,) = results.read(folder).curves.values()
            found = runs.start(settings, folder)
            runs.note_coarser([(settings, found)])
        except records.UNREADABLE as error:
            refused += 1
            assert str(folder) in str(error)
        else:
            assert curve.accuracy.shape == (1, 1) and found["device"] and found["by_task"]
    assert refused > 300


def test_the_report_names_the_runs_that_it_leaves_out(run, tmp_path, monkeypatch, empty_figures):
    for name, file in ("cut", records.RESULT), ("no-weights", records.MODEL):
        path = shutil.copytree(run, tmp_path / "runs" / name) / file
        path.write_bytes(path.read_bytes()[:200])
    (rows := tmp_path / "rows.txt").write_text("(+12)\n(+34)\n(+56)")
    runs.run(tiny(ops="max", data=str(rows)), tmp_path / "runs/own-file")
    monkeypatch.setattr(studies, "NAMES", ["operations", "embeddings"])
    flags = "--results", tmp_path / "runs", "--workers", 1, "--out", tmp_path
    output_of("report", *flags, run=script)
    left_out = (tmp_path / "index.html").read_text("utf-8").partition('id="left-out"')[2]
    assert all(name in left_out for name in ("cut:", "no-weights:", "own-file:"))

    done = script("attention", "--run", path.parent, run, "--count", 4, "--out", tmp_path)
    assert done.returncode == 1 and str(path) in done.stderr and str(run) in done.stdout


def test_a_dry_run_names_a_damaged_run(tmp_path, no_workers, empty_figures):
    output_of(*SWEEP, tmp_path, run=script)
    next(tmp_path.glob("max-w6*/result.json")).write_text("{")
    assert "max-w6" in script(*SWEEP, tmp_path, "--dry-run").stderr


def broken(job):
    return np.zeros(2) + np.zeros(3)


def test_a_bug_keeps_its_traceback_also_from_a_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "relu_forward", broken)
    with pytest.raises(ValueError, match="broadcast"):
        script("train", "--ops", "max", *TINY_FLAGS, "--out", tmp_path)
    ((_, error),) = workers.on_this_machine(broken, [None], 1)
    assert "in broken" in error.__notes__[0]


def test_every_error_that_we_raise_for_the_user_is_marked_as_such():
    packages = "minigpt", "listops", "kc", "experiments"
    files = (path for each in packages for path in (ROOT / each).rglob("*.py"))
    plain = [path.name for path in files if "raise ValueError" in path.read_text("utf-8")]
    assert plain == ["loop.py"]  # which only a bug of ours can reach


def shell(command):
    return subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, text=True)


def test_a_closed_or_full_stdout_gets_one_line():
    for redirection, cause in (">&-", "closed"), (">/dev/full", "space"):
        assert_refused(shell(f"{sys.executable} -m listops solve 7 {redirection}"), cause)


@pytest.mark.parametrize("module", ["experiments.train", "experiments.mixtures"])
def test_ctrl_c_during_the_imports_gets_one_line(module):
    program = f"""
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def hook(event, details):
    if event == "import" and details[0] == "numpy":
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(hook)
runpy.run_module({module!r}, run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "error: interrupted\n")


def test_a_scheduler_without_workers_says_so_and_a_lost_one_is_one_error(monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the extra dask")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, ThreadPoolExecutor(1) as thread:
        notices = []
        monkeypatch.setattr(
            workers, "notice", lambda text: (notices.append(text), thread.submit(cluster.close))
        )
        with pytest.raises(ConnectionError, match="was lost"):
            list(workers.on_cluster(abs, [1], cluster.scheduler_address))
    assert "no workers" in notices[0]
