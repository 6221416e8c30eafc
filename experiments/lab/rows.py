"""Runs as flat rows, for pandas or a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.records import LOSSES, SHARES, Record
from experiments.lab.run import Run
from experiments.lab.runs import Source, find
from experiments.lab.settings import TYPES, Settings

COUNTS = ["parameters", "parameters_without_embeddings", "steps", "tokens", "seconds"]
COUNTS += ["stopped", "switched"]
SCORES = *SHARES, "count", "accuracy_unseen", *(f"study_{name}" for name in SHARES), *LOSSES


def table(runs: Source | None = None) -> list[Record]:
    """One flat dict for each finished run, with its settings and scores: `pandas.DataFrame` takes
    the list. Give a folder, a list of folders or runs, or nothing for the project's own runs."""
    return [{"folder": str(run.folder)} | _row(run) for run in find(runs)]


def _settings(s: Settings) -> Record:
    """Spells out each None that means a value, since pandas drops a group whose value is None."""
    row: Record = asdict(s) | {"identity": s.identity, "most_steps": s.steps, "steps": None}
    for name, kind in TYPES.items():
        if kind is bool:
            row[name] = bool(row[name])
        elif kind not in (int, float, str):
            row[name] = " ".join(x if isinstance(x, str) else f"{x:g}" for x in row[name] or ())
    return row | {"activation": s.config.activation, "modulus": len(s.digits) or None}


def _row(run: Run) -> Record:
    record, best = run.record, run.record
    if run.settings.constant_rate:  # it may have ended in a spike
        best = record.get("at_best_point") or record.get("at_best") or record
    row = _settings(run.settings) | {name: record.get(name) for name in COUNTS}
    row |= {"compiled": bool(record.get("compiled")), "products": run.products}  # what did run
    row |= {name: best.get(name) for name in SCORES}
    for name in "max", "min", "med", "sum":
        row[f"accuracy_{name}"] = best["by_task"].get(name, {}).get("accuracy")
    stop_rule = run.settings.stop_rule
    printed = run.read_as(at_stop=True, study_test=True).accuracy if stop_rule else None
    more = dict(fitted_accuracy=run.accuracy, last_accuracy=record["accuracy"])
    return row | more | {"printed_accuracy": printed, "outside_training": run.outside}


def write_csv(path: Path, runs: Iterable[Run], missing: Iterable[Settings] = ()) -> None:
    out = path.parent.absolute()
    rows = [{"folder": str(x.folder.relative_to(out)), "status": "done"} | _row(x) for x in runs]
    rows += [{"folder": s.name, "status": "missing"} | _settings(s) for s in missing]
    writer = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)
    records.write(path, text.getvalue())


def _as_text(cell: Any) -> Any:
    """A spreadsheet would take such a cell for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
