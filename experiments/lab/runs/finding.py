"""Finding finished runs: under a folder, or from a list of folders, runs or rows of the table."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from experiments.lab import archives, records
from experiments.lab.runs.folder import PathLike
from experiments.lab.runs.many import Runs
from experiments.lab.runs.run import Run
from listops import console
from listops.errors import BadInput, notice

Source = PathLike | Iterable[PathLike | Mapping[str, Any]]


def find(source: Source | None = None) -> Runs:
    """The finished runs in a folder, at any depth, or in a list of folders, runs or rows. By
    default, the project's own. A run that cannot be used is left out, with a warning."""
    return _found(archives.COMMITTED if source is None else source, lambda run: run.record)


def find_begun(source: Source) -> Runs:
    """Like `find`, but also the runs that have only a checkpoint so far."""
    return _found(source, lambda run: run.record_so_far() or run.record)


def _found(source: Source, read: Callable[[Run], object]) -> Runs:
    """`read` raises an error for a run that cannot be used."""
    by_folder: dict[Path, Run] = {}
    for item in items_of(source):
        if isinstance(item, Run):
            read(item)
            runs = [item]
        elif isinstance(item, Mapping):
            runs = _of_row(item, read)
        else:
            runs = _under(Path(item), read)
        by_folder.update({run.folder: run for run in runs})
    if not by_folder:
        raise BadInput("no runs were given")
    return Runs(by_folder.values())


def items_of(source: Any) -> list[Any]:
    """The folders, runs or rows that a source stands for."""
    if hasattr(source, "columns"):  # a data frame, whose items would be its columns' names
        columns = [source[name] for name in source.columns]
        return [dict(zip(source.columns, row, strict=True)) for row in zip(*columns, strict=True)]
    return [source] if isinstance(source, str | os.PathLike | Mapping) else list(source)


def _of_row(row: Mapping[str, Any], read: Callable[[Run], object]) -> Runs:
    """A row of a script's CSV may have a budget. Where it has none, pandas gives NaN."""
    if "folder" not in row:
        raise BadInput("a row needs its column folder, which says where its run is")
    runs, budget = _under(Path(row["folder"]), read), float(row.get("budget") or math.nan)
    return runs if math.isnan(budget) else Runs(run.read_as(budget=int(budget)) for run in runs)


def _under(folder: Path, read: Callable[[Run], object]) -> Runs:
    folders = set(archives.packed_folders(folder))
    if not (folders or folder.is_dir()):
        raise BadInput(f"{folder} is not a folder")
    for name in records.RESULT, records.CHECKPOINT:
        folders.update(path.parent for path in folder.rglob(name))
    runs, faults = Runs(), []
    for path in sorted(folders):
        try:
            run = Run(path)
            read(run)
            runs.append(run)
        except records.UNREADABLE as error:
            faults.append(console.cause_of(error))
    if not runs:
        first_fault = f": {faults[0]}" if faults else ""
        raise BadInput(f"{folder} holds no finished run to use{first_fault}")
    for fault in faults:
        notice(f"left out: {fault}")
    return runs
