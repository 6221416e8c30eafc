"""The tables that `python -m kc` prints, as data and as Markdown."""

import zlib
from collections.abc import Sequence
from typing import Any

from kc.measure import COMPRESSORS, TASKS, revised_style, size
from kc.programs import PLAIN, SPELLINGS, STYLES
from listops import Task
from listops.operations import OPERATIONS

OTHER_TASKS = [name for name in OPERATIONS if name not in (*PLAIN, "med-floor")]
OTHER_TASKS += ["max-random,med-random,sum-random", "max-random,med-random,sum-uniform"]
OTHER_TASKS += ["max,med,sum-uniform", "max-shared,med-shared"]

# Ways to measure: (compressor, spelling of symbolic sum). The first is the study's.
WAYS = {name: (name, SPELLINGS[0]) for name in COMPRESSORS}
WAYS |= {f"gzip, {spelling}": ("gzip", spelling) for spelling in SPELLINGS[1:]}


def entries(table_seed: int = 0) -> list[dict[str, Any]]:
    pairs = [(name, style) for name in TASKS for style in STYLES]
    pairs += [(name, "symbolic") for name in OTHER_TASKS]
    return [
        {
            "task": name,
            "style": style,
            "bytes": size(Task(name, table_seed), style),
            "source_bytes": size(Task(name, table_seed), style, "none"),
            "revised": name in TASKS and style == revised_style(Task(name)),
            "by_way": {way: size(Task(name, table_seed), style, *how) for way, how in WAYS.items()},
            "table_seed": table_seed,
            "zlib": zlib.ZLIB_RUNTIME_VERSION,
        }
        for name, style in pairs
    ]


def main_table(table_seed: int = 0) -> str:
    rows: list[list[Any]] = []
    for name in TASKS + OTHER_TASKS:
        task = Task(name, table_seed)
        styles = STYLES if name in TASKS else STYLES[:1]
        sizes = [size(task, style, how) for style in styles for how in ("none", "gzip")]
        rows.append([name, *sizes, *([size(task, "revised")] if name in TASKS else [""] * 3)])
    header = [
        "task",
        "symbolic source",
        "symbolic KC",
        "numeric source",
        "numeric KC",
        "revised KC",
    ]
    note = (
        f"Bytes, by gzip at level 9 with zlib {zlib.ZLIB_RUNTIME_VERSION}; table seed {table_seed}."
    )
    return f"{markdown(header, rows)}\n\n{note}"


def sensitivity() -> str:
    from scipy.stats import kendalltau  # slow to import, and only this table needs it

    tables = []
    for style in (*STYLES, "revised"):
        ways = [way for way in WAYS if style != "numeric" or way in COMPRESSORS]
        columns = [{name: size(Task(name), style, *WAYS[way]) for name in TASKS} for way in ways]
        first = list(columns[0].values())
        rows: list[list[Any]] = [[name, *(column[name] for column in columns)] for name in TASKS]
        rows += [
            ["sum / max", *(f"{column['sum'] / column['max']:.2f}" for column in columns)],
            ["sum's rank of 15", *(1 + sum(x < c["sum"] for x in c.values()) for c in columns)],
            ["Kendall's tau", *(f"{kendalltau(first, list(c.values()))[0]:.2f}" for c in columns)],
        ]
        tables.append(markdown([style, *ways], rows))
    return "\n\n".join(tables)


def markdown(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [list(map(str, row)) for row in (header, *rows)]
    left, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * left, *("-" * (width - 1) + ":" for width in widths)])
    lines = (" | ".join([name.ljust(left), *map(str.rjust, rest, widths)]) for name, *rest in cells)
    return "\n".join(f"| {line} |" for line in lines)
