"""A sweep's runs as a CSV, one row each, for a spreadsheet or pandas."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path

from experiments.lab import records
from experiments.lab.sweeps.sweep import Outcome, name_of
from experiments.lab.training.settings import PATTERNS, Settings

FIRST = ["folder", "status", "ops", "width", "layers", "seed", "protocol"]
RESULTS = ["parameters", "parameters_without_embeddings", "steps", "tokens", "stopped"]
RESULTS += ["accuracy", "exact", "baseline", "accuracy_unseen", "validation_loss", "seconds"]
RESULTS += ["study_accuracy", "switched"]
OPERATIONS = {f"accuracy_{name}": name for name in ("max", "min", "med", "sum")}
# The setting `steps` is a limit, and the record's `steps` is how many were taken.
SETTINGS = [each.name for each in fields(Settings) if each.name not in (*FIRST, "steps")]
COLUMNS = [*FIRST, *RESULTS, *OPERATIONS, "most_steps", *SETTINGS]


def write(path: Path, planned: Iterable[Settings], outcome: Outcome) -> None:
    """Its text is all from the project's own names, so no cell can be a formula."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for s in planned:
        record = outcome.records.get(s.identity, {})
        row = asdict(s) | record.get("settings", {}) | {name: record.get(name) for name in RESULTS}
        row |= {name: " ".join(row[name] or ()) for name in PATTERNS}
        for column, operation in OPERATIONS.items():
            row[column] = record.get("by_task", {}).get(operation, {}).get("accuracy")
        status = "done" if record else "missing"
        writer.writerow(row | {"folder": name_of(s), "status": status, "most_steps": s.steps})
    records.write_text(path, text.getvalue())
