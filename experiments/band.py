"""Do tasks whose models put neighbouring digits close together have earlier transitions?

The study's figure 4. The band is the mean cosine between the embeddings of digits one and two
apart. It is high whenever all digits share a direction, so the claim takes the centred band.
"""

from statistics import fmean

import scipy

from experiments import lab
from experiments.lab import TASKS, plots
from listops.errors import BadInput

FULL = dict(ops=TASKS)
RECORDED = lab.replication(TASKS)
FLAGS = {"--at-width": dict(type=int, metavar="W", help="default: the narrowest that has learned")}


def bands(runs: lab.Runs, measure: str, at_width: int | None) -> dict[str, dict[int, float]]:
    """Each task's band by seed, at the narrowest width whose seeds have learned on average."""

    def band(run: lab.Run) -> float:
        point = run.scored_point if "digits" in run.scored_point else run.record["history"][-1]
        return float(point["digits"][measure])

    found = {}
    for task, of_task in runs.by("ops").items():
        widths = of_task.by("width")
        learned = [w for w in widths if fmean(widths[w].by_seed().values()) >= lab.LEARNED]
        found[task] = widths[at_width or min(learned, default=None)].by_seed(band)
    return {task: by_seed for task, by_seed in found.items() if by_seed}


def show(runs: lab.Runs, page: lab.Page) -> None:
    width = page.flags.get("at_width")
    if width and width not in runs.by("width"):
        raise BadInput(f"--at-width {width} is not among the widths")
    fits = runs.transitions(runs.by("ops"))
    figure, (left, right) = plots.panels(2, size=(4.8, 3.8))
    means = {task: fmean(by_seed.values()) for task, by_seed in bands(runs, "band", width).items()}
    plots.against(left, means, fits)
    plots.power_law(right, runs.complexities(fits, "revised"), fits, 18)
    left.set_ylabel("band: the cosine of neighbouring digits")
    right.set_ylabel("revised KC (bytes)")
    page.figure(figure, study=4)

    centred = bands(runs, "band_centred", width)
    page.table({"": task, "centred band": lab.mean(centred.get(task, {}))} for task in fits)
    rho = lab.across_tasks(centred, fits, 5, lambda x, y: scipy.stats.spearmanr(x, y).statistic)
    page.claim("C6", "Spearman's ρ of band and transition", lab.mean(rho), below=0)
    gaps = {}
    for seed, of_sum in centred.get("sum", {}).items():
        if all(seed in centred.get(task, ()) for task in TASKS):
            gaps[seed] = of_sum - min(centred[task][seed] for task in TASKS if task != "sum")
    page.claim("C6", "sum's band minus the least other", lab.mean(gaps), below=0)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show, FLAGS)
