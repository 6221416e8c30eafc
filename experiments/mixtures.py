"""Of all 15 tasks, does sum alone need the most parameters?

The study's figure 2. A model that only guesses its sums still does well on a mixture, so the claim
scores each mixture with sum on sums alone.
"""

import numpy as np

from experiments import lab
from experiments.lab import TASKS, plots

FULL = dict(ops=TASKS)
RECORDED = lab.replication(TASKS)


def show(runs: lab.Runs, page: lab.Page) -> None:
    tasks, fits = runs.by("ops"), runs.transitions(TASKS)
    figure, (left, middle, right) = plots.panels(3, size=(4.1, 3.8))
    plots.accuracy(left, tasks)
    order = sorted((task for task in fits if fits[task]), key=lambda task: fits[task].place)
    plots.against(middle, {task: row for row, task in enumerate(order)}, fits, named=False)
    middle.set_yticks(range(len(order)), order, fontsize="small")
    for style, marker in ("numeric", "o"), ("symbolic", "*"):
        sizes = runs.complexities(tasks, style)
        plots.against(right, sizes, fits, marker=marker, named=False, log=True)
        right.plot([], [], marker, c="0.4", label=style)
    right.set_ylabel("KC (bytes)")
    plots.legend(right, above=True)
    page.figure(figure, study=2)

    on_sums = {task: tasks[task].on("sum").transition() for task in tasks if "sum" in task}
    page.table({"": task, "transition on sums": fit} for task, fit in on_sums.items())
    scored = fits | on_sums
    ratios = [scored["sum"] / scored[task] for task in TASKS if task != "sum"]
    value, low, high = np.min([(ratio.value, ratio.low, ratio.high) for ratio in ratios], axis=0)
    least = lab.Estimate(value, low, high, "×") if all(ratios) else lab.Estimate()
    page.claim("C4", "sum's transition over the largest of the other 14", least, above=1)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
