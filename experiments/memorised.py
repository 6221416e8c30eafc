"""Does a model compute an operation of three digits, or only remember it?

A share of the 220 triples of digits is kept, in every order, out of every step of every training
equation. A model that only remembers fails on just those. Pairs all occur in training.
"""

from experiments import lab
from experiments.lab import ALL3, plots

SHARED = dict(protocol="repeats", held_triples=0.2, layers=2)  # there, sum alone can be learned
FULL = dict(SHARED, ops=["max", "med", "sum", ALL3], width=32)
RECORDED = lab.grid(**SHARED, ops=["sum", ALL3], width=24, seeds=5)
KINDS = ["flat other", "flat held", "nested other", "nested held"]


def exact(runs: lab.Runs, operation: str, kind: str) -> dict[int, float]:
    """Each seed's share of one kind of test equations that are written without fault."""
    found = {}
    for run in runs:
        by_kind = (run.record["held_triples"] or {}).get(operation, {})
        if kind in by_kind:
            found[run.settings.seed] = by_kind[kind]["exact"]
    return found


def show(runs: lab.Runs, page: lab.Page) -> None:
    tasks = runs.by("ops")
    tested = [(task, operation) for task in tasks for operation in task.split(",")]
    figure, axes = plots.panels(len(tested), 4, size=(2.9, 2.7), sharey=True)
    rows = []
    for ax, (task, operation) in zip(axes, tested, strict=True):
        scores = {kind: exact(tasks[task], operation, kind) for kind in KINDS}
        for pair in KINDS[:2], KINDS[2:]:
            values = {kind.replace(" ", "\n"): scores[kind].values() for kind in pair}
            plots.dots(ax, values, plots.colour(task))
        name = f"{operation}, in {task}"
        ax.set(title=name, ylim=(0, 1.03))
        loss = lab.difference(scores["flat other"], scores["flat held"])
        rows.append({"": name, "exact on flat triples, other minus held": loss})
    axes[0].set_ylabel("written without fault")
    page.figure(figure)
    page.table(rows)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
