"""Many runs in one folder. What is finished is never trained again, whichever script asks."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import loky

from experiments.lab import records
from experiments.lab.data.sets import text_of
from experiments.lab.display import progress
from experiments.lab.display.words import first_few
from experiments.lab.keywords import as_type
from experiments.lab.runs import planning
from experiments.lab.runs.folder import PathLike
from experiments.lab.runs.many import Runs
from experiments.lab.runs.run import Run
from experiments.lab.runs.train import note_what_reuse_lacks
from experiments.lab.settings import Settings
from experiments.lab.stats.curves import grouped
from experiments.lab.sweeps import executors, jobs
from experiments.lab.sweeps.grids import grid
from experiments.lab.sweeps.search import searched
from experiments.lab.training import checkpoints, fingerprint, memory
from experiments.lab.training.monitor import Monitor
from listops import console
from listops.errors import BadInput, notice
from minigpt import atomic, backend, edits, storage

ON_ONE_GPU = 4  # workers: while one draws its data or scores, the others keep the device busy
EXCLUSIVE = 3  # CUDA's number for the compute mode in which a card serves one process


def sweep(
    *,
    out: PathLike,
    workers: int | None = None,
    scheduler: str | None = None,
    search: bool = False,
    format: str | None = "png",
    progress: bool = True,
    **axes: Any,
) -> Runs:
    """Trains a run for each combination of the lists among the keywords of `train`, and each seed.

    A run that diverges is left out, with a warning. Any other failure raises, once the others are
    finished and saved.
    """
    others = "seeds", "workers", "scheduler", "search", "format", "progress"
    planning.require_keywords(axes, others)
    folder = Sweep(Path(out), workers, scheduler, format, progress)
    planned = grid(**axes)
    if as_type("search", search, bool):
        runs = searched(planned, folder.train)
    else:
        runs = folder.train(planned)
    for name, error in folder.failures.items():
        diverged = isinstance(error, FloatingPointError)
        if not (diverged and runs):
            counts = f"{len(folder.failures):,} failed, {len(runs):,} are finished"
            error.add_note(f"In {name}. {counts}.")
            raise error
        notice(f"left out: {name}: {error}")
    return runs


def _say_how_files_were_read(planned: list[Settings]) -> None:
    by_file = grouped(planned, lambda settings: (settings.data_digest, settings.train_equations))
    for (digest, _), (first, *_) in by_file.items():
        if digest:
            print(text_of(first).summary(), file=sys.stderr)


@dataclass
class Sweep:
    """A folder of runs, and where to train them."""

    out: Path
    workers: int | None = None
    scheduler: str | None = None
    format: str | None = None  # of each run's picture
    progress: bool = True
    failures: dict[str, BaseException] = field(default_factory=dict)  # so far, by run
    names: dict[str, str] = field(default_factory=dict)  # other names for folders, by identity

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler:
            raise BadInput("give workers or scheduler, but not both")
        if self.workers is not None and as_type("workers", self.workers, int) < 1:
            raise BadInput(f"workers must be at least 1, not {self.workers}")
        with suppress(FileNotFoundError):  # a file in the folder's place is one error, not many
            os.scandir(self.out).close()

    def name_of(self, settings: Settings) -> str:
        return self.names.get(settings.identity, settings.name)

    def worker_count(self, planned: Sequence[Settings]) -> int:
        """How many workers train these runs side by side: by default, as many as the cores and the
        memory allow. Their device must be settled."""
        if self.workers:
            return min(self.workers, len(planned))
        largest = max(planned, key=memory.training_bytes)
        by_cores = max(1, loky.cpu_count() // (largest.threads or 1))
        counts = [len(planned), by_cores, memory.workers_that_fit(largest)]
        if largest.device == "gpu":
            mode = backend.module("gpu").cuda.Device().attributes["ComputeMode"]  # takes no context
            counts.append(1 if mode == EXCLUSIVE else ON_ONE_GPU)
        return min(counts)

    def survey(self, planned: Iterable[Settings]) -> tuple[Runs, list[Settings]]:
        """The finished runs, and the settings of those still to train. This only reads."""
        finished, left = Runs(), []
        by_name = {self.name_of(settings): settings for settings in planned}
        for name, settings in by_name.items():
            try:
                found = checkpoints.find(self.out / name, settings)
                if isinstance(found, dict):
                    finished.append(Run(self.out / name, found))
                    self.failures.pop(name, None)
                    note_what_reuse_lacks(finished[-1], settings)
                elif name not in self.failures:
                    left.append(settings)
            except records.UNREADABLE as error:
                self.failures[name] = error
        return finished, left

    def train(self, planned: Iterable[Settings]) -> Runs:
        """Trains the runs that are missing, in their order, and gives all that are finished."""
        planned = list(planned)
        monitor = Monitor(self.format, lines=self.progress and not progress.on_screen())
        finished, left = self.survey(planned)
        if finished:
            total = len(finished) + len(left)
            notice(f"{len(finished):,} of {total:,} runs are finished, and so are reused")
        if not left:
            return finished
        workers = 1
        if not self.scheduler:  # a cluster's workers choose for themselves
            device = backend.choose(left[0].device)
            left = [replace(settings, device=device) for settings in left]
            workers = self.worker_count(left)
            memory.require_host_room(max(left, key=memory.training_bytes), at_once=workers)

        if self.progress:
            _say_how_files_were_read(left)
        self.out.mkdir(parents=True, exist_ok=True)
        from_scratch = [settings for settings in left if not settings.init_from]
        children = [settings for settings in left if settings.init_from]
        no_bar = monitor.lines or not self.progress
        with progress.bar("runs", total=len(left), unit="run", delay=0, disable=no_bar) as bar:
            first = self._train_wave(from_scratch, workers, monitor, bar)
            second = self._train_wave(children, workers, monitor, bar)
            for count, _ in enumerate(chain(first, second), 1):
                bar.update()
                if monitor.lines:
                    print(f"{count:,} of {len(left):,} runs have ended", file=sys.stderr)
        finished, _ = self.survey(planned)
        return finished

    def _train_wave(
        self, wave: list[Settings], workers: int, monitor: Monitor, bar: Any
    ) -> Iterator[str]:
        """Trains runs that do not wait for each other, and yields each one's name as it ends."""
        to_do = self._jobs(wave, monitor)
        if not to_do:
            return
        workers = min(workers, len(to_do))
        if self.scheduler:  # its workers outlive the sweep and may serve others: never edit them
            work = jobs.work_elsewhere
        else:
            work = jobs.work
            to_do = [job._replace(workers=workers, drivers_edits=edits.replaced()) for job in to_do]
        unended = [name for job in to_do for name in job.runs]

        def show_steps() -> None:
            if not bar.disable:
                bar.set_postfix_str(self._steps_reached(unended[:workers]))

        ending = executors.in_parallel(work, to_do, workers, self.scheduler, show_steps)
        with closing(ending):
            for job, outcome in ending:
                self._take_in(job, outcome)
                for name in job.runs:
                    unended.remove(name)
                    yield name

    def _jobs(self, wave: list[Settings], monitor: Monitor) -> list[jobs.Job]:
        parents, ready = {}, []
        for settings in wave:
            name = self.name_of(settings)
            try:
                parents[name] = planning.parent_weights(settings, within=self.out)
                ready.append(settings)
            except records.UNREADABLE as error:
                self.failures[name] = BadInput(f"its parent cannot be read: {error}")
        found = []
        for stack in jobs.stacks(ready):
            runs = {self.name_of(settings): settings for settings in stack}
            weights = {name: parents[name] for name in runs}
            code = fingerprint.of(stack[0])
            found.append(jobs.Job(self.out, runs, monitor, weights, drivers_code=code))
        return found

    def _take_in(self, job: jobs.Job, outcome: jobs.Outcome | BaseException) -> None:
        """Notes a job's failures, and saves any files that its worker sent back."""
        if isinstance(outcome, BaseException):
            self.failures.update(dict.fromkeys(job.runs, outcome))
            return
        self.failures.update(outcome.errors)
        for path, content in outcome.files.items():
            records.write(self.out / path, content)
            atomic.remove((self.out / path).with_name(records.CHECKPOINT))

    def _steps_reached(self, names: Iterable[str]) -> str:
        """How far these runs have come, by the models that they last saved."""
        parts = []
        for name in names:
            with suppress(*records.UNREADABLE):
                _, notes = storage.load_with_notes(self.out / name / records.MODEL)
                without_identity = name.rpartition("-")[0] or name
                parts.append(f"{without_identity} at step {notes['steps']:,}")
        return "; ".join(parts)

    def list_failures(self) -> int:
        """Prints a line on stderr for each reason, and gives the exit status. A bug is raised."""

        def cause_of(name: str) -> str:
            return " ".join(console.cause_of(self.failures[name]).split())

        for cause, names in grouped(self.failures, cause_of).items():
            print(f"missing: {first_few(names)}: {cause}", file=sys.stderr)
        for error in self.failures.values():
            if console.is_bug(error):
                raise error
        return 1 if self.failures else 0
