"""Does sum gain from the other operations, or only from the short equations that come with them?

Sum and all3 get the same share of flat equations, and the same number of operations in the others.
All3 sees only a third as many sums. This cannot show which property of the others helps.
"""

from experiments import lab
from experiments.lab import ALL3, plots

SHARED = dict(protocol="repeats", ops=["sum", ALL3], layers=2)
FULL = dict(SHARED, flat_share=[0, 0.05, 0.2, 0.5], width=32)
RECORDED = lab.grid(**SHARED, flat_share=[0, 0.5], width=24)


def show(runs: lab.Runs, page: lab.Page) -> None:
    shares = dict(sorted(runs.on("sum").by("flat_share").items()))
    figure, axes = plots.panels(len(shares), size=(4, 3), sharey=True)
    rows = []
    for ax, (share, group) in zip(axes, shares.items(), strict=True):
        tasks = group.by("ops")
        for task in tasks:
            plots.through_training(ax, tasks[task], plots.colour(task), f"{task}, on sums")
        title = f"{share:.0%} flat"
        ax.set_title(title)
        rows.append({"accuracy on sums": title} | {task: tasks[task].spread() for task in tasks})
        gain = lab.difference(tasks[ALL3].by_seed(), tasks["sum"].by_seed())
        page.claim(None, f"{title}: all3 minus sum alone", gain, above=0)
    plots.legend(figure)
    page.figure(figure)
    page.table(rows)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
