"""Of all 15 tasks, does sum alone need the most parameters?

The study's figure 2. A model that only guesses its sums still does well on a mixture, so the claim
scores each mixture with sum on sums alone.
"""

import numpy as np

import kc
from experiments import lab
from experiments.lab import TASKS, plots

FULL = dict(ops=TASKS)
RECORDED = lab.replication(TASKS) + lab.recorded(ops=TASKS, width=range(4, 65))


def draw(runs: lab.Runs, page: lab.Page) -> None:
    tasks = runs.by("ops")
    fits = {task: curve.transition() for task, curve in tasks.items()}
    figure, (left, right) = plots.panels(2, size=(4.8, 3.8))
    plots.accuracy(left, tasks)
    for style, marker in ("numeric", "o"), ("symbolic", "*"):
        sizes = {task: kc.complexity(tasks[task][0].settings.task(), style) for task in tasks}
        plots.against(right, sizes, fits, marker=marker, named=style == "symbolic", log=True)
        right.plot([], [], marker, c="0.4", label=style)
    right.set_ylabel("KC (bytes)")
    plots.legend(right)
    if len(tasks) <= 6:
        plots.legend(left)
    page.figure(figure, study=2, runs=runs)


def show(runs: lab.Runs, page: lab.Page) -> None:
    draw(runs.one_protocol(), page)
    runs = runs.one_protocol(TASKS)
    tasks = runs.by("ops")
    on_sums = {task: tasks[task].on("sum") if "sum" in task else tasks[task] for task in TASKS}
    ratios = {t: tasks["sum"].transition() / on_sums[t].transition() for t in TASKS if t != "sum"}
    page.table(
        {f"under {runs[0].settings.protocol}": task, "transition": curve.transition()}
        | {"on its sums": on_sums[task].transition() if "sum" in task else ""}
        for task in TASKS
        if (curve := tasks[task])
    )
    value, low, high = np.min([(x.value, x.low, x.high) for x in ratios.values()], axis=0)
    least = lab.Estimate(value, low, high, "×") if all(ratios.values()) else lab.Estimate()
    page.claim("C4", "sum's transition over the largest of the other 14", least, above=1, runs=runs)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
