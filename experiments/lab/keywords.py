"""Checks on the keywords of a call: that each is known, and has a value of the right type."""

import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from listops.errors import BadInput

TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
# What other libraries call a setting, where the spelling alone would not lead to ours.
SYNONYMS = {
    "lr": "learning_rate",
    "wd": "weight_decay",
    "batch_size": "batch",
    "epochs": "steps",
    "task": "ops",
    "tasks": "ops",
    "d_model": "width",
    "n_embd": "width",
}
NEAR = 0.7  # the share of their letters that two names must have in common, for a suggestion


class BadKeyword(BadInput, TypeError):
    """Python's own error for an unknown keyword, or a value of another type, is a TypeError."""


def require_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name in known:
            continue
        near = difflib.get_close_matches(SYNONYMS.get(name, name), known, n=1, cutoff=NEAR)
        suggestion = f"; the nearest is {near[0]!r}" if near else ""
        raise BadKeyword(f"there is no setting {name!r}{suggestion}")


def as_type(name: str, value: Any, wanted: type) -> Any:
    """The value as a plain int, float, bool or str, if that loses nothing."""
    if type(value) is wanted:
        return value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool | np.bool_):
        fits = wanted is bool
    elif isinstance(value, Real):
        fits = wanted is float or (wanted is int and value % 1 == 0)
    else:
        fits = wanted is str and isinstance(value, str)
    if not fits:
        raise BadKeyword(f"{name} must be {TYPE_NAMES[wanted]}, not {value!r}")
    return wanted(value)


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def as_list(value: Any) -> list[Any]:
    """Any sequence as a list, and a lone value as a list of one."""
    return list(value) if is_list(value) else [value]


def list_as_text(values: Iterable[str | float]) -> str:
    """A setting that is a list of patterns or of numbers."""
    return " ".join(each if isinstance(each, str) else f"{each:g}" for each in values)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")
