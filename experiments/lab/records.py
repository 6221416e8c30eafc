"""The files in a run's folder, and their versions. docs/reference.md says what each holds."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import minigpt.errors
from experiments.lab import archives
from experiments.lab.settings import Settings
from listops.errors import BadInput
from minigpt import atomic, storage

Record = dict[str, Any]

RESULT, CHECKPOINT, FORK = "result.json", "checkpoint.npz", "fork.npz"
MODEL, BEST = "model.npz", "best.npz"
RESULT_KIND, FORMAT = "minigpt-listops run record", 1
CHECKPOINT_KIND, CHECKPOINT_FORMAT = "minigpt-listops checkpoint", 2
UNREADABLE = OSError, BadInput, minigpt.errors.BadInput  # what reading any of them may raise

SHARES = "accuracy", "exact", "baseline"  # the scores from 0 to 1 that every record has
LOSSES = "validation_loss", "validation_loss_generated", "validation_loss_answer"


def has_record(folder: Path) -> bool:
    return archives.exists(folder / RESULT)


def read_record(folder: Path) -> Record:
    stored = read_json(folder / RESULT, RESULT_KIND, FORMAT)
    with naming_damage(folder / RESULT):
        record = filled_in(stored)
        _check(record)
    return record


def filled_in(record: Record) -> Record:
    """A record with the entries that an older one lacks, so that no other code minds its age."""
    settings = record["settings"]
    # An older record counted only one way of lying outside the training set.
    too_long = record.get("beyond_context", 0) if settings["batching"] == "rows" else 0
    implied: Record = {
        "training_version": 1,
        "behaviour": {},
        "compiled": False,
        "products": settings["dtype"],
        "outside_training": {"longer than the context": too_long} if too_long else {},
        "checks": [],
        "at_stop": None,
        "at_best": None,
        "at_best_point": None,
    }
    return record | {name: value for name, value in implied.items() if record.get(name) is None}


def _check(record: Record) -> None:
    """Reads what fits and figures will read, so that damage is named here and not met there."""
    ops, history = record["settings"]["ops"], record["history"]
    tasks = {ops, *ops.split(","), *record["by_task"]}
    other_ends = [record[name] for name in ("at_stop", "at_best", "at_best_point") if record[name]]
    if not history:
        raise ValueError("its history is empty")
    for point in record, *history, *other_ends:
        require_numbers(point, [*LOSSES, *SHARES, "count"])
        for task in tasks:
            scores = point["by_task"][task]
            optional = scores.keys() & {"study_accuracy", "study_baseline"}
            require_numbers(scores, [*SHARES, *optional], least=0, most=1)
    for point in history:
        require_numbers(point, ["step", "tokens", "train_loss"])
        if record["digit_embeddings"]:
            require_numbers(point["digits"], ["band", "band_centred", "order", "parity"])
    require_numbers(record, ["steps", "tokens", "seconds", "parameters"])
    require_numbers(record["outside_training"], record["outside_training"].keys())
    for row in record["digit_embeddings"]:
        require_numbers(row, range(record["settings"]["width"]))
    types = dict(identity=str, device=str, stopped=str, products=str, behaviour=dict)
    for name, wanted in types.items():
        if not isinstance(record[name], wanted):
            raise ValueError(f"{name} is {record[name]!r}")


def require_numbers(
    values: Any, keys: Iterable[Any], least: float = -math.inf, most: float = math.inf
) -> None:
    for key in keys:
        if type(values[key]) not in (int, float) or not least <= values[key] <= most:
            raise ValueError(f"{key} is {values[key]!r}")


def read_checkpoint(path: Path) -> Record:
    arrays, values = storage.read_archive(path, CHECKPOINT_KIND, CHECKPOINT_FORMAT)
    with naming_damage(path):
        if values["format"] == 1:  # its checks had no steps: they were the latest, one every 100
            steps = range(len(arrays["losses"]) // 100 * 100, 0, -100)
            checks = zip(steps, reversed(values["checks"]), strict=False)
            values["checks"] = sorted((step, *losses) for step, losses in checks)
    return arrays | values


def read_json(path: Path, kind: str, newest_format: int) -> Record:
    content = archives.read_bytes(path)
    with naming_damage(path):
        found: Record = json.loads(content)
    storage.check_format(path, found, kind, newest_format)
    return found


def best_point(history: Iterable[Record], settings: Settings) -> Record:
    """The first point of a history with the least validation loss. On a user's examples, accuracy
    comes before that: a small file makes a model overconfident long before it is at its best."""
    loss = settings.watched_loss
    if settings.best_by_accuracy:
        return min(history, key=lambda point: (-point["accuracy"], point[loss]))
    return min(history, key=lambda point: point[loss])


def write_json(path: Path, content: Any) -> None:
    """A line for each entry at the top: easy to skim, and half the size of an indented file."""
    dumps = partial(json.dumps, allow_nan=False)
    if isinstance(content, dict):
        lines = [f"{dumps(key)}: {dumps(value)}" for key, value in content.items()]
        write(path, "{\n" + ",\n".join(lines) + "\n}\n")
    else:
        write(path, "[\n" + ",\n".join(map(dumps, content)) + "\n]\n")


def write_entries(path: Path, entries: Iterable[Record]) -> None:
    """Saves what a probe or the report found, each entry with the format's version."""
    write_json(path, [{"format": FORMAT} | entry for entry in entries])


def write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turns an error in using a file's content into one line that names the file."""
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"{path} is damaged, or from a newer release ({cause})") from None
