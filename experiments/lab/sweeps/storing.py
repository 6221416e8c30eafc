"""Between a run's state and its folder."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import minigpt
from experiments.lab import records
from experiments.lab.records import CHECKPOINT, MODEL, RESULT, Record
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import Check, State
from minigpt import GPT, storage

ARRAYS = ("weights", "mean", "square", "losses", "best")
PROGRESS = ["tokens", "seconds", "step_seconds", "checks", "history"]
PROGRESS += ["switched", "stopped", "at_stop"]


def find(folder: Path, settings: Settings) -> Record | State | None:
    """What the folder holds of this run: its record, its last state, or nothing. Reads only."""
    # In this order, because a run that ends meanwhile writes its record and then drops this file.
    with suppress(FileNotFoundError):
        if not (folder / RESULT).exists():
            return _read_state(folder, settings)
    if (folder / RESULT).exists():
        record = records.read_record(folder)
        _require_same(folder / RESULT, record, settings)
        return record
    if (folder / MODEL).exists():
        _require_same(folder / MODEL, storage.load_with_notes(folder / MODEL)[1], settings)
    return None


def load_model(run: str | Path, device: str = "cpu") -> tuple[GPT, Settings, str | None]:
    """From a run's folder or a model file, with the run's identity if the weights are its last.
    A model that was saved outside a run gets the default settings."""
    path = Path(run) / MODEL if Path(run).is_dir() else Path(run)
    model, notes = storage.load_with_notes(path, device)
    with records.damage(path):
        identity = notes["identity"] if notes.get("stopped") else None
        return model, Settings(**records.settings_in(notes)), identity


def save_checkpoint(folder: Path, state: State) -> None:
    arrays = {name: array for name in ARRAYS if (array := getattr(state, name)) is not None}
    progress = {name: getattr(state, name) for name in PROGRESS}
    records.write_checkpoint(folder, arrays, _label(state.settings) | progress)
    if not (folder / RESULT).exists():  # else another sweep has put the final weights there
        save_model(folder / MODEL, state)


def save_result(folder: Path, state: State, record: Record) -> None:
    """The record comes after the model, so a folder with a record always has its final weights."""
    save_model(folder / MODEL, state)
    records.write_record(folder, record)
    (folder / CHECKPOINT).unlink(missing_ok=True)


def save_model(path: Path, state: State) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    notes = _label(state.settings) | {"steps": state.step, "stopped": state.stopped}
    minigpt.save(state.model("cpu"), path, notes)


def _label(settings: Settings) -> Record:
    return {"identity": settings.identity, "settings": asdict(settings)}


def _read_state(folder: Path, settings: Settings) -> State:
    stored = records.read_checkpoint(folder)
    _require_same(folder / CHECKPOINT, stored, settings)
    with records.damage(folder / CHECKPOINT):
        stored["checks"] = tuple(Check(*row) for row in stored["checks"])
        stored["history"] = tuple(stored["history"])
        shapes = {stored[name].shape for name in ("weights", "mean", "square")}
        if shapes != {(settings.config.parameter_count,)}:
            raise ValueError("its arrays have the wrong size")
        return State(settings, **{name: stored[name] for name in (*ARRAYS, *PROGRESS)})


def _require_same(path: Path, stored: Record, settings: Settings) -> None:
    if stored.get("identity") == settings.identity:
        return
    if "settings" not in stored:
        raise ValueError(f"{path} is a model from outside this run; choose another folder")
    with records.damage(path):
        there, here = records.essentials(records.settings_in(stored)), settings.essentials()
    differences = "; ".join(
        f"{name} {there.get(name)} there, {here.get(name)} here"
        for name in there | here
        if there.get(name) != here.get(name)
    )
    raise ValueError(
        f"{path.parent} holds a run with other settings ({differences}); choose another folder"
    )
