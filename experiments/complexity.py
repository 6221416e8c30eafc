"""Is a task's Kolmogorov complexity a power of its transition n?

Claims C3 and C7; the study's figures 1, 2 and 4, which give 13.5·n^0.34 and 18·n^0.34.
It uses the 360 runs of mixtures.py.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np

import kc
from experiments.lab import data, plots, size_plots, study
from experiments.lab.curves import fitted, transition_table
from experiments.lab.power_law import fit_power_law
from experiments.lab.tables import table
from kc.measure import TASKS
from listops import console

THREE = ("max", "med", "sum")


def main() -> int:
    this = study.Study("complexity", study.parser(__doc__).parse_args())
    curves = this.run({task: this.grid(ops=task) for task in TASKS})
    fits = fitted(curves)

    measures: dict[str, dict[str, float]] = {
        "symbolic KC of max, med and sum": {task: kc.complexity(task) for task in THREE}
    }
    for style in "symbolic", "numeric", "revised":
        measures[f"{style} KC"] = {task: kc.complexity(task, style) for task in TASKS}
    measures["mean combined complexity"] = {
        task: kc.mean_combined_complexity(data.held_out_for(curve.planned[0], task, "test"))
        for task, curve in curves.items()
    }

    figure, axes = plots.panels(len(measures), columns=3, size=(4.8, 3.8))
    rows = []
    for ax, (name, values) in zip(axes, measures.items(), strict=True):
        used = {task: fits[task] for task in values if task in fits}
        size_plots.draw_against(ax, values, fits)
        try:
            law = fit_power_law([values[task] for task in used], list(used.values()))
        except ValueError as reason:
            found = str(reason)
        else:
            found = str(law)
            if law.a and law.b:
                x = np.array([min(values.values()), max(values.values())])
                ax.plot(x, (x / law.a) ** (1 / law.b), color="0.4", linewidth=1)
        ax.set(xscale="log", xlabel=name)
        size_plots.plain_ticks(ax.xaxis)
        ax.set_title(found, fontsize="small")
        rows.append([name, found, f"{len(used)} of {len(values)}"])
    size_plots.key(figure, fits)
    laws = table(["measure", "power law", "tasks"], rows)
    return this.finish(f"{transition_table(curves)}\n\n{laws}", figure)


if __name__ == "__main__":
    console.run(main)
