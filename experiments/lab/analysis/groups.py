"""Runs of any settings, sorted into one curve for each combination of those settings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any

from experiments.lab.analysis.curves import Curve
from experiments.lab.records import Record, essentials
from listops.digits import MODULUS

POOLED = ("width", "seed")
OWN_SEEDS = ("data_seed", "table_seed")  # either may be fixed, or follow each run's seed
# These say the most, or stand for others, so a curve is named by them first.
TELLING = ["ops", "protocol", "data", "table", "init_from", "modulus"]
# These are stored as None, like a switch that is off.
USUAL = {"activation": "relu", "modulus": MODULUS, "digit_weights": "equal"}


def curves(runs: Iterable[Record], pooled: Collection[str] = ()) -> dict[str, Curve]:
    """By the task and what else tells them apart. `pooled` may differ within a curve."""
    free = {*POOLED, *pooled}

    def traits(run: Record) -> Hashable:
        shared = essentials(run["settings"]).items()
        return frozenset(each for each in shared if each[0] not in (*free, *OWN_SEEDS))

    groups = _grouped({run["identity"]: run for run in runs}.values(), traits)
    for name in OWN_SEEDS:
        groups = [part for group in groups for part in _by_own_seed(group, name)]
    settings = list(map(_settings_of, groups))
    others = (name for s in settings for name in essentials(s) if name not in free)
    names = _names(settings, dict.fromkeys([*TELLING, *sorted(others, key=OWN_SEEDS.__contains__)]))
    return {n: Curve(g[0]["settings"]["ops"], g) for n, g in zip(names, groups, strict=True)}


def _grouped(runs: Iterable[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    found = defaultdict(list)
    for run in runs:
        found[key(run)].append(run)
    return list(found.values())


def _by_own_seed(runs: list[Record], name: str) -> list[list[Record]]:
    """A value is fixed if some run has it with another seed. The other runs stay together."""
    fixed = {s[name] for run in runs if (s := run["settings"])[name] != s["seed"]}
    return _grouped(runs, lambda run: x if (x := run["settings"][name]) in fixed else None)


def _settings_of(group: list[Record]) -> Record:
    following = (n for n in OWN_SEEDS if len({run["settings"][n] for run in group}) > 1)
    return {**group[0]["settings"], **dict.fromkeys(following, "seed")}


def _names(groups: Sequence[Record], settings: Iterable[str]) -> list[str]:
    """A setting is named only if it parts some groups that those before it did not."""
    names = [s["ops"] for s in groups]
    for setting in settings:
        values = [s.get(setting) for s in groups]
        off = False if any(x is True for x in values) else USUAL.get(setting)
        longer = [
            f"{name}, {setting}={_text(off if x is None else x)}"
            for name, x in zip(names, values, strict=True)
        ]
        if len(set(longer)) > len(set(names)):
            names = longer
    return names


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(f"{each:g}" if isinstance(each, float) else each for each in value)
    return str(value)
