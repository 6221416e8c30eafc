"""Does sum gain from the other operations, or only from the short equations that come with them?

Crosses the task with the share of flat equations. Sum and all3 get the same number of operations
in each equation, one optimiser and one budget, and are scored on sums. Beyond the study.
24 runs at width 32 under repeats.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import history, plots, study
from experiments.lab.tables import spread, table
from listops import console

TASKS, SHARES = ("sum", "max,med,sum"), (0.0, 0.05, 0.2, 0.5)


def main() -> int:
    given = study.parser(__doc__, varied=["flat_share", "repeats", "held_triples"]).parse_args()
    this = study.Study("short_equations", given, protocol="repeats", widths=[32], layers=[2])
    shape = this.one_shape()
    curves = this.run(
        {
            f"{task}, {share:.0%} flat": this.grid(ops=task, flat_share=share, **shape)
            for share in SHARES
            for task in TASKS
        }
    )

    figure, axes = plots.panels(2 * len(SHARES), len(SHARES), sharey=True)
    rows = []
    for share, by_step, by_sums in zip(SHARES, axes, axes[len(SHARES) :], strict=False):
        for task in TASKS:
            curve, tint = curves[name := f"{task}, {share:.0%} flat"], plots.colour(task)
            plots.over_time(by_step, curve.done, ["by_task", "sum", "accuracy"], tint, task)
            for run in curve.done:
                steps, accuracy = history.series(run, "by_task", "sum", "accuracy")
                each = run["settings"]["batch"] * run["training_data"][task]["per_equation"]["sum"]
                by_sums.plot([each * step for step in steps], accuracy, color=tint, linewidth=1.3)
            scores = [spread(history.final(curve.done, "sum", m)) for m in ("accuracy", "exact")]
            rows.append([name, *scores, history.first_steps(curve.done, "sum"), curve.missing])
        for ax in by_step, by_sums:
            ax.axhline(history.baseline(curve.done, "sum"), color="0.4", linestyle=":")
            ax.set(ylim=(0, 1.02), ylabel="accuracy on sums (dotted: guessing)")
        by_step.set_title(f"{share:.0%} flat")
        by_sums.set_xlabel("sums seen in training")
        plots.legend(by_step)
    header = ["on the sum test set", "accuracy", "exact", "first step at 90%, by seed", "missing"]
    return this.finish(table(header, rows), figure)


if __name__ == "__main__":
    console.run(main)
