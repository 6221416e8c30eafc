"""In what order, and at which step, is each operation learned, alone and in all3?

Claim C8; the study's figure 5. 36 runs at width 128 under laptop, each scored every 100 steps.
Add --keep-every 100 to keep the models too.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import plots, study
from experiments.lab.views import courses
from listops import console

TASKS = ("max", "med", "sum", "max,med,sum")


def main() -> int:
    given = study.parser(__doc__).parse_args()
    this = study.Study("dynamics", given, widths=[128], layers=[1, 2, 3], evaluate_every=100)
    grids = {task: this.by_shape(ops=task) for task in TASKS}
    shapes = list(grids["max"])
    curves = this.run(
        {f"{task}, {shape}": grids[task][shape] for shape in shapes for task in TASKS}
    )

    loss, axes = plots.panels(len(shapes), columns=3, sharey=True)
    for ax, shape in zip(axes, shapes, strict=True):
        for task in TASKS:
            runs = curves[f"{task}, {shape}"].done
            plots.over_time(ax, runs, ["validation_loss"], plots.colour(task), task)
        ax.set(title=shape, ylabel="validation loss")
        plots.legend(ax)
    return this.finish(*courses.dynamics(curves, len(TASKS)), loss=loss)


if __name__ == "__main__":
    console.run(main)
