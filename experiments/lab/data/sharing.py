"""Runs with the same data share it, so that a sweep draws or reads each set only once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from experiments.lab.settings import Settings
from experiments.lab.stats.curves import apart_from
from minigpt import edits

Made = TypeVar("Made")

# Runs that differ only in these settings have the same data.
NOT_OF_THE_DATA = {
    *("width", "layers", "heads", "activation", "tied", "recurrent", "dtype", "deviation"),
    *("seed", "batch", "steps", "learning_rate", "weight_decay", "past_stop", "init_digest"),
    "completion_loss",
}
_IN_USE: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


def code_version() -> int:
    """A number that changes if any function or constant is replaced, as in a notebook."""
    return edits.version("experiments.lab", "listops", "minigpt")


def data_key(settings: Settings, *also_ignored: str) -> Hashable:
    """Equal for two runs only if today's code gives them the same data."""
    return apart_from(settings, {*NOT_OF_THE_DATA, *also_ignored}), code_version()


def shared(key: Hashable, make: Callable[[], Made]) -> Made:
    """What was made under this key, if anything still holds it. Otherwise it is made anew."""
    found: Made | None = _IN_USE.get(key)
    if found is None:
        found = _IN_USE[key] = make()
    return found
