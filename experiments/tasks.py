"""How much does a task's transition depend on the way that its models are trained and scored?

The study prints no transition, so we solve its two laws for n at the KC of its own programs.
"""

from statistics import fmean

from experiments import lab
from experiments.lab import ALL3, plots

# The study's listings 1 and 2, cut to what the task needs, in gzip bytes to the nearest ten.
STUDY_KC = {"max": 300, "med": 340, ALL3: 570, "sum": 680}
TASKS = list(STUDY_KC)
FULL = dict(ops=TASKS, protocol=["laptop", "repeats"])
# At width 128, laptop's rate is too high for any task to be learned.
RECORDED = lab.replication(TASKS) + lab.recorded(**FULL, width=range(4, 65))


def implied(task: str) -> list[float]:
    """The n at which KC = 18·n^0.34 and, for one operation, 13.5·n^0.34."""
    return [(STUDY_KC[task] / a) ** (1 / 0.34) for a in ([18] if task == ALL3 else [18, 13.5])]


def show(runs: lab.Runs, page: lab.Page) -> None:
    printed = runs.where(protocol="paper").as_printed()
    ways = {**runs.by("protocol"), "paper, as the study would score": printed}
    rows = [(task, task, task) for task in TASKS] + [("all3, on its sums", ALL3, "sum")]
    fits = {
        name: {way: own.by("ops")[task].on(on).transition() for way, own in ways.items() if own}
        for name, task, on in rows
    }
    theirs = {t: " to ".join(f"{round(n, -2):,.0f}" for n in implied(t)) for t in TASKS}
    page.table({"": name} | fits[name] | {"the study implies": theirs.get(name)} for name in fits)

    figure, (ax,) = plots.panels(size=(7, 3.6))
    for at, (way, tint) in enumerate(zip(fits["max"], plots.SERIES, strict=False)):
        places = {name: -row - 0.15 * at for row, name in enumerate(fits)}
        plots.against(ax, places, {name: own[way] for name, own in fits.items()}, tint, "o", False)
        ax.plot([], [], "o", c=tint, label=way)
    for row, task in enumerate(TASKS):
        heights = [0.2 - row] * len(implied(task))
        ax.plot(implied(task), heights, "s-", c="0.7", lw=4, ms=4, label="the study implies")
    ax.set_yticks([-0.15 - row for row in range(len(fits))], fits)
    plots.legend(ax, above=True)
    page.figure(figure)

    if kept := runs.where(lambda run: run.of_model.get("step") == run.point.get("step", -1)):
        gaps = [run.scores(run.of_model)["accuracy"] - run.accuracy for run in kept]
        page.text(
            f"At the best weights of {len(kept)} runs, the test set differs from the score by "
            f"{fmean(gaps):+.3f} on average, and by {max(gaps, key=abs):+.3f} at most."
        )


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
