"""Does training on max and med first teach sum where sum alone fails, and what is then forgotten?

The study's figure 5. With --schedule fixed, the ramp to sum takes 1,000 steps from --switch on.
With --schedule stop-rule it takes 2,000 from when that rule fires, on half as much data.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments import lab
from experiments.lab import ALL3, plots, probes
from listops.errors import BadInput

RAMPED = "max,med", "sum"  # the tasks, in their order
SWITCH = 3_000  # step
WIDTHS = [24, 32, 48, 128]
FLAGS = {
    "--schedule": dict(choices=["fixed", "stop-rule"], help="default fixed"),
    "--switch": dict(type=lab.flags.positive, metavar="STEP", help=f"default {SWITCH}"),
}


def full(given: dict[str, Any]) -> list[dict[str, Any]]:
    waits = given.get("schedule") == "stop-rule"
    if waits and "switch" in given:
        raise BadInput("--switch goes with --schedule fixed")
    alone = dict(ops="sum", width=WIDTHS, layers=[2], stop_rule=False, evaluate_every=500)
    if waits:
        start, end = 0, 2_000
        alone.update(train_equations=22_500, validation_equations=2_500)
    else:
        start = given.get("switch", SWITCH)
        end = start + 1_000
    ramps = [f"{start}:{first} {end}:sum" for first in ("max", "med", "max,med")]
    return [dict(alone, curriculum=None), dict(alone, curriculum=ramps, switch_on_stop=waits)]


FULL = full({})
RAMP = dict(curriculum="0:max,med 1000:sum", switch_on_stop=True)
ALONE = dict(protocol="paper", ops="sum", width=24, layers=2, steps=lab.BUDGET, past_stop=True)
RECORDED = {
    "study": lab.recorded(protocol="paper", ops="sum", width=[24, 48], **RAMP)
    + lab.recorded(protocol="paper", ops="sum", width=[24, 48], layers=2)
    + lab.recorded(protocol="paper", ops=["sum", ALL3], width=128),
    "precision": lab.grid(**ALONE, seeds=range(5, 20))
    + lab.grid(**ALONE, **RAMP, evaluate_every=500, seeds=range(5, 10)),
    "prototype": lab.prototype("ramps")
    + lab.prototype("depths", ops="sum", width=[24, 48], layers=2),
    "gpu": lab.grid(**ALONE, seeds=range(3, 20)),
}
ORDERED = 0.65  # one in 20 shuffles of ten digits has a higher order
Groups = Mapping[Any, lab.Runs]  # by width and tasks


def ramp_start(run: lab.Run) -> int:
    planned_start, _ = run.settings.task_schedule.points[0]
    return int(run.record["switched"] or planned_start)


def before_ramp(run: lab.Run) -> dict[str, Any]:
    history = run.record["history"]
    earlier = [point for point in history if point["step"] <= ramp_start(run)]
    return dict(earlier[-1] if earlier else history[0])


def change_since_ramp(run: lab.Run) -> float:
    return run.accuracy - float(run.scores(before_ramp(run))["accuracy"])


def order(run: lab.Run) -> float:
    return probes.digit_measures(run.digit_embeddings)["order"]


def band_over_chance(run: lab.Run) -> float:
    """The centred band, minus its mean over all relabellings: the mean over all pairs."""
    cosines = probes.cosines(probes.centred(run.digit_embeddings))
    near, every = probes.near(len(cosines)), np.triu_indices_from(cosines, 1)
    return float(cosines[near].mean() - cosines[every].mean())


def draw(groups: Groups, widths: list[int]) -> Figure:
    """A column for each width, with accuracy on sums above that on max and med."""
    size, count = (3.6, 2.4), len(widths)
    figure, axes = plots.panels(2 * count, count, size, sharey=True, sharex="col")
    for top, bottom, width in zip(axes, axes[count:], widths, strict=False):
        ramped = groups[width, RAMPED]
        helped, alone = ramped or groups[width, (ALL3,)], groups[width, ("sum",)]
        plots.through_training(top, alone, plots.colour("sum") + "99", "sum alone")
        plots.through_training(top, helped.on("sum"), plots.colour(ALL3) + "99", "sum, with help")
        for task in "max", "med":
            plots.through_training(bottom, helped.on(task), plots.colour(task) + "99", task)
        starts = [ramp_start(run) for run in ramped]
        for ax in top, bottom:
            if starts:
                ax.plot(starts, [0.03] * len(starts), "k^", ms=4, label="a ramp to sum starts")
            if any(run.reading.budget and run.record["steps"] >= lab.BUDGET for run in alone):
                ax.axvline(lab.BUDGET, c="0.3", ls="--", lw=1, label="where runs are judged")
            ax.label_outer()
        top.set_title(f"width {width}, max and med {'first' if ramped else 'mixed in'}", size=10)
    plots.legend(figure, 6)
    return figure


def show(runs: lab.Runs, page: lab.Page) -> None:
    groups = runs.by("width", lambda run: run.settings.task_schedule.tasks)
    page.figure(draw(groups, sorted(runs.by("width"), reverse=True)), study=5)
    rows = []
    for (width, tasks), group in sorted(groups.items()):
        for products, alike in group.on("sum").by(lambda run: run.record["products"]).items():
            row = {"trained on": " then ".join(tasks), "width": width, "products": products}
            row |= {"learned sum when judged": alike.how_many(), "mean accuracy": alike.spread()}
            ever = alike.where(lab.Run.first_at)
            row["first step at 90%, of any that got there"] = ever.first_steps()
            ends = [run.record["steps"] for run in alike if not run.first_at()]
            rows.append(row | {"the others ended by step": max(ends, default=None)})
    page.table(rows)

    learned = lab.Runs()
    for width in 48, 24:
        ramped, alone = groups[width, RAMPED], groups[width, ("sum",)]
        learned += ramped.where(lambda run: run.accuracy >= lab.LEARNED)
        part = f"the mean accuracy at width {width}"
        found = lab.mean(ramped.by_seed())
        page.claim("C9", f"{part} after the ramp", found, above=lab.LEARNED, runs=ramped)
        page.claim("C9", f"{part} of sum alone", lab.mean(alone.by_seed()), below=0.5, runs=alone)
    for task in "max", "med":
        found = lab.mean(learned.on(task).by_seed(change_since_ramp))
        part = f"the change in accuracy on {task} since the ramp"
        page.claim("C10", part, found, below=0, runs=learned)
    found = lab.mean(learned.by_seed(band_over_chance))
    page.claim(
        "C10", "the centred band minus that of shuffled digits", found, above=0, runs=learned
    )
    found = lab.mean(learned.by_seed(order))
    page.claim("C10", "the digits' order", found, above=ORDERED, runs=learned)
    if learned:
        before = learned.how_many(lambda run: before_ramp(run)["digits"]["order"] > ORDERED)
        page.text(
            f"Among the models that learned sum after the ramp, the digits' order was above "
            f"{ORDERED} in {before} before it, and in "
            f"{learned.how_many(lambda run: order(run) > ORDERED)} at the end."
        )


if __name__ == "__main__":
    lab.main(__doc__, full, RECORDED, show, FLAGS)
