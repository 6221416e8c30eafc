"""Many runs in one folder. What is finished is never trained again, whichever script asks."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from experiments.lab import executors, fingerprint, folders, grids, jobs, memory, progress, records
from experiments.lab.curves import grouped
from experiments.lab.display import Display
from experiments.lab.loop import available_cores
from experiments.lab.run import PathLike, Run
from experiments.lab.runs import Runs
from experiments.lab.search import searched
from experiments.lab.settings import Settings, as_type
from experiments.lab.training import note_coarser
from listops import console
from listops.errors import BadInput, notice
from minigpt import atomic, backend, edits, storage

ON_ONE_GPU = 4  # workers: while one draws its data or scores, the others keep the device busy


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
    grids.require_keywords(axes, ["seeds", "workers", "scheduler", "search", "format", "progress"])
    this = Sweep(Path(out), workers, scheduler, format, progress)
    planned = grids.grid(**axes)
    runs = searched(planned, this.train) if as_type("search", search, bool) else this.train(planned)
    for name, error in this.failures.items():
        if not (runs and isinstance(error, FloatingPointError)):
            error.add_note(f"In {name}. {len(this.failures):,} failed, {len(runs):,} are finished.")
            raise error
        notice(f"left out: {name}: {error}")
    return runs


@dataclass
class Sweep:
    """A folder of runs, and where to train them. `failures` gathers the errors, by run."""

    out: Path
    workers: int | None = None
    scheduler: str | None = None
    format: str | None = None  # of each run's picture
    progress: bool = True
    failures: dict[str, BaseException] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # other names for folders, by identity

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler:
            raise BadInput("give workers or scheduler, but not both")
        if self.workers is not None and as_type("workers", self.workers, int) < 1:
            raise BadInput(f"workers must be at least 1, not {self.workers}")
        with suppress(FileNotFoundError):  # a file in the folder's place is one error, not many
            os.scandir(self.out).close()

    def name(self, s: Settings) -> str:
        return self.names.get(s.identity, s.name)

    def survey(self, planned: Iterable[Settings]) -> tuple[Runs, list[Settings]]:
        """The finished runs, and the settings of those still to train. This only reads."""
        finished, left = Runs(), []
        for name, s in {self.name(s): s for s in planned}.items():
            try:
                if isinstance(found := folders.find(self.out / name, s), dict):
                    finished.append(Run(self.out / name, found))
                    self.failures.pop(name, None)
                    note_coarser(finished[-1], s)
                elif name not in self.failures:
                    left.append(s)
            except records.UNREADABLE as error:
                self.failures[name] = error
        return finished, left

    def count(self, s: Settings) -> int:
        """How many such runs train side by side."""
        usual = max(1, available_cores() // (s.threads or 1))
        return self.workers or (min(usual, ON_ONE_GPU) if s.device == "gpu" else usual)

    def train(self, planned: Iterable[Settings]) -> Runs:
        """Trains the runs that are missing, in their order, and gives all that are finished."""
        display = Display(self.format, self.progress and not progress.on_screen())
        finished, left = self.survey(planned := list(planned))
        if finished:
            total = len(finished) + len(left)
            notice(f"{len(finished):,} of {total:,} runs are finished, and so are reused")
        if not left:
            return finished
        if not self.scheduler:  # a cluster's workers choose for themselves
            device = backend.choose(left[0].device)
            left = [replace(s, device=device) for s in left]
            at_once = min(self.count(left[0]), len(left))
            memory.require_room(max(left, key=memory.training_bytes), None, at_once)
        self.out.mkdir(parents=True, exist_ok=True)
        waves = [s for s in left if not s.init_from], [s for s in left if s.init_from]
        hidden = display.lines or not self.progress
        with progress.bar("runs", total=len(left), unit="run", delay=0, disable=hidden) as bar:
            ending = (name for wave in waves if wave for name in self._wave(wave, bar, display))
            for ended, _ in enumerate(ending, 1):
                bar.update()
                if display.lines:
                    print(f"{ended:,} of {len(left):,} runs have ended", file=sys.stderr)
        return self.survey(planned)[0]

    def _wave(self, wave: list[Settings], bar: Any, display: Display) -> Iterator[str]:
        """Trains runs that do not wait for each other, and yields each one's name as it ends."""
        runs = {}
        for s in wave:
            try:
                runs[self.name(s)] = s, grids.parent_weights(s, self.out)
            except records.UNREADABLE as error:
                self.failures[self.name(s)] = BadInput(f"its parent cannot be read: {error}")
        stacks = [[*map(self.name, x)] for x in jobs.stacks(s for s, _ in runs.values())]
        count = min(self.count(wave[0]), len(stacks))
        work, sharing = (jobs.work_elsewhere, 1) if self.scheduler else (jobs.work, count)
        # A cluster's workers outlive the sweep and may serve others, so they are never edited.
        replaced = {} if self.scheduler else edits.replaced()
        every = []
        for names in stacks:
            code = fingerprint.of(runs[names[0]][0])
            own = {name: runs[name] for name in names}
            every.append(jobs.Job(self.out, own, display, sharing, code, replaced))

        def tick() -> None:
            steps = []
            for name in () if bar.disable else [*runs][:count]:
                with suppress(*records.UNREADABLE):
                    step = storage.load_with_notes(self.out / name / records.MODEL)[1]["steps"]
                    steps.append(f"{name.rpartition('-')[0] or name} at step {step:,}")
            bar.set_postfix_str("; ".join(steps))

        with closing(executors.in_parallel(work, every, count, self.scheduler, tick)) as ending:
            for job, result in ending:
                failed = isinstance(result, BaseException)
                errors, files = (dict.fromkeys(job.runs, result), {}) if failed else result
                self.failures |= errors
                for path, content in files.items():
                    records.write(self.out / path, content)
                    atomic.remove((self.out / path).with_name(records.CHECKPOINT))
                for name in job.runs:
                    del runs[name]
                    yield name

    def list_failures(self) -> int:
        """Prints a line on stderr for each reason, and gives the exit status. A bug is raised."""
        causes = {n: " ".join(console.cause_of(e).split()) for n, e in self.failures.items()}
        for cause, names in grouped(causes, causes.get).items():
            more = f", and {len(names) - 5:,} more" * (len(names) > 5)
            print(f"missing: {', '.join(names[:5])}{more}: {cause}", file=sys.stderr)
        for error in filter(console.is_bug, self.failures.values()):
            raise error
        return 1 if causes else 0
