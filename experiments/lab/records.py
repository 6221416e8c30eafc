"""A run's folder. Nothing else in the lab writes a run's files, and each is replaced whole.

checkpoint.npz   while the run is unfinished: all that is needed to go on
model.npz        the weights last saved
result.json      once the run is done
steps/N.npz      the models kept on the way, if asked for
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import minigpt
from experiments.lab.settings import Settings
from experiments.lab.state import Check, State
from experiments.lab.summary import Record
from minigpt import GPT, storage

FORMAT, CHECKPOINT_FORMAT = 1, 2
RESULT, CHECKPOINT, MODEL = "result.json", "checkpoint.npz", "model.npz"
RESULT_KIND, CHECKPOINT_KIND = "minigpt-listops run record", "minigpt-listops checkpoint"
ARRAYS = ("weights", "mean", "square", "losses")
PROGRESS = ["tokens", "seconds", "step_seconds", "checks", "history", "switched", "stopped"]
PROGRESS += ["at_stop"]
NEEDED = {"identity", "settings", "parameters", "steps", "accuracy", "exact", "baseline", "history"}
NEEDED |= {"by_task", "training_data", "digit_embeddings", "held_triples", "seconds", "switched"}
NEEDED |= {"validation_loss", "validation_loss_generated", "validation_loss_answer", "tokens"}


class Stored(NamedTuple):
    model: GPT
    settings: Settings  # the defaults, for a model saved outside a run
    identity: str | None  # of the run, if these are its final weights


def find(folder: Path, settings: Settings) -> Record | State | None:
    """What the folder holds of this run: its record, its last state, or nothing. Reads only."""
    # In this order, because a run that ends meanwhile writes its record and then drops this file.
    with suppress(FileNotFoundError):
        if not (folder / RESULT).exists():
            return _read_checkpoint(folder / CHECKPOINT, settings)
    if (folder / RESULT).exists():
        record = read_record(folder)
        _require_same(folder / RESULT, record, settings)
        return record
    if (folder / MODEL).exists():
        _require_same(folder / MODEL, storage.load_with_notes(folder / MODEL)[1], settings)
    return None


def save_checkpoint(folder: Path, state: State) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    meta = {"kind": CHECKPOINT_KIND, "format": CHECKPOINT_FORMAT} | _label(state.settings)
    meta |= {name: getattr(state, name) for name in PROGRESS}
    arrays = {n: array for n in (*ARRAYS, "best") if (array := getattr(state, n)) is not None}
    storage.write_archive(folder / CHECKPOINT, arrays, meta)
    if not (folder / RESULT).exists():  # else another sweep has put the final weights there
        _save_model(folder / MODEL, state)


def save_result(folder: Path, state: State, record: Record) -> None:
    """The record comes after the model, so a folder with a record always has its final weights."""
    folder.mkdir(parents=True, exist_ok=True)
    _save_model(folder / MODEL, state)
    write_json(folder / RESULT, {"kind": RESULT_KIND, "format": FORMAT} | record)
    (folder / CHECKPOINT).unlink(missing_ok=True)


def keep_model(folder: Path, state: State) -> None:
    (folder / "steps").mkdir(parents=True, exist_ok=True)
    _save_model(folder / "steps" / f"{state.step:06}.npz", state)


def _save_model(path: Path, state: State) -> None:
    notes = _label(state.settings) | {"steps": state.step, "stopped": state.stopped}
    minigpt.save(state.model("cpu"), path, notes)


def write_json(path: Path, content: Any) -> None:
    """A line for each entry at the top: easy to skim, and half the size of an indented file."""
    text = partial(json.dumps, allow_nan=False)
    if isinstance(content, dict):
        ends, lines = "{}", [f"{text(key)}: {text(value)}" for key, value in content.items()]
    else:
        ends, lines = "[]", list(map(text, content))
    write_text(path, ends[0] + "\n" + ",\n".join(lines) + "\n" + ends[1] + "\n")


def write_findings(path: Path, entries: Iterable[dict[str, Any]]) -> None:
    """What a probe found: a list, each entry with the format's version."""
    write_json(path, [{"format": FORMAT} | entry for entry in entries])


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.replacing(path) as file:
        file.write(text.encode())


def read_record(folder: Path) -> Record:
    path = folder / RESULT
    with _damage(path):
        record: Record = json.loads(path.read_bytes())
    storage.check_format(path, record, RESULT_KIND, FORMAT)
    if missing := NEEDED - set(record):
        raise ValueError(f"{path} is damaged: it lacks {min(missing)!r}")
    return record


def read_run(folder: Path) -> tuple[Settings, Record]:
    record = read_record(folder)
    with _damage(folder / RESULT):
        return Settings(**record["settings"]), record


def load_model(run: str | Path, device: str = "cpu") -> Stored:
    """From a run's folder or from a model file."""
    path = Path(run) / MODEL if Path(run).is_dir() else Path(run)
    model, notes = storage.load_with_notes(path, device)
    with _damage(path):
        identity = notes["identity"] if notes.get("stopped") else None
        return Stored(model, Settings(**notes.get("settings", {})), identity)


def _label(settings: Settings) -> dict[str, Any]:
    return {"identity": settings.identity, "settings": asdict(settings)}


def _read_checkpoint(path: Path, settings: Settings) -> State:
    arrays, meta = storage.read_archive(path, CHECKPOINT_KIND, CHECKPOINT_FORMAT)
    _require_same(path, meta, settings)
    with _damage(path):
        if meta["format"] == 1:  # its checks had no steps: they were the latest, one every 100
            steps = range(len(arrays["losses"]) // 100 * 100, 0, -100)
            rows = zip(steps, reversed(meta["checks"]), strict=False)
            meta |= {"checks": sorted((step, *row) for step, row in rows), "at_stop": None}
        progress: dict[str, Any] = {name: arrays[name] for name in ARRAYS}
        progress |= {name: meta[name] for name in PROGRESS}
        progress["checks"] = tuple(Check(*row) for row in progress["checks"])
        progress["history"] = tuple(progress["history"])
        state = State(settings, best=arrays.get("best"), **progress)
        if {x.shape for x in (state.weights, state.mean, state.square)} != {
            (settings.config.parameter_count,)
        }:
            raise ValueError("its arrays have the wrong size")
    return state


def _require_same(path: Path, stored: dict[str, Any], settings: Settings) -> None:
    if stored.get("identity") == settings.identity:
        return
    if "settings" not in stored:
        raise ValueError(f"{path} is a model from outside this run; choose another folder")
    with _damage(path):
        there, here = Settings(**stored["settings"]).essentials(), settings.essentials()
    differences = [
        f"{name} {there.get(name)} there, {here.get(name)} here"
        for name in there | here
        if there.get(name) != here.get(name)
    ]
    cause = f"with other settings ({'; '.join(differences)})"
    if not differences:
        cause = "from a release that trains differently"
    raise ValueError(f"{path.parent} holds a run {cause}; choose another folder")


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or from a newer release ({error})") from None
