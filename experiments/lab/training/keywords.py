"""Settings as a user gives them by name: as Python's keywords, or as the text of `--vary`."""

import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from numbers import Real
from typing import Any, get_args

import numpy as np

from experiments.lab.training.settings import PATTERNS, Settings
from listops.errors import BadInput
from listops.generator import weights_from_text

FIELDS = {each.name: each for each in fields(Settings) if each.metadata.get("flag", True)}
WEIGHTS = "digit_weights"
LISTS = ("ops", WEIGHTS, *PATTERNS)  # one value of these is itself a list
# What other libraries call them, where spelling alone would point to another.
ELSEWHERE = {"lr": "learning_rate", "wd": "weight_decay", "batch_size": "batch", "tasks": "ops"}
ELSEWHERE |= {"task": "ops", "d_model": "width", "n_embd": "width", "epochs": "steps"}
EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class BadKeyword(BadInput, TypeError):
    """Python's own error for an unknown keyword, or a value of another kind, is a TypeError."""


def require_known(names: Iterable[str], known: Collection[str], what: str = "setting") -> None:
    for name in names:
        if name not in known:
            near = ELSEWHERE.get(name, name)
            (nearest,) = difflib.get_close_matches(near, known, n=1, cutoff=0)
            raise BadKeyword(f"there is no {what} {name!r}; the nearest is {nearest!r}")


def kind_of(name: str) -> Any:
    """int, of int | None."""
    return (get_args(FIELDS[name].type) or [FIELDS[name].type])[0]


def checked(name: str, value: Any) -> Any:
    """As its flag would give it, so that both name the same run."""
    if value is None and FIELDS[name].default is None:
        return None
    if name == WEIGHTS:
        if isinstance(value, str):
            return weights_from_text(value)
        return tuple(as_kind(name, x, float) for x in (value if is_list(value) else [value]))
    if name in LISTS:
        words = [as_kind(name, each, str) for each in (value if is_list(value) else [value])]
        return ",".join(words) if name == "ops" else tuple(words)
    return as_kind(name, value, kind_of(name))


def as_kind(name: str, value: Any, kind: type) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool | np.bool_):
        fits = kind is bool
    elif isinstance(value, Real):
        fits = kind is float or (kind is int and value % 1 == 0)
    else:
        fits = kind is str and isinstance(value, str)
    if not fits:
        raise BadKeyword(f"{name} must be {EXPECTED[kind]}, not {value!r}")
    return kind(value)


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def axis(name: str, value: Any) -> list[Any]:
    """The values of a sweep's keyword. A flat list of tensors' names, or of weights, is one."""
    values = list(value) if is_list(value) else [value]
    item = str if name in PATTERNS else Real if name == WEIGHTS else ()
    if values and all(isinstance(each, item) for each in values):
        values = [values]
    return [checked(name, each) for each in values]


def axis_from_text(text: str) -> tuple[str, list[Any]]:
    """Of NAME=V1,V2. Values that hold commas are separated by semicolons."""
    name, equals, values = text.partition("=")
    name = name.strip().lstrip("-").replace("-", "_")
    if not equals:
        raise BadInput(f"--vary takes NAME=V1,V2, not {text!r}")
    require_known([name], FIELDS)
    separator = ";" if ";" in values or name in (*LISTS, "curriculum") else ","
    return name, [_from_text(name, each.strip()) for each in values.split(separator)]


def _from_text(name: str, text: str) -> Any:
    if FIELDS[name].default is None and text.lower() in ("none", "null"):
        return None
    if not text:
        raise BadInput(f"--vary {name} has an empty value")
    if name == WEIGHTS:
        return weights_from_text(text)
    if name in PATTERNS:
        return tuple(text.replace(",", " ").split())
    kind = kind_of(name)
    try:
        return TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise BadInput(f"--vary {name}: {text!r} is not {EXPECTED[kind]}") from None
