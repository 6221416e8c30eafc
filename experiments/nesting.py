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


def mean_length(s: lab.Settings) -> float:
    texts = listops.generate(task := s.task(), 500, operands=s.operands, depth=s.depth)
    return fmean(len(listops.equation(text, task)) for text in texts)


def show(runs: lab.Runs, page: lab.Page) -> None:
    cells = runs.by(lambda run: f"{run.settings.operands} operands, depth {run.settings.depth}")
    fits = {name: own.transition(embeddings=False) for name, own in cells.items()}
    sums = {name: own[0].settings.operands + own[0].settings.depth for name, own in cells.items()}
    lengths = {name: mean_length(own[0].settings) for name, own in cells.items()}
    page.table({"": n, "length": round(lengths[n]), "transition": fits[n]} for n in sorted(cells))

    figure, axes = plots.panels(2)
    measures: dict[str, Mapping[str, float]] = {"operands + depth": sums, "mean length": lengths}
    for ax, (what, x) in zip(axes, measures.items(), strict=True):
        plots.against(ax, x, fits, plots.colour(lab.ALL3), named=ax is axes[1])
        ax.set(xlabel="transition (parameters without embeddings)", ylabel=what)
        slopes = lab.across_tasks(x, fits, 4, lambda x, y: np.polyfit(x, y, 1)[0])
        page.claim("C14", f"the slope of log n on {what}", lab.mean(slopes), above=0)
    page.figure(figure)
    equal = [(a, b) for a, b in combinations(sorted(cells), 2) if sums[a] == sums[b]]
    ratios = {f"{a} over {b}": fits[a] / fits[b] for a, b in equal}
    for name, ratio in (ratios or {"cells with equal sums": lab.Estimate()}).items():
        page.claim("C14", name, ratio, above=0.5, below=2)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
