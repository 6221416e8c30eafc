"""Does sum alone fail for lack of parameters, or for lack of steps?

Survival curves of the step at which it leaves a plateau, by width. A run that ends first is
censored: it counts until its last step. Beyond the study. 20 runs under repeats.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from itertools import cycle

from experiments.lab import history, plots, study
from experiments.lab.tables import table
from listops import console

# Sum rests first at guessing, and again near 40%.
LEVELS = {"leaves guessing (25%)": 0.25, "leaves the second plateau (60%)": 0.6}


def main() -> int:
    given = study.parser(__doc__).parse_args()
    this = study.Study("plateau", given, protocol="repeats", widths=[16, 24, 32, 64], seeds=5)
    curves = this.run(this.by_shape(ops="sum"))

    figure, axes = plots.panels(len(LEVELS), size=(5.5, 4), sharey=True)
    for ax, (title, level) in zip(axes, LEVELS.items(), strict=True):
        for (shape, curve), tint in zip(curves.items(), cycle(plots.SERIES)):
            if curve.done:
                steps, shares = history.survival(curve.done, "sum", level)
                ax.step(steps, shares, where="post", color=tint, alpha=0.8, label=shape)
                ax.plot(steps[-1:], shares[-1:], ">" if shares[-1] else "", color=tint)
        ax.set(
            title=title, xlabel="training step (arrow: runs that ended first)", ylim=(-0.02, 1.02)
        )
        ax.set_ylabel("share of seeds still below")
        plots.legend(ax)
    rows = [
        [
            shape,
            *(history.first_steps(c.done, "sum", level) for level in LEVELS.values()),
            c.missing,
        ]
        for shape, c in curves.items()
    ]
    return this.finish(table(["step, by seed, at which sum", *LEVELS, "missing"], rows), figure)


if __name__ == "__main__":
    console.run(main)
