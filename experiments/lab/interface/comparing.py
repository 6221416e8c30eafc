"""Many finished runs as a table, as fitted transitions, and as a figure."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from experiments.lab import records
from experiments.lab.analysis import groups, results
from experiments.lab.analysis.curves import Curve
from experiments.lab.analysis.transitions import Transition
from experiments.lab.figures import sizes
from experiments.lab.interface.run import PathLike, Run
from experiments.lab.records import Record
from experiments.lab.sweeps import listing
from listops.errors import BadInput, notice

# Folders with runs at any depth, or runs, or rows of `table`.
Runs = PathLike | Iterable[PathLike | Mapping[str, Any]]


def table(runs: Runs | None = None) -> list[dict[str, Any]]:
    """One flat dict for each finished run, with its settings and scores: `pandas.DataFrame` takes
    the list. Give a folder, a list of folders or runs, or nothing for the project's own runs."""
    return [
        listing.flat(run) | {"fitted_accuracy": Curve(run["settings"]["ops"], []).score(run)}
        for run in _records(records.COMMITTED if runs is None else runs)
    ]


def fit(runs: Runs) -> dict[str, Transition]:
    """The transition of each curve, by a name such as "max, learning_rate=0.001".

    A curve's runs differ only in width and seed. One with too few widths is left out, with a
    warning.
    """
    found = {name: curve.transition for name, curve in groups.curves(_records(runs)).items()}
    fits = {name: each for name, each in found.items() if isinstance(each, Transition)}
    for name, each in found.items():
        if not fits:
            raise BadInput(f"{name}: {each}")
        if not isinstance(each, Transition):
            notice(f"left out: {name}: {each}")
        elif each.falls:
            notice(f"{name} falls again at {each.falls:,.0f} parameters; this is its first rise")
    return fits


def plot(runs: Runs) -> Figure:
    """Accuracy and loss against the number of parameters, for the curves that `fit` fits."""
    return sizes.by_task(groups.curves(_records(runs)))


def _records(source: Runs) -> list[Record]:
    """Each run once, also if two of the folders hold it."""
    found: dict[Path, Record] = {}
    for each in [source] if isinstance(source, str | os.PathLike) else source:
        if isinstance(each, Run):
            runs = [each.record | {"folder": each.folder}]
        else:
            runs, left_out = results.runs_under(
                Path(each["folder"] if isinstance(each, Mapping) else each)
            )
            for folder, reason in left_out.items():
                notice(f"left out: {folder}: {reason}")
        found |= {run["folder"].absolute(): run for run in runs}
    if not found:
        raise BadInput("no runs were given")
    return list(found.values())
