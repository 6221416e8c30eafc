"""Training one run, or a grid of them. The scripts come through here too."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.interface.run import PathLike, Run
from experiments.lab.records import Record
from experiments.lab.sweeps import extending, flags, grid, runs
from experiments.lab.sweeps import sweep as sweeping
from experiments.lab.sweeps import workers as pool
from experiments.lab.sweeps.watching import Watch
from experiments.lab.training import keywords
from experiments.lab.training.settings import Settings
from listops.errors import BadInput, notice
from minigpt import backend

SHARED = (*keywords.FIELDS, "out", "format", "progress")
OWN = {"train": ["extend"], "sweep": ["seeds", "workers", "scheduler", "search"]}


def train(
    *,
    out: PathLike | None = None,
    extend: PathLike | None = None,
    format: str = "png",
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Trains one model in the folder `out`, which is required, and in this process.

    The other keywords are train.py's flags, as `learning_rate=1e-3`. The same call resumes a run
    that was stopped, and only reads one that is finished. `extend` names a finished run to take on
    to `steps`; without it, `ops` is required. `format` is that of the picture in the folder.
    """
    _require_known(settings, "train")
    given = {name: keywords.checked(name, value) for name, value in settings.items()}
    folder, watch = _required(out), watching(format, progress)
    if extend is None:
        _require_task(given)
        shorter, chosen = None, flags.resolve(**flags.as_begun(given, folder))
    else:
        shorter = Path(extend)
        chosen = flags.on_device(extending.longer(shorter, **given))
    record = runs.run(chosen, folder, watch, shorter)
    # A run that was finished before gets a picture only if the format is what is new.
    drawn = {each for each in flags.FORMATS if picture_in(folder, each).exists()} or {"png"}
    if format not in drawn:
        draw(folder, record, format)
    return Run(folder)


def sweep(
    *,
    out: PathLike | None = None,
    seeds: int | Iterable[int] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    search: bool = False,
    format: str = "png",
    progress: bool = True,
    **settings: Any,
) -> list[Run]:
    """Trains a run for each combination of the lists among the keywords, and for each seed.

    The keywords are those of `train`. Widths, layers and the count of seeds that are not given are
    the protocol's, as for sweep.py. `workers` processes train side by side, by default one for each
    core; `scheduler` is the address of a Dask cluster. What `out` holds is not trained again.
    With `search`, only the widths around each transition are trained, as by sweep.py --search.

    A run that diverges is left out, with a warning. Any other failure raises, once the others are
    finished and saved.
    """
    _require_known(settings, "sweep")
    axes = {name: keywords.axis(name, value) for name, value in settings.items()}
    folder, watch = _required(out), watching(format, progress)
    _require_task(axes)
    if seeds is not None and "seed" in axes:
        raise BadInput("give seeds or seed, but not both")
    if keywords.is_list(seeds):
        axes["seed"], seeds = keywords.axis("seed", seeds), None
    if workers is not None and scheduler:
        raise BadInput("give workers or scheduler, but not both")
    shared: dict[str, Any] = {} if seeds is None else {"seeds": _count("seeds", seeds)}
    shared |= {name: axes.pop(name)[0] for name in ("protocol", "device") if _single(axes, name)}
    if "study_validation" not in axes:
        shared = flags.as_begun(shared, folder)
    if not scheduler:  # a cluster's workers choose for themselves
        shared["device"] = backend.choose(shared.get("device", "cpu"))

    planned = grid.runs(shared, axes)
    asked = None if workers is None else _count("workers", workers)
    count = pool.count_for(asked, shared.get("device"), planned[0].threads)
    sweeping.require_fit(ordered := sweeping.in_order(planned), count, scheduler)
    obtain = partial(
        sweeping.sweep, out=folder, worker_count=count, scheduler=scheduler, watch=watch
    )
    if keywords.as_kind("search", search, bool):
        from experiments.lab.sweeps import search as searching  # SciPy is slow to import

        ordered, outcome = searching.search(ordered, obtain)
    else:
        outcome = obtain(ordered)
    runs.note_coarser((s, outcome.records[s.identity]) for s in ordered if outcome.has(s))
    _raise_failures(outcome, ordered)
    finished = dict.fromkeys(sweeping.folder_of(folder, s) for s in planned if outcome.has(s))
    return list(map(Run, finished))


def _raise_failures(outcome: sweeping.Outcome, planned: Iterable[Settings]) -> None:
    failed = {
        sweeping.name_of(s): outcome.failures[s.identity] for s in planned if not outcome.has(s)
    }
    for name, error in failed.items():
        if not (isinstance(error, FloatingPointError) and outcome.records):
            done = len(outcome.records)
            error.add_note(f"In {name}. {len(failed):,} runs failed, and {done:,} are finished.")
            raise error
    for name, error in failed.items():
        notice(f"left out: {name}: {error}")


def watching(format: str, progress: bool = True) -> Watch:
    if format not in flags.FORMATS:
        raise BadInput(f"format must be one of {', '.join(flags.FORMATS)}, not {format!r}")
    return Watch(partial(draw, format=format), quiet=not progress)


def draw(folder: Path, run: Record, format: str) -> None:
    from experiments.lab.figures import learning, plots  # Matplotlib is slow to import

    plots.save(learning.figure(run), picture_in(folder, format))


def picture_in(folder: Path, format: str) -> Path:
    return folder / f"{records.PICTURE}.{format}"


def _require_known(given: Collection[str], function: str) -> None:
    for other, own in OWN.items():
        for name in set(own).intersection(given):
            raise keywords.BadKeyword(f"{name!r} is a keyword of lab.{other}, not lab.{function}")
    keywords.require_known(given, [*SHARED, *OWN[function]], "keyword")


def _required(out: PathLike | None) -> Path:
    """Not left to Python, whose error would hide a misspelling of it."""
    if out is None:
        raise keywords.BadKeyword("out is required: the folder to save in")
    return Path(keywords.as_kind("out", out, str))


def _require_task(given: Mapping[str, Any]) -> None:
    if "ops" not in given:
        raise keywords.BadKeyword("ops is required: the task, such as max,med,sum")


def _single(axes: grid.Axes, name: str) -> bool:
    return len(axes.get(name, ())) == 1


def _count(name: str, value: Any) -> int:
    count: int = keywords.as_kind(name, value, int)
    if count < 1:
        raise BadInput(f"{name} must be at least 1, not {count}")
    return count
