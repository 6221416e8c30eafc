"""Sorting runs into curves. A curve's runs differ only in width and seed."""

from collections.abc import Callable, Collection, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from experiments.lab.settings import Settings

Item = TypeVar("Item")
OWN_SEEDS = "data_seed", "table_seed"
# Along a curve, each of these is either fixed, or follows another attribute of the run.
FOLLOWS = dict.fromkeys(OWN_SEEDS, "seed") | {"learning_rate": "usual_rate"}
SIZE_AND_SEED = {"width", "layers", "seed", *OWN_SEEDS}
POOLABLE = {*SIZE_AND_SEED, "init_digest", "vocab"}  # all that may differ within one fit
LIMIT = {"steps", "past_stop"}  # under a constant rate, these only say where a history ends
# These say the most, or stand for others, so a curve is named by them first.
TELLING = ["ops", "protocol", "data", "examples", "table", "init_from", "modulus"]
LAST = "context", *OWN_SEEDS  # these may only follow from others
USUAL = {"activation": "relu", "modulus": 10, "digit_weights": "equal"}  # stored as None


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    found: dict[Any, list[Item]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


def kind(s: Settings, free: Collection[str] = SIZE_AND_SEED) -> frozenset[tuple[str, Hashable]]:
    """What runs share that differ only in the free settings."""
    own = s.essentials | ({"learning_rate": "usual"} if s.learning_rate == s.usual_rate else {})
    return frozenset(each for each in own.items() if each[0] not in free)


def curves(runs: Iterable[Settings], pooled: Collection[str] = ()) -> dict[str, list[Settings]]:
    """Each curve is named by its task or its file, and by what else tells it from the others. The
    `pooled` settings may differ within it."""
    free = {"width", "seed", *pooled}
    groups = list(grouped(runs, lambda s: kind(s, {*free, *FOLLOWS})).values())
    for name in (name for name in FOLLOWS if name not in free):
        groups = [part for group in groups for part in _parted(group, name)]
    others = sorted({name for group in groups for name in group[0].essentials} - {*LAST})
    names = [Path(group[0].examples or group[0].ops).name for group in groups]
    for setting in (name for name in [*TELLING, *others, *LAST] if name not in free):
        values = [{getattr(s, setting) for s in group} for group in groups]
        off = False if any(x is True for each in values for x in each) else USUAL.get(setting)
        texts = [_text(setting, x, off) for x in values]
        longer = [f"{name}, {setting}={text}" for name, text in zip(names, texts, strict=True)]
        names = longer if len(set(longer)) > len(set(names)) else names
    return dict(zip(names, groups, strict=True))


def _parted(runs: list[Settings], name: str) -> Iterable[list[Settings]]:
    """A value is fixed if some run has it without following. The other runs make one more curve,
    together with those that have a fixed value by following."""
    following = [s for s in runs if getattr(s, name) == getattr(s, FOLLOWS[name])]
    fixed = {getattr(s, name) for s in {*runs} - {*following}}
    found = grouped(runs, lambda s: x if (x := getattr(s, name)) in fixed else None)
    return [following if value is None else own for value, own in found.items()]


def _text(setting: str, values: set[Any], off: Any) -> str:
    if len(values) > 1 and setting in FOLLOWS:
        return FOLLOWS[setting]
    value = min(values, key=str)
    if isinstance(value, tuple):
        return " ".join(f"{each:g}" if isinstance(each, float) else each for each in value)
    return str(off if value is None else value)
