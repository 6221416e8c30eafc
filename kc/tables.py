"""The tables that `python -m kc` prints, as data and as Markdown."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kc.measure import COMPRESSORS, TASKS, revised_style, size
from kc.programs import PLAIN, SPELLINGS, STYLES, styles_of
from listops import Task
from listops.operations import OPERATIONS, STANDARD
from listops.printing import as_markdown

OTHER_TASKS = [name for name in OPERATIONS if name not in (*PLAIN, "med-floor")]
OTHER_TASKS += ["max-random,med-random,sum-random", "max-random,med-random,sum-uniform"]
OTHER_TASKS += ["max,med,sum-uniform", "max-shared,med-shared"]

# Ways to measure: (compressor, spelling of symbolic sum). The first is the study's.
WAYS = {name: (name, SPELLINGS[0]) for name in COMPRESSORS}
WAYS |= {f"gzip, {spelling}": ("gzip", spelling) for spelling in SPELLINGS[1:]}


def _rows(like: Task) -> dict[Task, Sequence[str]]:
    """Each task with its styles, at the modulus, table and seed of the one that is given."""
    names = [name for name in TASKS + OTHER_TASKS if name != "table" or like.table]
    tasks = (replace(like, name=name) for name in names)
    return {task: styles_of(task) for task in tasks}


def entries(like: Task = STANDARD) -> list[dict[str, Any]]:
    return [
        {
            "task": task.name,
            "style": style,
            "bytes": size(task, style),
            "source_bytes": size(task, style, "none"),
            "revised": "numeric" in styles and style == revised_style(task),
            "by_way": {way: size(task, style, *how) for way, how in WAYS.items()},
            "modulus": task.modulus,
            "table_seed": task.table_seed,
            "zlib": zlib.ZLIB_RUNTIME_VERSION,
        }
        for task, styles in _rows(like).items()
        for style in styles
    ]


def main_table(like: Task = STANDARD) -> str:
    rows: list[list[Any]] = []
    for task, styles in _rows(like).items():
        sizes = [size(task, style, how) for style in styles for how in ("none", "gzip")]
        revised = [size(task, "revised")] if "numeric" in styles else [""] * 3
        rows.append([task.name, *sizes, *revised])
    header = [
        "task",
        "symbolic source",
        "symbolic KC",
        "numeric source",
        "numeric KC",
        "revised KC",
    ]
    note = f"Bytes, by gzip at level 9 with zlib {zlib.ZLIB_RUNTIME_VERSION}; "
    note += f"modulus {like.modulus}, table seed {like.table_seed}."
    return f"{_markdown(header, rows)}\n\n{note}"


def sensitivity(like: Task = STANDARD) -> str:
    from scipy.stats import kendalltau  # slow to import, and only this table needs it

    tables, tasks = [], {name: replace(like, name=name) for name in TASKS}
    for style in (*STYLES, "revised"):
        ways = [way for way in WAYS if style != "numeric" or way in COMPRESSORS]
        columns = [{name: size(tasks[name], style, *WAYS[way]) for name in TASKS} for way in ways]
        first = list(columns[0].values())
        rows: list[list[Any]] = [[name, *(column[name] for column in columns)] for name in TASKS]
        rows += [
            ["sum / max", *(f"{column['sum'] / column['max']:.2f}" for column in columns)],
            ["sum's rank of 15", *(1 + sum(x < c["sum"] for x in c.values()) for c in columns)],
            ["Kendall's tau", *(f"{kendalltau(first, list(c.values()))[0]:.2f}" for c in columns)],
        ]
        tables.append(_markdown([style, *ways], rows))
    return "\n\n".join(tables)


def _markdown(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    return as_markdown(dict(zip(header, map(str, row), strict=True)) for row in rows)
