"""Does a model compute an operation of three digits, or only remember it?

A share of the 220 triples of digits is kept, in every order, out of every step of every training
equation. A model that only remembers fails on just those. Beyond the study.
12 runs at width 32 under repeats, where sum alone can be learned.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import history, plots, study
from experiments.lab.tables import spread, table
from listops import Task, console

TASKS = ("max", "med", "sum", "max,med,sum")
KINDS = ("flat other", "flat held", "nested other", "nested held")


def main() -> int:
    given = study.parser(__doc__, varied=["flat_share"]).parse_args()
    this = study.Study(
        "memorised", given, protocol="repeats", widths=[32], layers=[2], held_triples=0.2
    )
    if not this.base["held_triples"] >= 0.005:
        raise ValueError("--held-triples must be at least 0.005, which is one triple")
    curves = this.run({task: this.grid(ops=task, **this.one_shape()) for task in TASKS})

    tested = [
        (curve, operation) for task, curve in curves.items() for operation in Task(task).operations
    ]
    figure, axes = plots.panels(len(tested), columns=3, size=(4.4, 3.3), sharey=True)
    rows = []
    for ax, (curve, operation) in zip(axes, tested, strict=True):
        found = [run["held_triples"][operation] for run in curve.done]
        exact = {kind: [each[kind]["exact"] for each in found if kind in each] for kind in KINDS}
        for pair in KINDS[:2], KINDS[2:]:
            plots.over_seeds(ax, {kind: exact[kind] for kind in pair}, plots.colour(operation))
        ax.axhline(history.baseline(curve.done, operation), color="0.4", linestyle=":")
        title = f"{operation}, trained on {curve.task}"
        ax.set(title=title, ylim=(0, 1.03), xlabel="triples", ylabel="exact (dotted: guessing)")
        rows.append([title, *map(spread, exact.values()), curve.missing])
    return this.finish(table(["exact", *KINDS, "missing"], rows), figure)


if __name__ == "__main__":
    console.run(main)
