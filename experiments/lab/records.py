"""The files in a run's folder, and their versions. docs/running.md says what each holds."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import minigpt.errors
from listops.digits import MODULUS
from listops.errors import BadInput
from minigpt import atomic, storage

Record = dict[str, Any]

RESULT, CHECKPOINT, FORK = "result.json", "checkpoint.npz", "fork.npz"
MODEL, BEST = "model.npz", "best.npz"
RESULT_KIND, FORMAT = "minigpt-listops run record", 1
CHECKPOINT_KIND, CHECKPOINT_FORMAT = "minigpt-listops checkpoint", 2
COMMITTED = Path(__file__).resolve().parents[1] / "results" / "study"
UNREADABLE = OSError, BadInput, minigpt.errors.BadInput  # what reading any of them may raise
SHARES = "accuracy", "exact", "baseline"
LOSSES = "validation_loss", "validation_loss_generated", "validation_loss_answer"


def read_json(path: Path, kind: str, newest: int) -> Record:
    with damage(path):
        found: Record = json.loads(path.read_bytes())
    storage.check_format(path, found, kind, newest)
    return found


def read_record(folder: Path) -> Record:
    record = read_json(folder / RESULT, RESULT_KIND, FORMAT)
    with damage(folder / RESULT):
        _check(record)
    return record


def _check(record: Record) -> None:
    """Reads what fits and figures will, so that damage is named here and not met there."""
    s, history = record["settings"], record["history"]
    ends = [end for key in ("at_stop", "at_best", "at_best_point") if (end := record.get(key))]
    for scored in record, history[-1], *history, *ends:
        require_numbers(scored, [*LOSSES, *SHARES, "count"])
        for task in {s["ops"], *s["ops"].split(","), *record["by_task"]}:
            own = scored["by_task"][task]
            require_numbers(own, [*SHARES, *own.keys() & {"study_accuracy", "study_baseline"}], 1)
    for point in history:
        require_numbers(point, ["step", "tokens", "train_loss"])
        if not s.get("examples"):
            require_numbers(point["digits"], ["band", "band_centred", "order", "parity"])
    require_numbers(record, ["steps", "tokens", "seconds", "parameters"])
    for counts in record.get("outside_training", {}), {"": record.get("beyond_context", 0)}:
        require_numbers(counts, counts.keys())
    for row in (digits := record["digit_embeddings"]):
        require_numbers(row, range(s["width"]))
    texts = {type(record[key]) for key in ("identity", "device", "stopped")}
    if len(digits) != (0 if s.get("examples") else s.get("modulus") or MODULUS) or texts != {str}:
        raise ValueError("its identity, device, end or digits are not those of a run")


def require_numbers(values: Any, keys: Iterable[Any], most: float = math.inf) -> None:
    least = -math.inf if most == math.inf else 0
    for key in keys:
        if type(values[key]) not in (int, float) or not least <= values[key] <= most:
            raise ValueError(f"{key} is {values[key]!r}")


def read_checkpoint(path: Path) -> Record:
    arrays, meta = storage.read_archive(path, CHECKPOINT_KIND, CHECKPOINT_FORMAT)
    with damage(path):
        if meta["format"] == 1:  # its checks had no steps: they were the latest, one every 100
            steps = range(len(arrays["losses"]) // 100 * 100, 0, -100)
            rows = zip(steps, reversed(meta["checks"]), strict=False)
            meta["checks"] = sorted((step, *row) for step, row in rows)
    return arrays | meta


def best_point(history: Iterable[Record]) -> Record:
    """The first point with the least validation loss."""
    return min(history, key=lambda point: point["validation_loss"])


def write_json(path: Path, content: Any) -> None:
    """A line for each entry at the top: easy to skim, and half the size of an indented file."""
    text = partial(json.dumps, allow_nan=False)
    if isinstance(content, dict):
        ends, lines = "{}", [f"{text(key)}: {text(value)}" for key, value in content.items()]
    else:
        ends, lines = "[]", list(map(text, content))
    write(path, ends[0] + "\n" + ",\n".join(lines) + "\n" + ends[1] + "\n")


def write_entries(path: Path, entries: Iterable[Record]) -> None:
    """Saves what a probe or the report found, each entry with the format's version."""
    write_json(path, [{"format": FORMAT} | entry for entry in entries])


def write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"{path} is damaged, or from a newer release ({cause})") from None
