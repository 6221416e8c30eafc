import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from experiments import lab
from experiments.lab.sweeps import runs, watching
from experiments.lab.training import progress
from tests.commands import ROOT, python, script
from tests.experiments.tiny import TINY, TINY_FLAGS, tiny

TRAIN = ["--ops", "max", *TINY_FLAGS, "--evaluate-every", 10]


def test_a_log_gets_a_plain_line_at_each_evaluation(tmp_path):
    lines = script("train", *TRAIN, "--out", tmp_path / "run").stderr.split("\n")[:-1]
    history = lab.load(tmp_path / "run").record["history"]
    assert [line.partition(";")[0] for line in lines] == [
        f"run: step {p['step']} of 30, loss {p['train_loss']:.4f}, accuracy {p['accuracy']:.3f}"
        for p in history
    ]
    assert len(history) == 3 and (tmp_path / "run/learning.png").read_bytes()[1:4] == b"PNG"


def test_a_sweeps_log_has_its_workers_lines_and_each_run_its_picture(tmp_path):
    flags = ["--tasks", "max", "--widths", 4, "--seeds", 1, *TRAIN[4:], "--format", "svg"]
    flags += ["--vary", "clip=1,2"]
    lines = python("experiments/sweep.py", *flags, "--out", tmp_path).stderr.splitlines()
    steps = sorted(
        re.findall(r"^max-w4-l1-s0-\w+ clip=(.*): step (\d+) ", "\n".join(lines), re.MULTILINE)
    )
    assert steps == [(clip, step) for clip in ("1.0", "2.0") for step in ("10", "20", "30")]
    assert len(lines) == 8 and lines[-1] == "2 of 2 runs have ended"
    assert len(list(tmp_path.glob("*/learning.svg"))) == 2


def test_a_terminal_gets_a_bar_with_the_loss_and_the_accuracy(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 160))
    command = [sys.executable, "experiments/train.py", *TRAIN, "--steps", 900, "--out", tmp_path]
    shown = b""
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert re.search(rb"\d+/900 \[.*, loss \d\.\d{4}, accuracy \d\.\d{3}\]", shown)
    assert b"\n" not in shown


def test_a_run_can_be_quiet(tmp_path, capsys, empty_figures):
    lab.train(ops="max", **TINY, progress=False, out=tmp_path)
    assert capsys.readouterr() == ("", "")


def test_long_work_reaches_a_log_as_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    with progress.bar("reading", 10) as bar:
        bar.update(5)
        bar.refresh()
    assert re.fullmatch(r"reading: +0% 0/10 [^\r\n]*\n", capsys.readouterr().err)


def test_a_run_is_drawn_while_it_trains_and_a_failed_picture_stops_nothing(tmp_path, monkeypatch):
    def draw(folder, run):
        figure = lab.load(folder).plot()
        seen.append(([p["step"] for p in run["history"]], [*figure.axes[0].lines[0].get_xdata()]))
        raise OSError("the disk is full")

    seen = []
    monkeypatch.setattr(watching, "DRAW_EVERY", -1)
    with pytest.warns(UserWarning, match="not drawn: the disk is full"):
        runs.run(tiny(evaluate_every=10, checkpoint_every=10), tmp_path, watching.Watch(draw))
    assert seen == [(steps, steps) for steps in ([10], [10, 20], [10, 20, 30])]
