"""Runs of any settings, sorted into one curve for each combination of those settings."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from experiments.lab.analysis.curves import Curve
from experiments.lab.records import Record, essentials

POOLED = ("width", "seed")
# These say the most, or stand for others, so a curve is named by them first.
TELLING = ["ops", "protocol", "data", "init_from"]


def curves(runs: Iterable[Record], pooled: Collection[str] = ()) -> dict[str, Curve]:
    """By the task and what else tells them apart. `pooled` may differ within a curve."""
    runs = list({run["identity"]: run for run in runs}.values())
    free = {*POOLED, *pooled}
    for name in "data_seed", "table_seed":  # unless it was set, it only follows the seed
        if all(run["settings"][name] == run["settings"]["seed"] for run in runs):
            free.add(name)
    grouped: dict[frozenset[Any], list[Record]] = {}
    for run in runs:
        shared = essentials(run["settings"]).items()
        grouped.setdefault(frozenset(each for each in shared if each[0] not in free), []).append(
            run
        )
    firsts = [group[0]["settings"] for group in grouped.values()]
    others = (name for s in firsts for name in essentials(s) if name not in free)
    names = _names(firsts, dict.fromkeys([*TELLING, *others]))
    return {
        name: Curve(group[0]["settings"]["ops"], group)
        for name, group in zip(names, grouped.values(), strict=True)
    }


def _names(groups: Sequence[Record], settings: Iterable[str]) -> list[str]:
    """A setting is named only if it parts some groups that those before it did not."""
    names = [s["ops"] for s in groups]
    for setting in settings:
        values = [s.get(setting) for s in groups]
        # A switch that is off, like the plain activation, is stored as None.
        off = False if any(x is True for x in values) else {"activation": "relu"}.get(setting)
        longer = [
            f"{name}, {setting}={_text(off if x is None else x)}"
            for name, x in zip(names, values, strict=True)
        ]
        if len(set(longer)) > len(set(names)):
            names = longer
    return names


def _text(value: Any) -> str:
    return " ".join(value) if isinstance(value, list | tuple) else str(value)
