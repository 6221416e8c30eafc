"""Does accuracy jump with size while loss falls smoothly, and do max, med and sum come in order?

The study's figures 1 and 13.
"""

from itertools import pairwise
from statistics import fmean

import numpy as np

from experiments import lab

THREE = ["max", "med", "sum"]
FULL = dict(ops=["max", "min", "med", "sum"])
RECORDED = lab.replication(THREE)


def jump(values: np.ndarray) -> float:
    """The largest gain between neighbouring sizes, as a share of the whole range."""
    return float(np.diff(values).max() / np.ptp(values)) if np.ptp(values) else 0.0


def lead(runs: lab.Runs) -> float:
    """How much more one seed's accuracy jumps than its loss."""
    _, accuracy = runs.by_size()
    _, loss = runs.by_size(lambda run: run.scored_point["validation_loss"])
    return jump(accuracy[:, 0]) - jump(-loss[:, 0])


def show(runs: lab.Runs, page: lab.Page) -> None:
    tasks = runs.by("ops")
    page.figure(lab.plots.accuracy_and_loss(tasks))
    page.fits(tasks)

    fits, curves = runs.transitions(THREE), runs.by("ops", "seed")
    crossing = [task for task in THREE if fits[task].midpoint]
    leads = {}
    for seed in runs.by("seed"):
        if crossing and all(seed in fits[task].seeds for task in crossing):
            leads[seed] = fmean(lead(curves[task, seed]) for task in crossing)
    page.claim("C1", "accuracy's largest jump minus the loss's", lab.mean(leads), above=0)
    for first, second in pairwise(THREE):
        ratio = fits[second] / fits[first]
        page.claim("C2", f"{second}'s transition over {first}'s", ratio, above=1)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
