"""Whole runs and sweeps, timed from outside: start-up, data, scoring and saving all count."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from minigpt import backend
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
SWEEP = "--protocol paper --tasks max med sum --widths 16,24,32,48 --layers 2 --seeds 5"
SWEEP += " --steps 20000 --past-stop"


def typical(flags):
    """The run with the median share of time outside steps, and the shares of all."""
    found = [measure(flags) for _ in range(REPEATS)]
    found.sort(key=lambda run: run["share_outside_steps"])
    return found[REPEATS // 2] | {"shares": [run["share_outside_steps"] for run in found]}


def measure(flags):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "experiments.train", "--ops", "all3", "--out", folder]
        command += flags.split()
        began = time.perf_counter()
        with (Path(folder) / "log").open("w+") as log:
            with confined("cpu", 1):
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


def gpu_sweep(flags=SWEEP):
    """Its seconds, and the share of them in which the card ran a kernel, as its driver says."""
    watch = ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    watch += ["-lms", "200", "-i", backend.module("gpu").cuda.Device().pci_bus_id]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as samples:
        command = [sys.executable, "-m", "experiments.sweep", "--device", "gpu", "--out", folder]
        began = time.perf_counter()
        with subprocess.Popen(watch, stdout=samples) as watcher:
            done = subprocess.run([*command, *flags.split()], cwd=ROOT, capture_output=True)
            watcher.terminate()
        seconds = time.perf_counter() - began
        if done.returncode:
            raise ValueError(f"the sweep failed: {done.stderr.decode()[-500:]}")
        samples.seek(0)
        percents = [int(word) for word in samples.read().split() if word.isdecimal()]
    busy = statistics.fmean(percents) / 100 if percents else None  # a slice of a card does not say
    print(f"sweep.py {flags}: {seconds:.0f} s" + (f", busy for {busy:.0%}" if percents else ""))
    return {"flags": flags, "seconds": seconds, "share_busy": busy}
