"""Runs as flat rows, for a spreadsheet or pandas."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.records import Record
from experiments.lab.sweeps.sweep import Outcome, name_of
from experiments.lab.training.settings import PATTERNS, Settings

FIRST = ["folder", "status", "ops", "width", "layers", "seed", "protocol"]
RESULTS = ["parameters", "parameters_without_embeddings", "steps", "tokens", "stopped"]
RESULTS += ["accuracy", "exact", "baseline", "accuracy_unseen", "validation_loss", "seconds"]
RESULTS += ["study_accuracy", "switched"]
OPERATIONS = {f"accuracy_{name}": name for name in ("max", "min", "med", "sum")}
# The setting `steps` is a limit, and the record's `steps` is how many were taken.
SETTINGS = [each.name for each in fields(Settings) if each.name not in (*FIRST, "steps")]
LATER = ("activation", "tied", "recurrent", "threads")
LATEST = ("modulus", "table", "table_rows", "digit_weights")
SETTINGS.sort(key=lambda name: (name in LATEST, name in LATER))  # released columns stay put
COLUMNS = [*FIRST, *RESULTS, *OPERATIONS, "most_steps", *SETTINGS]
SWITCHES = [each.name for each in fields(Settings) if each.type == bool | None]
MORE = ["study_exact", "study_baseline", "validation_loss_generated", "validation_loss_answer"]
MORE += ["count", "identity"]  # in Python's table only


def write(path: Path, planned: Iterable[Settings], outcome: Outcome) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for s in planned:
        row = _row(asdict(s), outcome.records.get(s.identity, {}))
        row |= {"folder": name_of(s), "status": "done" if outcome.has(s) else "missing"}
        writer.writerow({name: _as_text(cell) for name, cell in row.items()})
    records.write_text(path, text.getvalue())


def flat(run: Record) -> Record:
    """A finished run's row for pandas, which would drop a group whose value is None."""
    row = _row({}, run) | {"folder": str(run["folder"])}
    row |= {name: bool(row.get(name)) for name in SWITCHES}
    row["activation"] = row.get("activation") or "relu"
    return {name: row.get(name) for name in (*COLUMNS, *MORE) if name != "status"}


def _row(planned: Record, record: Record) -> Record:
    row: Record = planned | record.get("settings", {})
    row["most_steps"] = (planned or row)["steps"]
    row |= {name: record.get(name) for name in (*RESULTS, *MORE)}
    row |= {name: " ".join(row.get(name) or ()) for name in PATTERNS}
    row["modulus"] = records.modulus_of(row)
    row["digit_weights"] = " ".join(f"{weight:g}" for weight in row.get("digit_weights") or ())
    for column, operation in OPERATIONS.items():
        row[column] = record.get("by_task", {}).get(operation, {}).get("accuracy")
    return row


def _as_text(cell: Any) -> Any:
    """A spreadsheet would take such a cell for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
