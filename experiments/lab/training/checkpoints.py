"""Between a run's state and its folder: saving, resuming, and refusing another run's files."""

from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import minigpt
from experiments.lab import records
from experiments.lab.records import BEST, CHECKPOINT, FORK, MODEL, RESULT, Record
from experiments.lab.settings import Settings
from experiments.lab.training import fingerprint, versions
from experiments.lab.training.state import Check, State
from listops.errors import BadInput
from minigpt import atomic, storage
from minigpt.backend import Array

NOT_SAVED = "settings", "folder", "provenance"
RENAMED = {
    "best_point_weights": "best_scored",
    "best_check_weights": "best",
    "used_float16": "halves",
}
# The fields of `State` that a checkpoint holds, each with its name there.
SAVED = {x.name: RENAMED.get(x.name, x.name) for x in fields(State) if x.name not in NOT_SAVED}
ARRAYS = "weights", "mean", "square", "losses", "best_check_weights", "best_point_weights"


def find(folder: Path, settings: Settings) -> Record | State | None:
    """What the folder holds of this run: its record, its last state, or nothing."""
    # In this order, because a run that ends meanwhile writes its record and then drops this file.
    with suppress(FileNotFoundError):
        if not records.has_record(folder):
            return read_state(folder / CHECKPOINT, settings)
    if records.has_record(folder):
        record = records.read_record(folder)
        _require_same_run(folder / RESULT, record, settings)
        return record
    if (folder / MODEL).exists():
        _, notes = storage.load_with_notes(folder / MODEL)
        _require_same_run(folder / MODEL, notes, settings)
    return None


def read_state(path: Path, settings: Settings) -> State:
    stored = records.read_checkpoint(path)
    _require_same_run(path, stored, settings)
    with records.naming_damage(path):
        values = {field: stored[name] for field, name in SAVED.items() if name in stored}
        state = State(settings, path.parent, **values)
        state.checks = tuple(Check(*row) for row in stored["checks"])
        state.history = tuple(stored["history"])
        for array in state.weights, state.mean, state.square:
            if array.shape != (settings.parameters(),):
                raise ValueError("its arrays have the wrong size")
    return state


def provenance(settings: Settings) -> Record:
    """What each of a run's files says of the settings and the code that made it."""
    return {
        "identity": settings.identity,
        "settings": asdict(settings),
        "behaviour": fingerprint.of(settings),
        "versions": versions.in_use(settings.device),
    }


def _require_same_run(path: Path, stored: Any, settings: Settings) -> None:
    """Refuses a file whose provenance is not that of this run under today's code."""
    if not isinstance(stored, dict) or "settings" not in stored:
        raise BadInput(f"{path} is a model from outside this run; choose another folder")
    with records.naming_damage(path):
        there, here = _deciding_values(Settings.of(stored)), _deciding_values(settings)
        behaviour = dict(stored.get("behaviour") or {})
        made_with = versions.numpy_of(stored)
    differences = [
        f"{name} {there.get(name)} there, {here.get(name)} here"
        for name in there | here
        if there.get(name) != here.get(name)
    ]
    if differences or stored.get("identity") != settings.identity:
        how = "; ".join(differences) or "its identity differs"
        raise BadInput(
            f"{path.parent} holds a run with other settings ({how}); choose another folder"
        )
    edited = fingerprint.edited(behaviour, settings)
    if edited:
        cause = versions.difference(edited[0], made_with)
        raise BadInput(
            f"{path.parent} holds this run, but {cause}; go back to that, or use another folder"
        )


def _deciding_values(settings: Settings) -> Record:
    """Under a constant rate, the steps that are scored decide which can be the best. The identity
    of a ListOps run cannot say so, since stored runs keep theirs."""
    if settings.constant_rate:
        return settings.identifying_values | {"evaluate_every": settings.evaluate_every}
    return settings.identifying_values


def lock_folder(state: State) -> None:
    """Makes the folder this run's. Of two runs that start in it at once, the other is refused."""
    state.provenance = provenance(state.settings)
    with suppress(FileExistsError):
        save_checkpoint(state, CHECKPOINT, exclusive=True)
        if records.has_record(state.folder):  # another run has begun and ended since `find`
            atomic.remove(state.folder / CHECKPOINT)
    find(state.folder, state.settings)
    save_model(state)


def save_what_is_due(state: State, before: State) -> None:
    """Saves a run at a pause. `before` is the run at the pause before."""
    settings = state.settings
    # If the stop rule ends a run before its cooldown, it forks at its last pause.
    has_forked = state.step > settings.fork_step or state.stopped
    if has_forked and before.step <= settings.fork_step and settings.decay == 1:
        save_checkpoint(before, FORK)
    if settings.keep_every and state.step % settings.keep_every == 0:
        save_model(state, kept_model_name(state.step))
    if not state.stopped and state.step % settings.checkpoint_every == 0:
        save_checkpoint(state, CHECKPOINT)
        if state.step % settings.evaluate_every != 0:  # or else it was saved before its scoring
            save_model(state)


def save_result(state: State, record: Record) -> None:
    """The record comes last, so a folder with a record always has its weights."""
    save_model(state)  # again, since a slower sweep may have saved its own during the scoring
    if state.best_point_weights is not None:
        step = record["at_best_point"]["step"]
        _save_weights(state, BEST, state.best_point_weights, step, stopped=None)
    header = {"kind": records.RESULT_KIND, "format": records.FORMAT}
    records.write_json(state.folder / RESULT, header | record | state.provenance)
    atomic.remove(state.folder / CHECKPOINT)


def save_checkpoint(state: State, name: str, exclusive: bool = False) -> None:
    """With `exclusive`, a file that is there already raises a FileExistsError."""
    values = {"kind": records.CHECKPOINT_KIND, "format": records.CHECKPOINT_FORMAT}
    values.update(state.provenance)
    arrays = {}
    for field, saved_as in SAVED.items():
        value = getattr(state, field)
        if field not in ARRAYS:
            values[saved_as] = value
        elif value is not None:
            arrays[saved_as] = value
    state.folder.mkdir(parents=True, exist_ok=True)
    storage.write_archive(state.folder / name, arrays, values, exclusive)


def save_model(state: State, name: str = MODEL) -> None:
    """Saves the run's current weights, unless a faster sweep has finished the run meanwhile."""
    if state.stopped or not records.has_record(state.folder):
        _save_weights(state, name, state.weights, state.step, state.stopped)


def _save_weights(state: State, name: str, weights: Array, step: int, stopped: str | None) -> None:
    model = minigpt.GPT(state.settings.config, dtype=state.settings.dtype)
    model.stack.buffer[0] = weights
    notes = {"reach": state.coverage._asdict(), "steps": step, "stopped": stopped}
    (state.folder / name).parent.mkdir(exist_ok=True)
    minigpt.save(model, state.folder / name, state.provenance | notes)


def kept_model_name(step: int) -> str:
    return f"steps/{step:06}.npz"
