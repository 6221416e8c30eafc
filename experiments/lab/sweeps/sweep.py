"""Many runs in one folder. What is finished is never trained again, whichever script asks."""

import math
import os
import sys
import traceback
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from experiments.lab import records
from experiments.lab.records import Record
from experiments.lab.sweeps import process, runs, storing, workers
from experiments.lab.sweeps.stacks import most_at_once, stacks
from experiments.lab.sweeps.watching import News, Watch
from experiments.lab.training import cores
from experiments.lab.training.keywords import FIELDS
from experiments.lab.training.memory import require_room, training_bytes
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import State, first_state
from listops import console
from listops.errors import BadInput, notice
from minigpt import backend
from minigpt.backend import Array

NAMES_SHOWN = 5  # of the runs that failed for one reason; the CSV has them all
NAMED = ("ops", "width", "layers", "seed")  # a folder's name gives these

Ended = tuple[State, Record | None]  # no record: it diverged


@dataclass
class Outcome:
    """Both are keyed by identity."""

    records: dict[str, Record] = field(default_factory=dict)
    failures: dict[str, BaseException] = field(default_factory=dict)

    def has(self, settings: Settings) -> bool:
        return settings.identity in self.records

    def list_failures(self, planned: Iterable[Settings]) -> None:
        """A line on stderr for each reason."""
        by_reason = defaultdict(list)
        for settings in planned:
            if (error := self.failures.get(settings.identity)) is not None:
                by_reason[" ".join(console.cause_of(error).split())].append(name_of(settings))
        for reason, names in by_reason.items():
            more = f", and {len(names) - NAMES_SHOWN:,} more" * (len(names) > NAMES_SHOWN)
            print(f"missing: {', '.join(names[:NAMES_SHOWN])}{more}: {reason}", file=sys.stderr)


class Job(NamedTuple):
    """Runs of one shape. With folders the worker saves as it goes; else all travels with it."""

    runs: list[Settings]
    folders: list[Path] | None
    parents: list[Array | None]


def name_of(s: Settings) -> str:
    return f"{s.ops}-w{s.width}-l{s.layers}-s{s.seed}-{s.identity}"


def folder_of(out: Path, settings: Settings) -> Path:
    return out / name_of(settings)


def child_of(parent: Settings, child: Settings) -> Settings:
    """`child`, starting from the final weights of a run of the same sweep."""
    return replace(child, init_from=name_of(parent), init_digest=parent.identity)


def in_order(planned: Iterable[Settings]) -> list[Settings]:
    """Each once, and seed by seed, so that a sweep cut short has whole curves."""
    return sorted({each.identity: each for each in planned}.values(), key=lambda s: s.seed)


def require_fit(planned: Sequence[Settings], worker_count: int, scheduler: str | None) -> None:
    """Refuses a sweep that cannot work where it is to run."""
    if scheduler is None:
        require_room(max(planned, key=training_bytes), None, min(worker_count, len(planned)))
    elif any(each.keep_every for each in planned):
        raise BadInput("--keep-every cannot be used with --scheduler: workers save nothing")


def survey(planned: Iterable[Settings], out: Path) -> tuple[Outcome, list[Settings]]:
    """What the folder holds, and the runs still to do. Reads only."""
    with suppress(FileNotFoundError):  # a file in the folder's place is one error, not one a run
        os.scandir(out).close()
    outcome, to_do = Outcome(), []
    for identity, settings in {each.identity: each for each in planned}.items():
        try:
            found = storing.find(folder_of(out, settings), settings)
        except records.UNREADABLE as error:
            outcome.failures[identity] = error
            continue
        if isinstance(found, dict):
            outcome.records[identity] = found
        else:
            to_do.append(settings)
    return outcome, to_do


def sweep(
    planned: Iterable[Settings],
    out: Path,
    worker_count: int,
    scheduler: str | None = None,
    watch: Watch | None = None,
) -> Outcome:
    outcome, to_do = survey(planned := list(planned), out)
    watch = watch or Watch()
    watch.about |= _varied(planned, out)
    out.mkdir(parents=True, exist_ok=True)
    if done := len(outcome.records):
        _note_reused({each.identity: each for each in planned}, outcome, out)
    with watch.bar(None, total := done + len(to_do), done) as bar:
        for children in False, True:
            wave = [each for each in to_do if (each.init_from is not None) == children]
            for settings, failure in _train(wave, out, worker_count, scheduler, watch):
                # A cluster's worker may run other code, and a job that failed may have saved some.
                ended, _ = survey([settings], out)
                outcome.records |= ended.records
                failure = failure or ended.failures.get(settings.identity)
                if failure is not None and not ended.records:
                    outcome.failures[settings.identity] = failure
                    bar.write(f"failed: {name_of(settings)}", file=sys.stderr)
                bar.update()
                watch.say(f"{(done := done + 1):,} of {total:,} runs have ended")
    return outcome


def _varied(planned: Sequence[Settings], out: Path) -> dict[Path, str]:
    """Nothing where more than a line's worth of settings vary."""
    names = [n for n in FIELDS if n not in NAMED and len({getattr(s, n) for s in planned}) > 1]
    if all(s.data_seed == s.seed for s in planned) and "data_seed" in names:
        names.remove("data_seed")
    names = names if len(names) <= 3 else []
    return {folder_of(out, s): "".join(f" {n}={getattr(s, n)}" for n in names) for s in planned}


def _note_reused(planned: Mapping[str, Settings], outcome: Outcome, out: Path) -> None:
    notice(f"{len(outcome.records):,} of {len(planned):,} runs are finished, and so are reused")
    models = [folder_of(out, planned[key]) / records.MODEL for key in outcome.records]
    if gone := [path for path in models if not zipfile.is_zipfile(path)]:
        notice(
            f"{len(gone):,} of them have a record but no whole model, such as "
            f"{gone[0].parent}; {storing.RETRAIN}"
        )


def _train(
    wave: Sequence[Settings], out: Path, worker_count: int, scheduler: str | None, watch: Watch
) -> Iterator[tuple[Settings, BaseException | None]]:
    """Each run as it ends, with the error if it failed."""
    parents = {}
    for settings in wave:
        try:
            parents[settings.identity] = runs.parent_weights(settings, out)
        except records.UNREADABLE as error:
            yield settings, BadInput(f"its parent's weights cannot be read: {error}")
    jobs = [
        Job(
            stack,
            None if scheduler else [folder_of(out, each) for each in stack],
            [parents[each.identity] for each in stack],
        )
        for stack in stacks(each for each in wave if each.identity in parents)
    ]
    if not jobs:
        return
    if scheduler:
        ending = workers.on_cluster(work, jobs, scheduler)
    else:
        ending = workers.on_this_machine(work, jobs, worker_count, watch.hear)
    bugs = set()
    with closing(ending):
        for which, result in ending:
            if isinstance(result, BaseException):
                if console.is_bug(result) and repr(result) not in bugs:
                    bugs.add(repr(result))
                    traceback.print_exception(result)
                yield from ((each, result) for each in jobs[which].runs)
                continue
            for state, record in result:
                if record and scheduler:
                    storing.save_result(folder := folder_of(out, state.settings), state, record)
                    watch.hear(News.of(folder, state))
                yield state.settings, None if record else runs.divergence(state)


def work(job: Job) -> list[Ended]:
    """Runs in a worker, which is where `auto` is settled, and how many runs fit in a stack."""
    cores.keep_freed_memory()
    device = backend.choose(job.runs[0].device)
    job = job._replace(runs=[replace(each, device=device) for each in job.runs])
    size, ended = most_at_once(job.runs[0]), {}
    while left := [at for at in range(len(job.runs)) if at not in ended]:
        stack = left[: math.ceil(len(left) / math.ceil(len(left) / size))]  # of even sizes
        try:
            for at, end in _finish(job, stack):
                ended[at] = end
        except MemoryError:  # CuPy's is one too
            if len(stack) == 1:
                raise
            size = len(stack) // 2
            notice(f"a stack of {len(stack)} runs ran out of memory; going on with {size} at most")
    return list(ended.values())


def _finish(job: Job, stack: Sequence[int]) -> Iterator[tuple[int, Ended]]:
    """Of the runs at those places in the job, from their checkpoints if they have any."""
    starts = {}
    for at in stack:
        found = storing.find(job.folders[at], job.runs[at]) if job.folders else None
        if isinstance(found, dict):  # another sweep on this folder has finished it meanwhile
            yield at, (first_state(job.runs[at]), found)
        else:
            starts[at] = found or first_state(job.runs[at], job.parents[at])
    if places := list(starts):
        folders = job.folders and [job.folders[at] for at in places]
        ends = runs.finish(list(starts.values()), folders, hear=process.tell, share=process.share)
        yield from ((places[which], (state, record)) for which, state, record in ends)
