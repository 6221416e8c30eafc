"""Between a run's state and its folder: saving, resuming, and refusing another run's files."""

from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import minigpt
from experiments.lab import fingerprint, records
from experiments.lab.records import BEST, CHECKPOINT, FORK, MODEL, RESULT, Record
from experiments.lab.settings import Settings
from experiments.lab.state import Check, State
from listops.errors import BadInput
from minigpt import atomic, storage
from minigpt.backend import Array

SAVED = [field.name for field in fields(State) if field.name not in ("settings", "folder", "label")]
ARRAYS = "weights", "mean", "square", "losses", "best", "best_scored"


def find(folder: Path, settings: Settings) -> Record | State | None:
    """What the folder holds of this run: its record, its last state, or nothing."""
    # In this order, because a run that ends meanwhile writes its record and then drops this file.
    with suppress(FileNotFoundError):
        if not (folder / RESULT).exists():
            return read_state(folder / CHECKPOINT, settings)
    if (folder / RESULT).exists():
        _require_same(folder / RESULT, record := records.read_record(folder), settings)
        return record
    if (folder / MODEL).exists():
        _require_same(folder / MODEL, storage.load_with_notes(folder / MODEL)[1], settings)
    return None


def read_state(path: Path, settings: Settings) -> State:
    _require_same(path, stored := records.read_checkpoint(path), settings)
    with records.damage(path):
        state = State(settings, path.parent, **{n: stored[n] for n in SAVED if n in stored})
        state.checks = tuple(Check(*row) for row in stored["checks"])
        state.history = tuple(stored["history"])
        shapes = {x.shape for x in (state.weights, state.mean, state.square)}
        if shapes != {(settings.parameters(),)}:
            raise ValueError("its arrays have the wrong size")
    return state


def _require_same(path: Path, stored: Any, settings: Settings) -> None:
    if not isinstance(stored, dict) or "settings" not in stored:
        raise BadInput(f"{path} is a model from outside this run; choose another folder")
    with records.damage(path):
        there, here = Settings.of(stored).essentials, settings.essentials
    names = [name for name in there | here if there.get(name) != here.get(name)]
    if names or stored.get("identity") != settings.identity:
        ways = "; ".join(f"{n} {there.get(n)} there, {here.get(n)} here" for n in names)
        other = f"a run with other settings ({ways or 'its identity differs'})"
        raise BadInput(f"{path.parent} holds {other}; choose another folder")
    if parts := edited(path, stored, settings):
        raise BadInput(
            f"{path.parent} holds this run as other code made it: today's differs in the "
            f"{parts[0]}; choose another folder, or undo the change"
        )


def edited(path: Path, stored: Record, settings: Settings, whole: bool = True) -> list[str]:
    """The parts of the code that have changed since this file was written."""
    with records.damage(path):
        parts = dict(stored.get("behaviour") or {})
    return fingerprint.edited(parts, settings, whole)


def claim(state: State) -> None:
    """Of two runs that start in one folder at once, only one gets past this."""
    state.label = label(state.settings)
    with suppress(FileExistsError):
        save_checkpoint(state, CHECKPOINT, exclusive=True)
        if (state.folder / RESULT).exists():  # another has begun and ended since `find`
            atomic.remove(state.folder / CHECKPOINT)
    find(state.folder, state.settings)
    save_model(state)


def save(state: State, before: State) -> None:
    """Saves what is due at a pause. `before` is the run at the pause before."""
    s = state.settings
    # If the stop rule ends a run before its cooldown, it forks at its last pause.
    if before.step <= s.fork and (state.step > s.fork or state.stopped) and s.decay == 1:
        save_checkpoint(before, FORK)
    if s.keep_every and state.step % s.keep_every == 0:
        save_model(state, kept_name(state.step))
    if not state.stopped and state.step % s.checkpoint_every == 0:
        save_checkpoint(state, CHECKPOINT)
        if state.step % s.evaluate_every:  # or else it was saved before its scoring
            save_model(state)


def save_result(state: State, record: Record) -> None:
    """The record comes last, so a folder with a record always has its weights."""
    save_model(state)  # again, since a slower sweep may have saved its own during the scoring
    if state.best_scored is not None:
        save_model(state, BEST, state.best_scored, record["at_best_point"]["step"])
    about = {"kind": records.RESULT_KIND, "format": records.FORMAT}
    records.write_json(state.folder / RESULT, about | record | state.label)
    atomic.remove(state.folder / CHECKPOINT)


def save_checkpoint(state: State, name: str, exclusive: bool = False) -> None:
    values = {name: getattr(state, name) for name in SAVED}
    arrays = {name: x for name in ARRAYS if (x := values.pop(name)) is not None}
    about = {"kind": records.CHECKPOINT_KIND, "format": records.CHECKPOINT_FORMAT}
    state.folder.mkdir(parents=True, exist_ok=True)
    meta = about | state.label | values
    storage.write_archive(state.folder / name, arrays, meta, exclusive)


def save_model(
    state: State, name: str = MODEL, earlier: Array | None = None, step: int | None = None
) -> None:
    """Saves the run's weights, or those of an `earlier` step."""
    if not state.stopped and (state.folder / RESULT).exists():  # a faster sweep has ended it
        return
    model = minigpt.GPT(state.settings.config, dtype=state.settings.dtype)
    model.stack.buffer[0] = state.weights if earlier is None else earlier
    notes = state.label | {"reach": state.reach._asdict()}
    notes |= {"steps": step or state.step, "stopped": state.stopped if earlier is None else None}
    (state.folder / name).parent.mkdir(exist_ok=True)
    minigpt.save(model, state.folder / name, notes)


def kept_name(step: int) -> str:
    return f"steps/{step:06}.npz"


def label(s: Settings) -> Record:
    return {"identity": s.identity, "settings": asdict(s), "behaviour": fingerprint.of(s)}
