"""How much training data and how much context does all3 need, at width 128 with 2 layers?

With rows, equations longer than the context are left out of training, but not out of the test.
42 runs under laptop, the long contexts slow.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from typing import Any

from experiments.lab import plots, study
from experiments.lab.tables import spread, table
from listops import console

# Each panel: the setting that varies, its values, and the settings that stay.
PANELS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "3 operands, depth 2": ("train_equations", [500, 1_500, 5_000, 15_000, 45_000], {}),
    "3 operands, depth 2, context": ("context", [24, 32, 48, 64, 128], {}),
    "5 operands, depth 4, context": (
        "context",
        [32, 64, 128, 256, 512],
        {"operands": 5, "depth": 4},
    ),
}


def main() -> int:
    given = study.parser(__doc__, varied=["context", "depth", "operands"]).parse_args()
    this = study.Study(
        "data_size", given, widths=[128], layers=[2], evaluate_every=study.AT_THE_END
    )
    shape = this.one_shape()
    cells = {
        title: values[:2] if given.quick else values for title, (_, values, _) in PANELS.items()
    }
    curves = this.run(
        {
            f"{title} {value}": this.grid(ops="all3", **shape, **fixed, **{setting: value})
            for title, (setting, _, fixed) in PANELS.items()
            for value in cells[title]
        }
    )
    figure, axes = plots.panels(len(PANELS), sharey=True)
    rows = []
    for ax, (title, (setting, _, _)) in zip(axes, PANELS.items(), strict=True):
        column = {value: curves[f"{title} {value}"] for value in cells[title]}
        accuracies = {value: curve.accuracy[0] for value, curve in column.items()}
        plots.over_seeds(ax, accuracies, plots.colour("max,med,sum"))
        ax.plot(list(column), [curve.baseline for curve in column.values()], ":", color="0.4")
        ax.set(
            xscale="log", xlabel=setting.replace("_", " "), title=title.removesuffix(", context")
        )
        ax.set(ylim=(0, 1.03), ylabel="test accuracy (dotted: guessing)")
        plots.tick_at(ax, list(column))
        rows += [
            [ax.get_title(), setting, v, spread(accuracies[v]), column[v].missing] for v in column
        ]
    return this.finish(table(["", "setting", "value", "accuracy", "missing"], rows), figure)


if __name__ == "__main__":
    console.run(main)
