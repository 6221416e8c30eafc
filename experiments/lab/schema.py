"""What a run's record must hold, so that a damaged one is refused where it is read.

In a shape, a key that ends in ? may be absent or null, * stands for every key, and a list has at
least one item. Keys that are not named here may hold anything.
"""

import math
from collections.abc import Iterator
from typing import Any

from listops.digits import MODULUS

SHARE, NUMBER, COUNT, TEXT = "a share", "a number", "a whole number", "text"
FLAG = "true or false"


def _each(shape: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), shape)


SCORES = _each(SHARE, "accuracy exact baseline study_accuracy? study_exact? study_baseline?")
SCORES |= {"count": COUNT, "study_loss?": NUMBER}
LOSSES = _each(NUMBER, "validation_loss validation_loss_generated validation_loss_answer")
TESTED = SCORES | LOSSES | {"by_task": {"*": SCORES}}
ENDED = TESTED | _each(COUNT, "steps tokens switched?") | {"stopped": TEXT}
ENDED |= {"at_best?": TESTED | {"step": COUNT}}
POINT = TESTED | _each(COUNT, "step tokens") | {"train_loss": NUMBER}
POINT |= {"digits": _each(NUMBER, "band band_centred order parity")}
SETTINGS = _each(TEXT, "ops protocol batching median dtype curriculum? data? init_digest?")
SETTINGS |= _each(TEXT, "activation? table? table_rows?") | {
    "modulus?": COUNT,
    "digit_weights?": [NUMBER],
}
SETTINGS |= _each(COUNT, "width layers heads context seed data_seed depth operands batch steps")
SETTINGS |= _each(COUNT, "train_equations validation_equations test_equations warmup")
SETTINGS |= _each(COUNT, "evaluate_every keep_every? training_version?")
SETTINGS |= _each(NUMBER, "table_seed learning_rate deviation cooldown decay clip weight_decay")
SETTINGS |= _each(FLAG, "repeats no_steps stop_rule tied? recurrent?")
RECORD = ENDED | _each(TEXT, "identity device") | {"settings": SETTINGS, "seconds": NUMBER}
RECORD |= _each(COUNT, "parameters parameters_without_embeddings")
RECORD |= {"at_stop?": ENDED, "history": [POINT], "digit_embeddings": [[NUMBER]]}
RECORD |= {"at_best_point?": TESTED | {"step": COUNT, "digit_embeddings": [[NUMBER]]}}
RECORD |= {"training_data": {"*": {"flat_share": SHARE, "too_long_share": SHARE}}}
RECORD |= {"file_held_out?": SCORES, "held_triples?": {"*": {"*": SCORES}}}
# Null in most records, but read without asking.
ALWAYS_THERE = ("switched", "file_held_out", "held_triples")


def fault_of(record: dict[str, Any]) -> str | None:
    lacking = (f"it lacks {key!r}" for key in ALWAYS_THERE if key not in record)
    if fault := next(_faults(record, RECORD, ""), None) or next(lacking, None):
        return fault
    for name, value in record["settings"].items():
        if any(type(each) in (list, dict) for each in (value if type(value) is list else [value])):
            return f"its setting {name!r} is of another kind"
    if outside := record.get("outside_training"):
        for fault in _faults(outside, {"*": COUNT}, "outside_training"):
            return fault
    ops, width = record["settings"]["ops"], record["settings"]["width"]
    ends = [record, *filter(None, [record.get("at_stop")])]
    for scored in *ends, *filter(None, [end.get("at_best") for end in ends]), *record["history"]:
        if missing := {ops, *ops.split(","), *record["by_task"]} - set(scored["by_task"]):
            return f"it lacks scores on {min(missing)}"
    digits, M = record["digit_embeddings"], record["settings"].get("modulus") or MODULUS
    if len(digits) != M or {*map(len, digits)} != {width}:
        return f"its 'digit_embeddings' are not {M} rows of {width}"
    return None


def _faults(value: Any, shape: Any, place: str) -> Iterator[str]:
    if isinstance(shape, str):
        if not _is(value, shape):
            yield f"its {place!r} is not {shape}"
    elif type(value) is not type(shape) or not value:
        yield f"its {place!r} is empty, or of another kind"
    elif isinstance(shape, list) or "*" in shape:
        inner = shape[0] if isinstance(shape, list) else shape["*"]
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            yield from _faults(item, inner, f"{place}.{key}")
    else:
        for name, inner in shape.items():
            key = name.removesuffix("?")
            if (item := value.get(key)) is None:
                if key == name:
                    yield f"it lacks {f'{place}.{key}'.lstrip('.')!r}"
            elif not (isinstance(inner, str) and _is(item, inner)):  # the usual case is quick
                yield from _faults(item, inner, f"{place}.{key}".lstrip("."))


def _is(value: Any, kind: str) -> bool:
    if kind in (TEXT, FLAG):
        return type(value) is (str if kind is TEXT else bool)
    if kind is COUNT:
        return type(value) is int and value >= 0
    low, high = (0, 1) if kind is SHARE else (-math.inf, math.inf)
    return type(value) in (int, float) and low <= value <= high
