"""Settings in words, for a figure's key or title: no name from the code, and no path."""

import re
from pathlib import Path
from typing import Any

from experiments.lab.keywords import list_as_text
from experiments.lab.settings import FIELDS, PATHS

NAMES = {
    "ops": "task",
    "data": "trained on",
    "init_from": "started from",
    "init_digest": "parent",
    "data_digest": "file",
    "test_digest": "test file",
    "train_equations": "training set",
    "validation_equations": "validation set",
    "test_equations": "test set",
    "deviation": "initial deviation",
    "completion_loss": "loss on completions alone",
    "words": "words as tokens",
}
SWITCHED_OFF = {"no_steps": "with steps", "completion_loss": "loss on every token"}
SETTING = re.compile(rf"(?<=, )({'|'.join(FIELDS)})=(.*?)(?=, (?:{'|'.join(FIELDS)})=|$)")


def setting_in_words(name: str, value: Any) -> str:
    """Such as "learning rate 0.01", or "without stop rule"."""
    words = NAMES.get(name, name.replace("_", " "))
    if isinstance(value, tuple):
        value = list_as_text(value)
    if str(value) == "True":
        return words
    if str(value) in ("False", "None"):
        return SWITCHED_OFF.get(name, f"without {words}")
    if name == "examples":
        return Path(value).name
    if name in PATHS:
        value = Path(value).name
    return f"{words} {value!r}" if name == "separator" else f"{words} {value}"


def curve_in_words(name: str) -> str:
    """A curve's name, such as "max, learning_rate=0.01", with each setting in words."""
    return SETTING.sub(lambda setting: setting_in_words(*setting.groups()), name)


def first_few(names: list[str], most: int = 5) -> str:
    more = f", and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
