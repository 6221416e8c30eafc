"""A worker's job: one run on a CPU, or on a GPU a stack of runs that train as one array program."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from experiments.lab.records import RESULT
from experiments.lab.settings import Settings
from experiments.lab.stats.curves import grouped
from experiments.lab.training import checkpoints, fingerprint, memory
from experiments.lab.training.loop import divergence_error, loop, stack_key
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import State, first_state
from listops.errors import BadInput, notice
from minigpt import backend, edits, limits
from minigpt.backend import Array
from minigpt.kernels import comparison

MOST_RUNS = 128  # in one job, so that a large sweep has jobs for several workers


class Job(NamedTuple):
    out: Path
    runs: dict[str, Settings]  # by the name of the run's folder
    monitor: Monitor
    parents: Mapping[str, Array | None] = {}  # the weights that a run starts from, likewise
    workers: int = 1  # that share the machine
    drivers_code: fingerprint.Fingerprint = {}  # for the first run
    drivers_numpy: str = np.__version__
    drivers_edits: edits.Edits = {}  # the formulas that were replaced, as in a notebook


class Outcome(NamedTuple):
    errors: dict[str, BaseException]  # by run
    files: dict[Path, bytes] = {}  # for the driver to save, in this order


def stacks(planned: Iterable[Settings]) -> list[list[Settings]]:
    """The runs of each job. On a CPU a stack would gain little, and change the rounding."""

    def key(settings: Settings) -> Hashable:
        return stack_key(settings) if settings.device == "gpu" else settings.identity

    return [
        alike[first : first + MOST_RUNS]
        for alike in grouped(planned, key).values()
        for first in range(0, len(alike), MOST_RUNS)
    ]


def most_at_once(settings: Settings, workers: int = 1) -> int:
    """How many such runs fit in a worker's share of the GPU, and of half the host's memory."""
    if settings.device != "gpu" or not comparison.broadcasts(settings.config):
        return 1
    lengths, cupy = memory.lengths_of(settings), backend.module("gpu")
    cupy.get_default_memory_pool().free_all_blocks()  # what an earlier stack left counts as used
    free, total = cupy.cuda.Device().mem_info
    on_device = min(free, total / workers) / memory.training_bytes(settings, lengths)
    on_host = limits.total_memory("cpu") / 2 / workers / memory.data_bytes(settings, lengths)
    return max(1, int(min(on_device, on_host)))


def work(job: Job) -> Outcome:
    """Trains a job's runs. The worker settles the device `auto`, and how many fit in a stack."""
    edits.apply(job.drivers_edits)
    left = list(job.runs)
    first = job.runs[left[0]]
    device = backend.choose(first.device)
    differing = fingerprint.differing_parts(job.drivers_code, fingerprint.of(first))
    if differing:
        cause = "it lacks an edit that was made here, or the edit is random and has no seed"
        if job.drivers_numpy != np.__version__:
            cause = f"it has NumPy {np.__version__}, and this process has {job.drivers_numpy}"
        raise BadInput(f"a worker's code differs in the {differing[0]}: {cause}")

    errors: dict[str, BaseException] = {}
    most = most_at_once(replace(first, device=device), job.workers)
    while left:
        stacks_left = math.ceil(len(left) / most)
        count = math.ceil(len(left) / stacks_left)  # so that the stacks are about equal
        try:
            errors.update(_train_stack(job, left[:count], device))
            left = left[count:]
        except MemoryError:  # CuPy's is one too
            if count == 1:
                raise
            most = count // 2
            notice(f"a stack of {count} runs ran out of memory; going on with {most} at most")
    return Outcome(errors)


def _train_stack(job: Job, names: list[str], device: str) -> dict[str, BaseException]:
    """Trains those of these runs that are unfinished, and gives an error for each that diverged."""
    states = []
    for name in names:
        settings, folder = replace(job.runs[name], device=device), job.out / name
        found = checkpoints.find(folder, settings)
        if found is None:
            states.append(first_state(settings, folder, job.parents.get(name)))
        elif isinstance(found, State):
            states.append(found)
    if states:
        loop(states, job.monitor)
    diverged = [state for state in states if state.stopped == "diverged"]
    return {state.folder.name: divergence_error(state) for state in diverged}


def work_elsewhere(job: Job) -> Outcome:
    """A cluster's worker may share no disk, so it sends each run's files back, the records last."""
    with TemporaryDirectory() as out:
        errors = work(job._replace(out=Path(out))).errors
        finished = [name for name in job.runs if name not in errors]
        paths = [path for name in finished for path in Path(out, name).rglob("*.*")]
        paths.sort(key=lambda path: path.name == RESULT)
        return Outcome(errors, {path.relative_to(out): path.read_bytes() for path in paths})
