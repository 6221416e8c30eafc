"""Does the power law extend to other moduli, and to a random table?

The law is fitted to four tasks at modulus 10, and must then predict 16 cells, each a task at a
modulus. docs/methods.md has the rules.
"""

import math

import numpy as np

import kc
from experiments import lab
from experiments.lab import ALL3, plots
from listops import Task

TASKS, TABLE = ["max", "med", ALL3, "sum"], "sum-random"
MARKERS = {7: "v", 10: "o", 13: "s", 16: "D"}
MODULI, WIDTHS = list(MARKERS), [3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96]
SHARED = dict(protocol="repeats", modulus=MODULI, width=WIDTHS, layers=[2])
FULL = [dict(SHARED, ops=TASKS), dict(SHARED, ops=TABLE, table_seed="seed")]
RECORDED = lab.recorded(**SHARED, ops=[*TASKS, TABLE])

CELLS = [(task, M) for task in (*TASKS, TABLE) for M in MODULI]
KNOWN = [(task, 10) for task in TASKS]
NEW = [cell for cell in CELLS if cell not in KNOWN]
RIVALS = {
    "the modulus": {(task, M): M for task, M in CELLS},
    "the number of operations": {(task, M): task.count(",") + 1 for task, M in CELLS},
    "the table's size": {
        (task, M): sum(M**2 if "sum" in op else M for op in task.split(",")) for task, M in CELLS
    },
}
Cell = tuple[str, int]
Fits = dict[Cell, lab.Transition]


def misses(sizes: dict[Cell, int], fits: Fits) -> list[dict[Cell, float]]:
    """A predictor's errors from modulus 10 alone, and with each modulus from the other three."""
    x = {cell: math.log(size) for cell, size in sizes.items()}
    slope = 1 if len({x[cell] for cell in KNOWN}) == 1 else None  # one modulus gives it no slope
    from_ten = lab.forecast(x, {cell: fits[cell] for cell in KNOWN}, slope)
    without = {M: lab.forecast(x, {c: fits[c] for c in CELLS if c[1] != M}) for M in MODULI}
    from_others = {cell: without[cell[1]][cell] for cell in CELLS}
    return [lab.misses(from_ten, {cell: fits[cell] for cell in NEW}), lab.misses(from_others, fits)]


def test_law(page: lab.Page, fits: Fits, KC: dict[Cell, int], how: str) -> dict[Cell, lab.Estimate]:
    fitted = lab.PowerLaw({cell: KC[cell] for cell in KNOWN}, fits)
    law = {cell: fitted.predict(KC[cell]) for cell in CELLS}
    if all(fits.values()) and fitted:
        off = lab.off_the_law({cell: law[cell] for cell in NEW}, fits)
        page.claim(None, f"new cells off the law, {how} embeddings", off, below=2.5)
    return law


def test_rivals(page: lab.Page, fits: Fits, KC: dict[Cell, int]) -> None:
    for name, rival in RIVALS.items():
        pairs = zip(misses(rival, fits), misses(KC, fits), strict=True)
        for way, pair in zip(["modulus 10", "the other moduli"], pairs, strict=True):
            part = f"from {way}, the error of {name} over KC's"
            page.claim(None, part, lab.difference(*pair).exp(), above=1)
    # The coefficient of being prime, in a regression of log n on that and on log M.
    weights = np.linalg.pinv([[1, math.log(M), M in (7, 13)] for M in MODULI])[2]
    for task in (*TASKS, TABLE):
        found = lab.weighted_sum(zip(weights, (fits[task, M].log for M in MODULI), strict=True))
        page.claim(None, f"{task}: prime moduli over composite ones", found.exp(), above=1)


def show(runs: lab.Runs, page: lab.Page) -> None:
    curves = runs.by("ops", lambda run: len(run.settings.digits))
    fits, bare = ({cell: curves[cell].transition(x) for cell in CELLS} for x in (True, False))
    KC = {(task, M): kc.complexity(Task(task, modulus=M), "revised") for task, M in CELLS}
    predicted, without = test_law(page, fits, KC, "with"), test_law(page, bare, KC, "without")
    page.table(
        {"": f"{c[0]} mod {c[1]}", "KC": KC[c], "predicted": predicted[c].exp("")}
        | {"measured": fits[c], "predicted without embeddings": without[c].exp("")}
        for c in CELLS
    )
    page.text(f"Fitted afterwards to all cells, KC = {lab.PowerLaw(KC, fits)}.")
    figure, (ax,) = plots.panels(size=(6, 4.4))
    if all(predicted.values()):
        plots.prediction(ax, predicted.values())
        for M, marker in MARKERS.items():
            own = {task: math.exp(predicted[task, M].value) for task, _ in CELLS}
            plots.against(ax, own, {t: fits[t, M] for t in own}, None, marker, M == 16, log=True)
            ax.plot([], [], marker, c="0.4", label=f"modulus {M}")
    plots.legend(ax)
    page.figure(figure)
    if all(fits.values()):
        test_rivals(page, fits, KC)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show, search=True)
