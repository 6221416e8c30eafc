"""What is stored, and its versions. Each file is replaced whole. A run's folder holds:

checkpoint.npz           while the run is unfinished: all that is needed to go on
model.npz                the weights last saved
best.npz                 under a constant rate, those at the best point of the finished run
result.json              the record, once the run is done
fork.npz                 a checkpoint from before the cooldown, for a longer run to start from
learning.png             the learning curves so far
steps/N.npz              the models kept on the way, if asked for
measures.json            what the report needs of the best weights, or else the last, if asked for
mechanism-measures.json  the same, of their ablations
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import minigpt.errors
from experiments.lab import schema
from listops.digits import MODULUS
from listops.errors import BadInput
from minigpt import storage
from minigpt.backend import Array

Record = dict[str, Any]

FORMAT, CHECKPOINT_FORMAT = 1, 2
RESULT, CHECKPOINT, MODEL = "result.json", "checkpoint.npz", "model.npz"
BEST, FORK, PICTURE = "best.npz", "fork.npz", "learning"
RESULT_KIND, CHECKPOINT_KIND = "minigpt-listops run record", "minigpt-listops checkpoint"
MEASURES, MEASURES_KIND, MEASURES_FORMAT = "measures.json", "minigpt-listops model measures", 1
MECHANISM = "mechanism-measures.json"
COMMITTED = Path(__file__).resolve().parents[1] / "results" / "study"
UNREADABLE = OSError, BadInput, minigpt.errors.BadInput  # what reading any of them may raise
# Settings that change no result. A file or a parent counts by its content, not by where it lies.
BOOKKEEPING = {"data", "table", "init_from", "protocol", "device", "threads"}
BOOKKEEPING |= {"evaluate_every", "checkpoint_every", "keep_every"}


def essentials(settings: Mapping[str, Any]) -> Record:
    """The settings that affect a run's weights or scores, with JSON's lists as tuples again."""
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if value is not None and name not in BOOKKEEPING
    }


def modulus_of(settings: Mapping[str, Any]) -> int:
    return settings.get("modulus") or MODULUS


def best_point(history: Iterable[Record]) -> Record:
    """The first with the least validation loss."""
    return min(history, key=lambda point: point["validation_loss"])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def settings_in(stored: Record) -> Record:
    """Of a record, a checkpoint or a model. One that names no training version has the first."""
    return {"training_version": 1, **stored.get("settings", {})}


def read_record(folder: Path) -> Record:
    path = folder / RESULT
    with damage(path):
        record: Record = json.loads(path.read_bytes())
    storage.check_format(path, record, RESULT_KIND, FORMAT)
    if fault := schema.fault_of(record):
        raise BadInput(f"{path} is damaged: {fault}")
    return record | {"settings": settings_in(record)}


def read_checkpoint(folder: Path, name: str = CHECKPOINT) -> Record:
    arrays, meta = storage.read_archive(folder / name, CHECKPOINT_KIND, CHECKPOINT_FORMAT)
    with damage(folder / name):
        if meta["format"] == 1:  # its checks had no steps: they were the latest, one every 100
            steps = range(len(arrays["losses"]) // 100 * 100, 0, -100)
            rows = zip(steps, reversed(meta["checks"]), strict=False)
            meta |= {"checks": sorted((step, *row) for step, row in rows), "at_stop": None}
        optional = {"best": None, "best_scored": None}
        return optional | arrays | meta | {"settings": settings_in(meta)}


def read_measures(folder: Path, identity: str, name: str = MEASURES) -> Record:
    path = folder / name
    with damage(path):
        found: Record = json.loads(path.read_bytes())
    storage.check_format(path, found, MEASURES_KIND, MEASURES_FORMAT)
    if found.get("identity") != identity:
        raise BadInput(f"{path} is from another run: write it again with measure.py")
    return found


def write_measures(folder: Path, identity: str, measures: Record, name: str = MEASURES) -> None:
    about = {"kind": MEASURES_KIND, "format": MEASURES_FORMAT, "identity": identity}
    write_json(folder / name, about | measures)


def write_record(folder: Path, record: Record) -> None:
    write_json(folder / RESULT, {"kind": RESULT_KIND, "format": FORMAT} | record)


def write_checkpoint(
    path: Path, arrays: dict[str, Array], progress: Record, exclusive: bool
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    meta = {"kind": CHECKPOINT_KIND, "format": CHECKPOINT_FORMAT} | progress
    storage.write_archive(path, arrays, meta, exclusive)


def write_findings(path: Path, entries: Iterable[Record]) -> None:
    """What a probe or the report found: a list, each entry with the format's version."""
    write_json(path, [{"format": FORMAT} | entry for entry in entries])


def write_json(path: Path, content: Any) -> None:
    """A line for each entry at the top: easy to skim, and half the size of an indented file."""
    text = partial(json.dumps, allow_nan=False)
    if isinstance(content, dict):
        ends, lines = "{}", [f"{text(key)}: {text(value)}" for key, value in content.items()]
    else:
        ends, lines = "[]", list(map(text, content))
    write_text(path, ends[0] + "\n" + ",\n".join(lines) + "\n" + ends[1] + "\n")


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.replacing(path) as file:
        file.write(text.encode())


@contextmanager
def damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is damaged, or from a newer release ({error})") from None
