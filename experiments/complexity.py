"""Is a task's Kolmogorov complexity (KC) a power of its transition n?

The study's figure 1. It has KC = 13.5·n^0.34 for max, med and sum, and 18·n^0.34 for all 15 tasks.
"""

import math

import numpy as np

from experiments import lab
from experiments.lab import ALL3, TASKS, plots

THREE = ["max", "med", "sum"]
COMPRESSORS = ["gzip", "deflate", "bz2", "lzma"]
FULL = dict(ops=TASKS)
RECORDED = lab.replication(TASKS)


def show(runs: lab.Runs, page: lab.Page) -> None:
    tasks, fits = runs.by("ops"), runs.transitions(TASKS)
    figure, (left, right) = plots.panels(2, size=(4.6, 3.7))
    alone = {f"{task} alone": tasks[task] for task in THREE}
    plots.accuracy(left, alone | {"sum, taught with max and med": tasks[ALL3].on("sum")})
    plots.legend(left, above=True, columns=2)
    plots.power_law(right, runs.complexities(THREE, "symbolic"), fits, 13.5)
    right.set_ylabel("symbolic KC (bytes)")
    page.figure(figure, study=1)

    rows = []
    for names, style in (THREE, "symbolic"), (TASKS, "symbolic"), (TASKS, "revised"):
        laws = [lab.PowerLaw(runs.complexities(names, style, how), fits) for how in COMPRESSORS]
        exponents = [law.exponent.value for law in laws if law.exponent]
        span = f"{min(exponents):.2f} to {max(exponents):.2f}" if exponents else ""
        rows.append({"": style, "KC =": laws[0], "the exponent, by any compressor": span})
    page.table(rows)

    for claim, names, style in ("C3", THREE, "symbolic"), ("C7", TASKS, "revised"):
        exponent = lab.PowerLaw(runs.complexities(names, style), fits).exponent
        if not all(fits[task] for task in names):
            exponent = lab.Estimate()
        elif any(fits[task].censored for task in names):
            # A task with only a bound could lie anywhere off the law, so it leaves the claim open.
            exponent = exponent.opened(below=True, above=True)
        used = runs.where(ops=names)
        page.claim(
            claim, "the exponent", exponent, above=0.17, below=0.68, includes=0.34, runs=used
        )

    def r_squared(style: str) -> dict[int, float]:
        x = {task: math.log(length) for task, length in runs.complexities(TASKS, style).items()}
        return lab.across_tasks(x, fits, len(TASKS), lambda x, y: np.corrcoef(x, y)[0, 1] ** 2)

    for style in "symbolic", "numeric":
        gain = lab.difference(r_squared("revised"), r_squared(style))
        page.claim("C7", f"R² under revised KC minus that under {style}", gain, above=0)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
