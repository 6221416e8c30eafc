"""Is a task's Kolmogorov complexity (KC) a power of its transition n?

The study's figure 1. It has KC = 13.5·n^0.34 for max, med and sum, and 18·n^0.34 for all 15 tasks.
"""

import math
from collections.abc import Iterable

import numpy as np

import kc
from experiments import lab
from experiments.lab import ALL3, TASKS, plots

THREE, COMPRESSORS = ["max", "med", "sum"], ["gzip", "deflate", "bz2", "lzma"]
FULL = dict(ops=TASKS)
RECORDED = lab.replication(TASKS) + lab.recorded(ops=TASKS, width=range(4, 65))


def sizes(runs: lab.Runs, tasks: Iterable[str], style: str, how: str = "gzip") -> dict[str, int]:
    return {task: kc.complexity(runs[0].settings.task(task), style, how) for task in tasks}


def fits_of(runs: lab.Runs) -> dict[str, lab.Transition]:
    tasks = runs.by("ops")
    return {task: tasks[task].transition() for task in TASKS}


def judge(page: lab.Page, claim: str, runs: lab.Runs, tasks: list[str], style: str) -> None:
    """A task with only a bound could lie anywhere off the law, so it leaves the claim open."""
    fits = fits_of(runs)
    found = lab.PowerLaw(sizes(runs, tasks, style), fits).exponent
    censored = any(fits[task].censored for task in tasks)
    found = found.opened(censored, censored) if all(fits[t] for t in tasks) else lab.Estimate()
    page.claim(claim, "the exponent", found, above=0.17, below=0.68, includes=0.34, runs=runs)


def show(runs: lab.Runs, page: lab.Page) -> None:
    three, every = runs.one_protocol(THREE), runs.one_protocol(TASKS)
    figure, (left, right) = plots.panels(2, size=(4.6, 3.7))
    tasks = three.by("ops")
    alone = {f"{task} alone": tasks[task] for task in THREE}
    plots.accuracy(left, alone | {"sum, taught with max and med": tasks[ALL3].on("sum")})
    plots.legend(left, above=True, columns=2)
    plots.power_law(right, sizes(three, THREE, "symbolic"), fits_of(three), 13.5)
    right.set_ylabel("symbolic KC (bytes)")
    page.figure(figure, study=1, runs=three)

    rows, fits = [], fits_of(every)
    laws = [(three, THREE, "symbolic"), (every, TASKS, "symbolic"), (every, TASKS, "revised")]
    for own, names, style in laws:
        found = fits_of(own)
        by_way = [lab.PowerLaw(sizes(own, names, style, x), found) for x in COMPRESSORS]
        b = sorted(law.exponent.value for law in by_way if law.exponent)
        row = {"": f"{style} KC, under {own[0].settings.protocol}", "KC =": by_way[0]}
        rows.append(row | {"b by any compressor": f"{b[0]:.2f} to {b[-1]:.2f}" if b else ""})
    page.table(rows)

    def r_squared(style: str) -> dict[int, float]:
        x = {task: math.log(length) for task, length in sizes(every, TASKS, style).items()}
        return lab.across_tasks(x, fits, len(TASKS), lambda x, y: np.corrcoef(x, y)[0, 1] ** 2)

    judge(page, "C3", three, THREE, "symbolic")
    judge(page, "C7", every, TASKS, "revised")
    for style in "symbolic", "numeric":
        gain = lab.difference(r_squared("revised"), r_squared(style))
        page.claim("C7", f"R² under revised KC minus that under {style}", gain, above=0, runs=every)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
