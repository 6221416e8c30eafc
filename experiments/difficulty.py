"""What predicts a task's transition: its KC, or how much one operand says about the result?

Both are fitted to 19 tasks, and must then predict 13 new cells. docs/methods.md has the rules.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
import scipy

import kc
from experiments import lab
from experiments.lab import plots
from listops import Task


def table(entry: Callable[[int, int], int]) -> dict[str, Any]:
    rows = ("".join(str(entry(a, b)) for b in range(10)) for a in range(10))
    return dict(ops="table", table_rows=" ".join(rows))


def favouring(ops: str, digit: int, weight: int) -> dict[str, Any]:
    return dict(ops=ops, digit_weights=[weight if each == digit else 1 for each in range(10)])


RANDOM = [f"{x}sum-{y}" for x in ("max-random,med-random,", "") for y in ("random", "uniform")]
KNOWN = {t: dict(ops=t) for t in lab.TASKS} | {t: dict(ops=t, table_seed="seed") for t in RANDOM}
NEW = {
    "distance": table(lambda a, b: abs(a - b)),
    "mean": table(lambda a, b: (a + b) // 2),
    "capped sum": table(lambda a, b: min(a + b, 9)),
    "a - b": table(lambda a, b: (a - b) % 10),
    # A pentagon's symmetries: 0 to 4 turn it, and 5 to 9 flip it too.
    "pentagon": table(lambda a, b: (a + (b if a < 5 else -b)) % 5 + 5 * ((a < 5) != (b < 5))),
    "prod": dict(ops="prod"),
    "sum-symmetric": dict(ops="sum-symmetric", table_seed="seed"),
    "sum, 0 twice": favouring("sum", 0, 2),
    "sum, half 0": favouring("sum", 0, 9),
    "sum, half 5": favouring("sum", 5, 9),
    "sum, Zipf": dict(ops="sum", digit_weights=[2520 / n for n in range(1, 11)]),
    "sum-latin, half 0": favouring("sum-latin", 0, 9) | dict(table_seed="seed"),
    "max, half 9": favouring("max", 9, 9),
}
CELLS, WIDTHS = KNOWN | NEW, [4, 6, 8, 12, 16, 24, 32, 48, 64]
FULL = [dict(cell, width=WIDTHS, layers=[2]) for cell in CELLS.values()]
RECORDED = [run for cell in FULL for run in lab.recorded(**cell)]


@cache
def leak(task: Task, weights: tuple[float, ...] | None) -> float:
    """The bits that one operand of a flat operation on two or three digits says of its result."""
    chances, joint = np.divide(weights or [1] * 10, sum(weights or [10])), np.zeros((10, 10))
    for digits in map(list, (*product(range(10), repeat=2), *product(range(10), repeat=3))):
        result = task.apply(task.symbols, digits)
        np.add.at(joint[:, result], digits, chances[digits].prod() / len(digits) / 2)
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return max(0.0, float(scipy.special.rel_entr(joint, apart).sum() / math.log(2)))


def show(runs: lab.Runs, page: lab.Page) -> None:
    fits, leaks, sizes = {}, {}, {}
    for name, cell in CELLS.items():
        like = {key: cell.get(key) for key in ("ops", "table_rows", "digit_weights")}
        fits[name] = runs.where(**like).transition()
        tables = lab.grid(**cell, width=4, seeds=3 if "table_seed" in cell else 1)
        leaks[name] = fmean(leak(s.task(x), s.digit_weights) for s in tables for x in s.operations)
        sizes[name] = fmean(kc.complexity(s.task(), "revised") for s in tables)
    known, new = ({name: fits[name] for name in group if fits[name]} for group in (KNOWN, NEW))
    # Little information goes with the square of a correlation, and a gradient with the correlation.
    x = {"the leak": {name: math.sqrt(leaks[name]) for name in CELLS}}
    x["KC"] = {name: math.log(sizes[name]) for name in CELLS}
    predicted = {way: lab.forecast(x[way], known) for way in x if len(known) == len(KNOWN)}
    page.table(
        {"": name, "leak": leaks[name], "KC": round(sizes[name])}
        | {f"by {way}": round(math.exp(own[name])) for way, own in predicted.items()}
        | {"measured": fits[name]}
        for name in NEW
    )
    figure, (ax,) = plots.panels(size=(7, 4.4))
    rows = {name: row for row, name in enumerate(sorted(new, key=leaks.__getitem__))}
    ax.plot([], "o", c="0.45", label="measured (▶: not yet learned)")
    for (way, own), marker, tint in zip(predicted.items(), "x+", plots.SERIES[2:], strict=False):
        n = [math.exp(own[name]) for name in rows]
        ax.plot(n, range(len(n)), marker, c=tint, ms=8, mew=2, label=f"predicted by {way}")
    plots.against(ax, rows, new, "0.45", "o", named=False)
    ax.set_yticks(range(len(rows)), list(rows))
    ax.grid(axis="y", c="0.93")
    plots.legend(figure)
    page.figure(figure)
    if predicted and len(new) == len(NEW):
        ratio = lab.difference(*(lab.misses(predicted[way], new) for way in ("KC", "the leak")))
        page.claim(None, "on the new cells, KC's error over the leak's", ratio.exp(), above=1)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show, search=True)
