"""A set of runs, sorted into curves."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from experiments.lab import records
from experiments.lab.analysis import history
from experiments.lab.analysis.curves import Curve, Shape, shape_of, traits
from experiments.lab.records import Record, modulus_of
from listops import console
from listops.errors import BadInput

ALL3 = "max,med,sum"
# A run is a positive control for another if they agree in these.
RECIPE = ["training_version", "repeats", "batching", "batch", "steps", "learning_rate", "warmup"]
RECIPE += ["cooldown", "decay", "clip", "weight_decay", "deviation", "heads", "study_validation"]
RECIPE += ["activation", "tied", "recurrent"]
TAKEN = "another run has the same task, settings, shape and seed, apart from its data seed, "
TAKEN += "table seed, parent or limit on the steps"


class Results:
    """Of two runs with the same settings, shape and seed, it keeps that whose data and tables
    follow its seed, and then the longer. The other is left out."""

    def __init__(self, runs: Iterable[Record]) -> None:
        ordered = sorted(runs, key=_preferred_first)
        tasks = {run["identity"]: run["settings"]["ops"] for run in ordered}
        cells: dict[frozenset[Any], dict[Any, Record]] = {}
        self.left_out: dict[Path, str] = {}  # with the reason
        for run in ordered:
            shared, parent = traits(run["settings"]), run["settings"].get("init_digest")
            shared |= {"parent": tasks.get(parent, parent)} if parent else {}
            family = cells.setdefault(frozenset(shared.items()), {})
            if family.setdefault((run["settings"]["seed"], shape_of(run)), run) is not run:
                self.left_out[run["folder"]] = TAKEN
        # By their traits, among them `parent`, the task that the runs started from.
        self.curves = {
            key: Curve(dict(key)["ops"], [family[cell] for cell in sorted(family)])
            for key, family in cells.items()
        }

    def __len__(self) -> int:
        return sum(len(curve.runs) for curve in self.curves.values())

    def curve(self, settings: Mapping[str, Any]) -> Curve:
        """It is empty if there are no such runs."""
        return self.curves.get(frozenset(traits(settings).items()), Curve(settings["ops"], []))

    def controlled(self, curve: Curve) -> Curve:
        """Without the shapes whose failure says nothing about their size: those beyond any at
        which this recipe learns all3 or the task itself, and those with a run cut short."""
        works, recipe = _shapes_at(curve, (1 + curve.baseline) / 2), _recipe(curve)
        for control in (each for each in self.curves.values() if each.task == ALL3):
            if _recipe(control) == recipe:
                works += _shapes_at(control, history.LEARNED)
        kept = {(w, n) for w, n in curve.shapes if any(w <= x and n <= y for x, y in works)}
        kept -= {shape_of(run) for run in curve.done if history.cut_short(run)}
        return curve.where(lambda run: shape_of(run) in kept)


def _preferred_first(run: Record) -> tuple[bool, bool, int]:
    s = run["settings"]
    return s["data_seed"] != s["seed"], s["table_seed"] != s["seed"], -run.get("steps", 0)


def _recipe(curve: Curve) -> list[Any]:
    return [list(map(traits(run["settings"]).get, RECIPE)) for run in curve.runs[:1]]


def _shapes_at(curve: Curve, level: float) -> list[Shape]:
    means = np.ma.masked_invalid(curve.accuracy).mean(axis=1).filled(0)
    return [shape for shape, mean in zip(curve.shapes, means, strict=True) if mean >= level]


def read(folder: Path) -> Results:
    runs, left_out = runs_under(folder)
    results = Results(runs)
    results.left_out |= left_out
    return results


def runs_under(folder: Path) -> tuple[list[Record], dict[Path, str]]:
    """Every finished run at any depth, and for each other run why it is left out."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    finished = sorted(path.parent for path in folder.rglob(records.RESULT))
    if not finished:
        raise BadInput(f"{folder} holds no finished run: there is no {records.RESULT} to use")
    runs, unreadable = [], {}
    for run in finished:
        try:
            runs.append(records.read_record(run) | {"folder": run})
        except records.UNREADABLE as error:
            unreadable[run] = console.cause_of(error)
    if not runs:
        raise BadInput(unreadable[finished[0]])
    for run in sorted({path.parent for path in folder.rglob(records.CHECKPOINT)} - set(finished)):
        unreadable[run] = "unfinished, or diverged"
    return runs, unreadable


def command(settings: Mapping[str, Any]) -> str:
    """The task, and the flags that give the other settings."""
    words = [settings["ops"]]
    for name, value in (each for each in settings.items() if each[0] != "ops"):
        flag, value = name.replace("_", "-"), modulus_of(settings) if name == "modulus" else value
        values = value if isinstance(value, tuple) else [] if value is True else [value]
        values = [",".join(f"{x:g}" for x in values)] if name == "digit_weights" else values
        words += [f"--no-{flag}"] if value is None or value is False else [f"--{flag}", *values]
    return shlex.join(map(str, words))
