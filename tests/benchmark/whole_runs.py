"""Whole runs of train.py, timed from outside: start-up, data, scoring and saving all count."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmark.race import confined, megabytes
from tests.commands import ROOT

REPEATS = 3  # one slow moment of a shared machine moves a share by several points
FEW = "--validation-equations 100 --test-equations 100"
RUNS = {
    "laptop, width 24": "",
    "a tenth of the steps": "--steps 1200",
    "a tenth, ten times the equations": "--steps 1200 --train-equations 450000",
    "largest model, 2 steps": f"--protocol paper --width 256 --layers 6 --steps 2 {FEW}",
}


def typical(flags, device):
    """The run with the median share of time outside steps, and the shares of all."""
    found = [measure(flags, device) for _ in range(REPEATS)]
    found.sort(key=lambda run: run["share_outside_steps"])
    return found[REPEATS // 2] | {"shares": [run["share_outside_steps"] for run in found]}


def measure(flags, device):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "experiments.train", "--ops", "all3", "--out", folder]
        command += ["--device", device, *flags.split()]
        began = time.perf_counter()
        with (Path(folder) / "log").open("w+") as log:
            with confined(device, 1):
                child = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            if status:
                log.seek(0)
                raise ValueError(f"{' '.join(command)} failed: {log.read()[-500:]}")
        record = json.loads((Path(folder) / "result.json").read_text())
    return {
        "flags": flags,
        "seconds": seconds,
        "share_outside_steps": 1 - record["step_seconds"] / seconds,
        "megabytes": megabytes(usage),
    }
