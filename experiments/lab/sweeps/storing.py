"""Between a run's state and its folder."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import minigpt
from experiments.lab import records
from experiments.lab.records import BEST, CHECKPOINT, FORK, MODEL, RESULT, Record
from experiments.lab.training import behaviour, reach
from experiments.lab.training.reach import Reach
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import Check, State
from listops.errors import BadInput, notice
from minigpt import GPT, storage

ARRAYS = ("weights", "mean", "square", "losses", "best", "best_scored")
PROGRESS = ["tokens", "seconds", "step_seconds", "checks", "history"]
PROGRESS += ["switched", "stopped", "at_stop"]
RETRAIN = "to get it back, remove the run's folder and train again with the same command"


def find(folder: Path, settings: Settings) -> Record | State | None:
    """What the folder holds of this run: its record, its last state, or nothing. Reads only."""
    # In this order, because a run that ends meanwhile writes its record and then drops this file.
    with suppress(FileNotFoundError):
        if not (folder / RESULT).exists():
            return read_state(folder, settings)
    if (folder / RESULT).exists():
        record = records.read_record(folder)
        _require_same(folder / RESULT, record, settings)
        return record
    if (folder / MODEL).exists():
        _require_same(folder / MODEL, storage.load_with_notes(folder / MODEL)[1], settings)
    return None


def require_model(folder: Path, settings: Settings) -> None:
    """Of a finished run."""
    if load_model(folder)[2] != settings.identity:
        raise BadInput(f"{folder / MODEL} is not this run's final model; {RETRAIN}")


def load_model(run: str | Path, device: str = "cpu") -> tuple[GPT, Settings, str | None]:
    """From a run's folder or a model file, with the run's identity if the weights are its last.
    A model that was saved outside a run gets the default settings."""
    return load_with_reach(run, device)[:3]


def load_parent(run: str | Path) -> tuple[GPT, Settings, str]:
    """With its digest. A finished run's is its identity, so its children can be planned early."""
    model, settings, identity = load_model(run)
    return model, settings, identity or records.digest(model.stack.buffer.tobytes())


def load_with_reach(
    run: str | Path, device: str = "cpu"
) -> tuple[GPT, Settings, str | None, Reach | None]:
    """The same, and what its training covered, which is not known outside a run."""
    path = Path(run) / MODEL if Path(run).is_dir() else Path(run)
    try:
        model, notes = storage.load_with_notes(path, device)
    except records.UNREADABLE as error:
        if path.name != MODEL or not path.with_name(RESULT).exists() or zipfile.is_zipfile(path):
            raise
        cause = "is damaged" if path.exists() else "is gone"
        raise BadInput(f"{path} {cause}, and only the run's record is left; {RETRAIN}") from error
    if not (isinstance(notes, dict) and {"identity", "settings"} <= set(notes)):
        return model, Settings(), None, None
    with records.damage(path):
        settings = Settings(**records.settings_in(notes))
        covered = Reach(**notes["reach"]) if notes.get("reach") else reach.of(settings)
    if parts := [part for part in _changed(path, notes, settings) if part in behaviour.TO_USE]:
        notice(
            f"{path} was trained by code that differs from today's in the {' and the '.join(parts)}"
            ", so what it gives now is not what it learned"
        )
    return model, settings, notes["identity"] if notes.get("stopped") else None, covered


def claim(folder: Path, state: State) -> None:
    """Before training. Of two runs that start in one folder at once, only one gets past this."""
    with suppress(FileExistsError):
        _write_checkpoint(folder / CHECKPOINT, state, exclusive=True)
        if (folder / RESULT).exists():  # another has begun and ended since `find`
            (folder / CHECKPOINT).unlink(missing_ok=True)
    find(folder, state.settings)
    save_progress(folder, state)


def save_checkpoint(folder: Path, state: State) -> None:
    _write_checkpoint(folder / CHECKPOINT, state)
    save_progress(folder, state)


def save_progress(folder: Path, state: State) -> None:
    if not (folder / RESULT).exists():  # else another sweep has put the final weights there
        save_model(folder / MODEL, state)


def save_fork(folder: Path, state: State) -> None:
    _write_checkpoint(folder / FORK, state)


def _write_checkpoint(path: Path, state: State, exclusive: bool = False) -> None:
    arrays = {name: array for name in ARRAYS if (array := getattr(state, name)) is not None}
    progress = {name: getattr(state, name) for name in PROGRESS}
    records.write_checkpoint(path, arrays, _label(state.settings) | progress, exclusive)


def save_result(folder: Path, state: State, record: Record) -> None:
    """The record comes after the model, so a folder with a record always has its final weights."""
    if state.at_fork:
        save_fork(folder, state.at_fork)
    if state.best_scored is not None:
        then = replace(state, losses=state.losses[: state.best_step], stopped=None)
        save_model(folder / BEST, replace(then, weights=state.best_scored))
    save_model(folder / MODEL, state)
    records.write_record(folder, record)
    (folder / CHECKPOINT).unlink(missing_ok=True)


def save_model(path: Path, state: State) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    notes = _label(state.settings) | {"steps": state.step, "stopped": state.stopped}
    notes["reach"] = (covered := state.covered) and covered._asdict()
    minigpt.save(state.model("cpu"), path, notes)


def copy_kept_models(source: Path, folder: Path, state: State) -> None:
    """Those that a shorter run kept up to this state's step are also this run's."""
    every = state.settings.keep_every
    for step in range(every, state.step + 1, every) if every else ():
        if (path := kept_model(source, step)).exists():
            model, notes = storage.load_with_notes(path)
            kept_model(folder, step).parent.mkdir(parents=True, exist_ok=True)
            minigpt.save(model, kept_model(folder, step), notes | _label(state.settings))


def kept_model(folder: Path, step: int) -> Path:
    return folder / "steps" / f"{step:06}.npz"


def _label(settings: Settings) -> Record:
    label = {"identity": settings.identity, "settings": asdict(settings)}
    return label | {"behaviour": behaviour.of(settings)}


def read_state(folder: Path, settings: Settings, file: str = CHECKPOINT) -> State:
    stored = records.read_checkpoint(folder, file)
    _require_same(folder / file, stored, settings)
    with records.damage(folder / file):
        stored["checks"] = tuple(Check(*row) for row in stored["checks"])
        stored["history"] = tuple(stored["history"])
        shapes = {stored[name].shape for name in ("weights", "mean", "square")}
        if shapes != {(settings.config.parameter_count,)}:
            raise BadInput("its arrays have the wrong size")
        return State(settings, **{name: stored[name] for name in (*ARRAYS, *PROGRESS)})


def staleness(run: Record) -> Iterator[str]:
    """Of a record that was read without asking for its settings, as the report does."""
    with suppress(*records.UNREADABLE), records.damage(run["folder"]):
        if run.get("behaviour") and (parts := _changed(Path(), run, Settings(**run["settings"]))):
            yield f"today's code differs from its own in the {' and the '.join(parts)}"


def _changed(path: Path, stored: Record, settings: Settings) -> list[str]:
    if not stored.get("behaviour"):
        return []
    today = behaviour.of(settings)
    with records.damage(path):
        return behaviour.changed(stored["behaviour"], today)


def _require_same(path: Path, stored: Any, settings: Settings) -> None:
    if not isinstance(stored, dict) or "settings" not in stored:
        raise BadInput(f"{path} is a model from outside this run; choose another folder")
    with records.damage(path):
        there, here = records.essentials(records.settings_in(stored)), settings.essentials()
    if stored.get("identity") == settings.identity and there == here:
        if parts := _changed(path, stored, settings):
            raise BadInput(
                f"{path.parent} holds this run as other code made it: today's differs in the "
                f"{' and the '.join(parts)}; choose another folder, or undo the change"
            )
        return
    differences = "; ".join(
        f"{name} {there.get(name)} there, {here.get(name)} here"
        for name in there | here
        if there.get(name) != here.get(name)
    )
    raise BadInput(
        f"{path.parent} holds a run with other settings ({differences}); choose another folder"
    )
