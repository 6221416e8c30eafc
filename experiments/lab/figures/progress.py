"""The table and the figure of how runs learn over their training steps."""

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from experiments.lab.analysis import history
from experiments.lab.analysis.curves import Curve, Shape, present
from experiments.lab.figures import plots
from experiments.lab.figures.tables import spread, table


def name_of(shape: Shape) -> str:
    return f"width {shape[0]}, {shape[1]} layer{'s' * (shape[1] > 1)}"


def learning(curves: Mapping[str, Curve], columns: int = 4) -> Iterator[str | Figure]:
    """For each group of runs and each operation that it is scored on."""
    curves = present(curves)
    rows = [
        [name, task, spread(c.final(task).values()), history.first_steps(c.done, task), c.missing]
        for name, c in curves.items()
        for task in (c.done[0]["by_task"] if c.done else [c.task])
    ]
    first = f"first step at {history.LEARNED:.0%}, by seed"
    yield table(["model", "tested on", "accuracy at the end", first, "missing"], rows)
    yield plots.learning_curves({name: curve.done for name, curve in curves.items()}, columns)
