"""Sorting runs into curves, and naming them. A curve's runs differ only in width and seed."""

from collections.abc import Callable, Collection, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from experiments.lab.keywords import list_as_text
from experiments.lab.settings import PATHS, Settings

Item = TypeVar("Item")

OTHER_SEEDS = "data_seed", "table_seed"
SIZE_AND_SEED = {"width", "layers", "seed", *OTHER_SEEDS}
POOLABLE = {*SIZE_AND_SEED, "init_digest", "vocab"}  # all that may differ within one fit
LENGTH = {"steps", "past_stop"}  # under a constant rate, these only say where a history ends
# Along a curve, each of these either has one value, or equals another attribute of each run.
FOLLOWS = {"data_seed": "seed", "table_seed": "seed", "learning_rate": "usual_rate"}

# The first settings say the most about a curve, and the last may only follow from others.
NAMED_FIRST = "ops", "protocol", "data", "table", "init_from", "test_file", "modulus"
NAMED_LAST = "context", *OTHER_SEEDS, "alphabet", "vocab", "data_digest", "file_version"
MEANING_OF_NONE = {"activation": "relu", "modulus": 10, "digit_weights": "equal"}


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def apart_from(settings: Settings, ignored: Collection[str]) -> frozenset[tuple[str, Hashable]]:
    """A run's other settings, as (name, value). Runs that differ only in `ignored` have the same.

    The protocol's own learning rate counts as one value, although it may follow the width.
    """
    values = dict(settings.identifying_values)
    if settings.learning_rate == settings.usual_rate:
        values["learning_rate"] = "usual"
    return frozenset((name, value) for name, value in values.items() if name not in ignored)


def curves(runs: Iterable[Settings], pooled: Collection[str] = ()) -> dict[str, list[Settings]]:
    """The runs of each curve, by its name. The `pooled` settings may differ within a curve."""
    free = {"width", "seed", *pooled}
    groups = list(grouped(runs, lambda run: apart_from(run, {*free, *FOLLOWS})).values())
    for name in FOLLOWS:
        if name not in free:
            groups = [part for group in groups for part in _split_by(name, group)]
    return dict(zip(_names(groups, free), groups, strict=True))


def _split_by(name: str, runs: list[Settings]) -> list[list[Settings]]:
    """Splits runs by a setting that may follow another attribute, as data_seed may follow seed.

    Each value that some run has without following makes a curve of all runs with that value. If
    other runs are left, all that follow make one more curve. So a run with seed=7 and data_seed=7
    can lie on two.
    """
    following = [run for run in runs if getattr(run, name) == getattr(run, FOLLOWS[name])]
    fixed_values = {getattr(run, name) for run in set(runs) - set(following)}

    def fixed_value(run: Settings) -> Any:
        return getattr(run, name) if getattr(run, name) in fixed_values else None

    groups = grouped(runs, fixed_value)
    if None in groups:
        groups[None] = following
    return list(groups.values())


def _names(groups: list[list[Settings]], free: Collection[str]) -> list[str]:
    """A curve is named by its task or its file, and by each setting that tells curves apart."""
    names = _short_names([group[0].examples or group[0].ops for group in groups])
    in_use = {name for group in groups for name in group[0].identifying_values}
    for setting in *NAMED_FIRST, *sorted(in_use - set(NAMED_LAST)), *NAMED_LAST:
        if setting in free:
            continue
        values = [{getattr(run, setting) for run in group} for group in groups]
        if setting in PATHS:
            paths = [str(min(of_curve, key=str)) for of_curve in values]
            values = [{name} for name in _short_names(paths)]
        is_switch = any(value is True for of_curve in values for value in of_curve)
        if_none = False if is_switch else MEANING_OF_NONE.get(setting)
        longer = [
            f"{name}, {setting}={_as_text(setting, of_curve, if_none)}"
            for name, of_curve in zip(names, values, strict=True)
        ]
        if len(set(longer)) > len(set(names)):
            names = longer
    return names


def _short_names(paths: list[str]) -> list[str]:
    """Each file's name, with as many of its folders as it takes to tell it from the others."""
    parts = {path: Path(path).parts for path in paths}

    def short(path: str) -> str:
        count = 1
        while count < len(parts[path]) - 1:
            if all(x == parts[path] or x[-count:] != parts[path][-count:] for x in parts.values()):
                break
            count += 1
        return "/".join(parts[path][-count:])

    return list(map(short, paths))


def _as_text(setting: str, values: set[Any], if_none: Any) -> str:
    """What a curve's name says of the values that its runs have for one setting."""
    if len(values) > 1 and setting in FOLLOWS:
        return FOLLOWS[setting]
    value = min(values, key=str)
    if isinstance(value, tuple):
        return list_as_text(value)
    return str(if_none if value is None else value)
