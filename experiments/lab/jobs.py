"""A worker's job: one run on a CPU, or on a GPU a stack of runs that train as one array program."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from experiments.lab import fingerprint, folders, memory
from experiments.lab.curves import grouped
from experiments.lab.display import Display
from experiments.lab.loop import divergence, loop, stack_key
from experiments.lab.records import RESULT
from experiments.lab.settings import Settings
from experiments.lab.state import State, first_state
from listops.errors import BadInput, notice
from minigpt import backend, edits
from minigpt.backend import Array
from minigpt.kernels import comparison

MOST_RUNS = 128  # in one job, so that a large sweep has jobs for several workers
Result = tuple[dict[str, BaseException], dict[Path, bytes]]  # errors by run, and files to save


class Job(NamedTuple):
    out: Path
    runs: dict[str, tuple[Settings, Array | None]]  # by folder, each with its parent's weights
    display: Display
    workers: int = 1  # that share the machine
    code: fingerprint.Parts | None = None  # as the driver has it, for the first run
    replaced: edits.Edits | None = None  # the formulas that the driver has replaced


def stacks(planned: Iterable[Settings]) -> list[list[Settings]]:
    """On a CPU a stack would gain little, and change the rounding."""
    groups = grouped(planned, lambda s: stack_key(s) if s.device == "gpu" else s.identity).values()
    return [each[at : at + MOST_RUNS] for each in groups for at in range(0, len(each), MOST_RUNS)]


def most_at_once(s: Settings, workers: int = 1) -> int:
    """How many such runs fit in a worker's share of the GPU, and of half the host's memory."""
    if s.device != "gpu" or not comparison.broadcasts(s.config):
        return 1
    lengths, cupy = memory.lengths_of(s), backend.module("gpu")
    cupy.get_default_memory_pool().free_all_blocks()  # what an earlier stack left counts as used
    free, total = cupy.cuda.Device().mem_info
    on_device = min(free, total / workers) / memory.training_bytes(s, lengths)
    on_host = backend.total_memory("cpu") / 2 / workers / memory.data_bytes(s, lengths)
    return max(1, int(min(on_device, on_host)))


def work(job: Job) -> Result:
    """The worker settles the device `auto`, and how many runs fit in a stack."""
    edits.apply(job.replaced or {})
    left, errors = list(job.runs), dict[str, BaseException]()
    device = backend.choose((first := job.runs[left[0]][0]).device)
    if parts := fingerprint.changed(job.code, fingerprint.of(first)):
        cause = "it lacks an edit that was made here, or the edit is random and has no seed"
        raise BadInput(f"a worker's code differs in the {parts[0]}: {cause}")
    size = most_at_once(replace(first, device=device), job.workers)

    def start(name: str) -> object:
        s, parent = replace(job.runs[name][0], device=device), job.runs[name][1]
        return folders.find(job.out / name, s) or first_state(s, job.out / name, parent)

    while left:
        count = math.ceil(len(left) / math.ceil(len(left) / size))  # so that stacks are even
        try:
            if states := [x for x in map(start, left[:count]) if isinstance(x, State)]:
                loop(states, job.display)
        except MemoryError:  # CuPy's is one too
            if not (size := count // 2):
                raise
            notice(f"a stack of {count} runs ran out of memory; going on with {size} at most")
        else:
            errors |= {x.folder.name: divergence(x) for x in states if x.stopped == "diverged"}
            left = left[count:]
    return errors, {}


def work_elsewhere(job: Job) -> Result:
    """A cluster's worker may share no disk, so it sends each run's files back, the record last."""
    with TemporaryDirectory() as out:
        errors, _ = work(job._replace(out=Path(out)))
        files = (p for name in job.runs.keys() - errors for p in Path(out, name).rglob("*.*"))
        ordered = sorted(files, key=lambda path: path.name == RESULT)
        return errors, {path.relative_to(out): path.read_bytes() for path in ordered}
