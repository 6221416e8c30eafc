"""Do tasks whose models put neighbouring digits close together have earlier transitions?

The centred band is read at one width for all tasks. Claim C6; the study's figure 4.
It uses the 360 runs of mixtures.py.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np
from scipy import stats

from experiments.lab import plots, size_plots, study
from experiments.lab.curves import fitted
from experiments.lab.tables import spread, table
from kc.measure import TASKS
from listops import console


def main() -> int:
    parser = study.parser(__doc__)
    parser.add_argument("--at-width", type=int, metavar="W", help="default: the widest")
    this = study.Study("band", parser.parse_args())
    widths = this.base["widths"]
    width = max(widths) if this.given.at_width is None else this.given.at_width
    if width not in widths:
        parser.error(f"--at-width {width} is not among the widths")
    curves = this.run({task: this.grid(ops=task) for task in TASKS})

    bands = {
        task: [
            run["history"][-1]["digits"]["band_centred"]
            for run in curve.done
            if run["settings"]["width"] == width
        ]
        for task, curve in curves.items()
    }
    fits = {task: fit for task, fit in fitted(curves).items() if bands[task]}
    means = {task: float(np.mean(bands[task])) for task in fits}
    figure, (ax,) = plots.panels(1, size=(7.5, 5))
    for task, fit in fits.items():
        ax.plot(
            bands[task], [fit.place] * len(bands[task]), "|-", c=plots.colour(task), linewidth=0.6
        )
    size_plots.draw_against(ax, means, fits)
    size_plots.key(figure, fits)
    ax.set_xlabel(f"centred band at width {width} (a tick for each seed)")

    rows = [[task, spread(bands[task]), str(c.transition), c.missing] for task, c in curves.items()]
    text = table(["task", "centred band", "transition", "missing"], rows)
    known = [(means[task], fit.midpoint) for task, fit in fits.items() if not fit.censored]
    if len(known) < 3:
        return this.finish(f"{text}\n\nToo few uncensored transitions for a correlation.", figure)
    rho = stats.spearmanr(known).statistic
    return this.finish(
        f"{text}\n\nSpearman's rho over {len(known)} uncensored tasks: {rho:.2f}", figure
    )


if __name__ == "__main__":
    console.run(main)
