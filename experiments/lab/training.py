"""Training one run: from the start, from its checkpoint, or on from a shorter run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.lab import data_files, folders, grids, plots
from experiments.lab.display import Display
from experiments.lab.loop import available_cores, divergence, loop
from experiments.lab.records import FORK, MODEL
from experiments.lab.run import PathLike, Run, load_model
from experiments.lab.settings import BOOKKEEPING, Settings, flag_of
from experiments.lab.state import State, first_state
from listops.errors import BadInput, notice
from minigpt import backend, storage

MAY_CHANGE = BOOKKEEPING - {"protocol", "init_from"} | {"steps", "past_stop"}  # by `extend`
INSTEAD = "--init-from starts a new run from its weights"


def train(
    *,
    out: PathLike,
    extend: PathLike | None = None,
    format: str | None = "png",
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Trains one model in the folder `out`, in this process. The other keywords are train.py's
    flags, as `learning_rate=1e-3`. The same call resumes a run, and only reads a finished one."""
    grids.require_keywords(settings, ["extend", "format", "progress"])
    folder, display = Path(out), Display(format)
    s = grids.resolve(**settings) if extend is None else _longer(Run(extend), settings)
    s = replace(s, device=backend.choose(s.device))
    state = folders.find(folder, s)
    if isinstance(state, dict):
        return _reused(Run(folder, state), s, format)
    if state is None and extend is not None:
        state = _fork(Run(extend), s, folder)
    state = state or first_state(s, folder, grids.parent_weights(s))
    with display.of(state, progress):
        loop([state], display, available_cores())
    if state.stopped == "diverged":
        raise divergence(state)
    return Run(folder)


def _reused(run: Run, asked: Settings, format: str | None) -> Run:
    if not load_model(run.folder / MODEL).final:
        raise BadInput(f"{run.name} has a record, but not the model that it describes")
    notice(f"{run.name} holds this run, finished, so it is reused and nothing is trained")
    note_coarser(run, asked)
    if format and not (picture := run.folder / f"learning.{format}").exists():
        plots.save(run.plot(), picture)
    return run


def note_coarser(run: Run, asked: Settings) -> None:
    if run.products == "float16" and not asked.compiled:
        notice("a finished run's products took float16; to train it anew, use a new folder")
    for name in "evaluate_every", "keep_every":
        if (getattr(run.settings, name) or float("inf")) > (getattr(asked, name) or float("inf")):
            notice(f"a finished run keeps its {flag_of(name)}; for a finer one, use a new folder")


def _longer(shorter: Run, given: dict[str, Any]) -> Settings:
    """The settings of the longer run. Others than its steps may be given if they agree."""
    run, taken, was = shorter.name, shorter.record["steps"], shorter.settings
    if "steps" not in given:
        raise BadInput(f"--extend needs --steps, above the {taken:,} of {run}")
    if given.get("init_from") and grids.parent(given["init_from"])[1] == was.init_digest:
        given = given | {"init_from": was.init_from}  # the same parent, wherever it lies
    s = replace(was, **grids.with_table(given))
    for name in sorted({*given, "table_rows"} - MAY_CHANGE):
        if getattr(s, name) != (value := getattr(was, name)):
            cause = f"{flag_of(name.removesuffix('_rows'))}, which is {value} in {run}"
            raise BadInput(f"--extend cannot change {cause}")
    if was.past_stop and not s.past_stop:
        raise BadInput(f"--extend cannot turn off --past-stop, which is on in {run}")
    if s.steps <= taken:
        raise BadInput(f"--steps must be above the {taken:,} that {run} took")
    if was.decay != 1:
        cause = "with --decay, its learning rate at every step depends on --steps"
        raise BadInput(f"{run} cannot be extended: {cause}; {INSTEAD}")
    flag, file = ("--examples", s.examples) if s.examples else ("--data", s.data)
    if file and file != "-" and not Path(file).exists():
        raise BadInput(f"{run} trained on {file}, which is not here: give it with {flag}")
    if (file and data_files.digest_of(s)) != was.data_digest:
        raise BadInput(f"{file} does not hold the lines that {run} trained on")
    return s


def _fork(shorter: Run, s: Settings, folder: Path) -> State:
    """Two runs that differ only in their steps are one run until the shorter one's cooldown."""
    run, was, record = shorter.name, shorter.settings, shorter.record
    if not (shorter.folder / FORK).exists():
        raise BadInput(f"{run} cannot be extended: it did not keep its {FORK}; {INSTEAD}")
    state = replace(folders.read_state(shorter.folder / FORK, was), settings=s, folder=folder)
    if state.step > s.fork:  # the stop rule ended it, and the new limit is the lower one
        raise BadInput(f"{run} is past the cooldown's start for {s.steps:,} steps; raise --steps")
    if record["stopped"] != "steps" and not s.past_stop and record["steps"] <= was.fork:
        notice(f"the stop rule ended {run}, and will end this run there too; --past-stop goes on")
    for name in "evaluate_every", "keep_every":
        if getattr(s, name) != getattr(was, name):
            notice(f"the new {flag_of(name)} applies only after step {state.step:,}")
    for step, path in shorter.kept_models().items():  # up to the fork, they are this run's too
        if s.keep_every and step <= state.step and step % s.keep_every == 0:
            model, notes = storage.load_with_notes(path)
            (copy := folder / folders.kept_name(step)).parent.mkdir(parents=True, exist_ok=True)
            storage.save(model, copy, notes | folders.label(s))
    return state
