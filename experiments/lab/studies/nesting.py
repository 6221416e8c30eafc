"""Do transitions grow with operands + depth, and with the equations' length and complexity?

All3 with 3 to 5 operands at depths 2 to 4, at one context. Parameters are counted without
embeddings. The study's figures 9 to 12 and 19. The full grid has 216 runs under laptop.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations, product
from statistics import fmean

import numpy as np

import kc
import listops
from experiments.lab.analysis import ALL3, Estimate, Setup, Verdicts, claim, judge, mean, verdicts
from experiments.lab.analysis.curves import Curve, fitted, present
from experiments.lab.figures import plots, sizes, table
from experiments.lab.studies import plain
from experiments.lab.studies.question import BASELINES, Arms, Question, Shown

OPERANDS, DEPTHS, SAMPLE, FEWEST_CELLS, SIMILAR = (3, 4, 5), (2, 3, 4), 2_000, 4, 2
SUM, LENGTH, COMPLEXITY = "operands + depth", "equation length", "combined complexity"
ARMS: Arms = {
    f"{count} operands, depth {depth}": {"ops": ALL3, "operands": count, "depth": depth}
    for count, depth in product(OPERANDS, DEPTHS)
}


@cache
def sample(cell: str, task: listops.Task) -> dict[str, Sequence[float]]:
    count, depth = ARMS[cell]["operands"], ARMS[cell]["depth"]
    texts = list(listops.generate(task, SAMPLE, operands=count, depth=depth))
    lengths = [len(listops.equation(text, task)) for text in texts]
    complexities = [kc.combined_complexity(text, task) for text in texts]
    return {LENGTH: lengths, COMPLEXITY: complexities, SUM: [count + depth]}


def _sample(curves: Setup, cell: str, what: str) -> Sequence[float]:
    return sample(cell, curves.task(ALL3))[what]


def _cells(curves: Setup) -> dict[str, Curve]:
    return {cell: curve.without_embeddings() for cell, curve in present(curves).items()}


def slope(curves: Setup, what: str = COMPLEXITY) -> Verdicts:
    x = {cell: fmean(_sample(curves, cell, what)) for cell in present(curves)}
    slopes = verdicts.across(_cells(curves), x, FEWEST_CELLS, lambda x, y: np.polyfit(x, y, 1)[0])
    found = mean(slopes, f"nesting.py on {FEWEST_CELLS} or more cells, across their transitions")
    yield judge(f"slope of log n on {what}, above 0", found, above=0)


@claim(
    "C14", "appendix D, figures 10 and 11", "Deeper and longer expressions need more parameters."
)
def grows(curves: Setup) -> Verdicts:
    """Transitions grow with operands + depth and with length; equal sums give similar ones"""
    yield from (*slope(curves, SUM), *slope(curves, LENGTH))
    cells, reach = _cells(curves), math.log(SIMILAR)
    sums = {cell: _sample(curves, cell, SUM) for cell in cells}
    equal = [(a, b) for a, b in combinations(cells, 2) if sums[a] == sums[b]]
    pairs = {f"{a} over {b}": verdicts.ratio(cells[a], cells[b]) for a, b in equal}
    none = Estimate(f"nesting.py on two cells with equal {SUM}", measured=False)
    for name, found in (pairs or {"cells with equal sums": none}).items():
        yield judge(f"{name}: ratio of transitions within ½ to 2", found, -reach, reach)


def show(curves: Setup) -> Shown:
    if len(cells := _cells(curves)) < 2:
        return
    means = {
        what: {c: fmean(_sample(curves, c, what)) for c in cells}
        for what in (LENGTH, COMPLEXITY, SUM)
    }
    rows = []
    for cell, curve in cells.items():
        shares = [run["training_data"][ALL3]["too_long_share"] for run in curve.done]
        rows.append([cell, *(x[cell] for x in means.values()), max(shares, default=np.nan)])
    yield sizes.transition_table(present(curves))
    yield table(["mean of", *means, "share drawn again as too long"], rows)

    figure, axes = plots.panels(3, size=(4.8, 4))
    for ax, (what, x) in zip(axes, means.items(), strict=True):
        sizes.draw_against(ax, x, fitted(cells), plots.colour(ALL3))
        ax.set(xlabel=what, ylabel="transition (parameters without embeddings)")
    sizes.key(figure, fitted(cells), plots.colour(ALL3))
    yield figure

    figure, axes = plots.panels(4, columns=2, size=(5.5, 4))
    for what, left, right in zip((LENGTH, COMPLEXITY), axes[::2], axes[1::2], strict=True):
        samples = [_sample(curves, cell, what) for cell in cells]
        left.boxplot(samples, tick_labels=list(cells), orientation="horizontal", sym=".")
        left.set(xscale="log", xlabel=what)
        sizes.plain_ticks(left.xaxis)
        grid = np.reshape([means[what].get(cell, np.nan) for cell in ARMS], (len(OPERANDS), -1))
        plots.heat_map(right, grid, OPERANDS, DEPTHS, f"mean {what}", numbers=".0f")
        right.set(xlabel="depth", ylabel="operands")
    yield plots.named("sizes", figure)


RUNS = plain.grid([ALL3], [48], operands=5, **plain.LONG)
for count, depth in (3, 2), (4, 2), (5, 2), (3, 3):
    RUNS += plain.grid([ALL3], [8, 16, 32], operands=count, depth=depth, **plain.LONG)
QUESTION = Question(
    __doc__,
    ARMS,
    show,
    [grows],
    slope,
    {"nesting": RUNS},
    baselines={"paper": BASELINES["paper"], "laptop": {"context": 256}, "long": {"context": 512}},
    defaults={"context": 512, **plain.AT_THE_END},
)
