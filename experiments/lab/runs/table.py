"""Runs as flat rows, for pandas or a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.data.attempts import SCORES
from experiments.lab.keywords import TYPE_NAMES
from experiments.lab.records import LOSSES, Record
from experiments.lab.runs.finding import Source, find
from experiments.lab.runs.run import Run
from experiments.lab.settings import TYPES, Settings

FROM_THE_RECORD = (
    *("parameters", "parameters_without_embeddings", "steps", "tokens", "seconds"),
    *("stopped", "switched", "compiled", "products"),
)
OPERATIONS = "max", "min", "med", "sum"  # each has a column for its own accuracy
FORMULA_STARTS = tuple("=+-@\t\r")  # a spreadsheet would run a cell that starts so


def table(runs: Source | None = None) -> list[Record]:
    """One flat dict for each finished run, with its settings and scores: `pandas.DataFrame` takes
    the list. Give a folder, a list of folders or runs, or nothing for the project's own runs."""
    return [{"folder": str(run.folder)} | _row(run) for run in find(runs)]


def write_csv(path: Path, runs: Iterable[Run], missing: Iterable[Settings] = ()) -> None:
    """The table as a file. A run that lies in the file's own folder is named from there."""
    beside = path.parent.absolute()
    rows = []
    for run in runs:
        folder = run.folder.relative_to(beside) if run.folder.is_relative_to(beside) else run.folder
        rows.append({"folder": str(folder), "status": "done"} | _row(run))
    for settings in missing:
        rows.append({"folder": settings.name, "status": "missing"} | _settings_columns(settings))
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _kept_as_text(cell) for name, cell in row.items()} for row in rows)
    records.write(path, text.getvalue())


def _row(run: Run) -> Record:
    record = tested = run.record
    if run.settings.constant_rate:  # it may have ended in a spike
        tested = record["at_best_point"] or record["at_best"] or record
    scores = [*SCORES, "count", "accuracy_unseen", *(f"study_{name}" for name in SCORES), *LOSSES]
    by_task = tested["by_task"]
    as_printed = run.read_as(stop_rule=True, study_test=True)
    return {
        **_settings_columns(run.settings),
        **{name: record.get(name) for name in FROM_THE_RECORD},
        **{name: tested.get(name) for name in scores},
        **{f"accuracy_{name}": by_task.get(name, {}).get("accuracy") for name in OPERATIONS},
        "fitted_accuracy": run.accuracy,
        "last_accuracy": record["accuracy"],
        "printed_accuracy": as_printed.accuracy if run.settings.stop_rule else None,
        "outside_training": run.outside_count,
    }


def _settings_columns(settings: Settings) -> Record:
    """Spells out each None that means a value, since pandas drops a group whose value is None."""
    row: Record = asdict(settings)
    for name, value_type in TYPES.items():
        if value_type is bool:
            row[name] = bool(row[name])
        elif value_type not in TYPE_NAMES:  # a tuple of patterns or of numbers
            row[name] = " ".join(x if isinstance(x, str) else f"{x:g}" for x in row[name] or ())
    return {
        **row,
        "activation": settings.config.activation,
        "modulus": len(settings.digits) or None,
        "steps": None,  # this column is for the steps that a run took
        "identity": settings.identity,
        "most_steps": settings.steps,
    }


def _kept_as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
