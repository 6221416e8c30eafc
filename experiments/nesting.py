"""Do transitions grow with operands + depth, and with the equations' length?

The study's figures 10 and 11, on all3. Long contexts would swamp a count of parameters, so
embeddings are left out of it.
"""

from collections.abc import Mapping
from itertools import combinations
from statistics import fmean

import numpy as np

import listops
from experiments import lab
from experiments.lab import plots

SHAPES = dict(ops=lab.ALL3, operands=[3, 4, 5], depth=[2, 3, 4])
FULL = dict(SHAPES, evaluate_every=2_000)  # long equations are slow to score
RECORDED = lab.recorded(**SHAPES, context=256)


def mean_length(settings: lab.Settings) -> float:
    task = settings.task()
    expressions = listops.generate(task, 500, operands=settings.operands, depth=settings.depth)
    return fmean(len(listops.equation(expression, task)) for expression in expressions)


def show(runs: lab.Runs, page: lab.Page) -> None:
    cells = runs.by(lambda run: f"{run.settings.operands} operands, depth {run.settings.depth}")
    fits, sums, lengths = {}, {}, {}
    for name, cell in cells.items():
        settings = cell[0].settings
        fits[name] = cell.transition(embeddings=False)
        sums[name] = settings.operands + settings.depth
        lengths[name] = mean_length(settings)
    page.table(
        {"": name, "length": round(lengths[name]), "transition": fits[name]}
        for name in sorted(cells)
    )

    figure, axes = plots.panels(2)
    measures: dict[str, Mapping[str, float]] = {"operands + depth": sums, "mean length": lengths}
    for ax, (what, x) in zip(axes, measures.items(), strict=True):
        plots.against(ax, x, fits, plots.colour(lab.ALL3), named=ax is axes[1])
        ax.set(xlabel="transition (parameters without embeddings)", ylabel=what)
        slopes = lab.across_tasks(x, fits, 4, lambda x, y: np.polyfit(x, y, 1)[0])
        page.claim("C14", f"the slope of log n on {what}", lab.mean(slopes), above=0)
    page.figure(figure)
    equal = [(a, b) for a, b in combinations(sorted(cells), 2) if sums[a] == sums[b]]
    for a, b in equal:
        page.claim("C14", f"{a} over {b}", fits[a] / fits[b], above=0.5, below=2)
    if not equal:  # so that this part counts as untested
        page.claim("C14", "cells with equal sums", lab.Estimate(), above=0.5, below=2)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
