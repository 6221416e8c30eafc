"""Does training on max and med first teach sum where sum alone fails, and what is then forgotten?

The study's figure 5. With --schedule fixed, the ramp to sum takes 1,000 steps from --switch on.
With --schedule stop-rule it takes 2,000 from when that rule fires, on half as much data.
"""

from typing import Any

import numpy as np

from experiments import lab
from experiments.lab import ALL3, plots, probes
from listops.errors import BadInput

LINES = {"max": "max", "med": "med", "sum": "sum, with their help"}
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
RECORDED = lab.recorded(protocol="paper", ops="sum", width=[24, 48], **RAMP)
RECORDED += lab.recorded(protocol="paper", ops="sum", width=[24, 48], layers=2)
RECORDED += lab.recorded(protocol="paper", ops=["sum", ALL3], width=128)


def change_since_ramp(run: lab.Run) -> float:
    """The run's accuracy, minus that at its last point before the ramp."""
    planned_start, _ = run.settings.task_schedule.points[0]
    start, history = run.record["switched"] or planned_start, run.record["history"]
    earlier = [point for point in history if point["step"] <= start]
    before = earlier[-1] if earlier else history[0]
    return run.accuracy - float(run.scores(before)["accuracy"])


def band_over_chance(run: lab.Run) -> float:
    """The centred band, minus its mean over all relabellings: the mean over all pairs."""
    cosines = probes.cosines(probes.centred(run.digit_embeddings))
    near, every = probes.near(len(cosines)), np.triu_indices_from(cosines, 1)
    return float(cosines[near].mean() - cosines[every].mean())


def show(runs: lab.Runs, page: lab.Page) -> None:
    groups = runs.by("width", lambda run: run.settings.task_schedule.tasks)
    widths = sorted(runs.by("width"), reverse=True)
    figure, axes = plots.panels(len(widths), size=(3.4, 3.3), sharey=True)
    for ax, width in zip(axes, widths, strict=True):
        helped = groups[width, ("max,med", "sum")] or groups[width, (ALL3,)]
        for task in LINES:
            tint = plots.colour(ALL3) if task == "sum" else plots.colour(task) + "66"  # faint
            plots.through_training(ax, helped.on(task), tint, LINES[task])
        plots.through_training(ax, groups[width, ("sum",)], plots.colour("sum"), "sum alone")
        others = "mixed in" if helped.where(ops=ALL3) else "first"
        ax.set_title(f"width {width}, max and med {others}", fontsize="medium")
        ax.label_outer()
    plots.legend(figure, 4)
    page.figure(figure, study=5)
    page.table(
        {
            "trained on": " then ".join(tasks),
            "width": width,
            "sums": group.on("sum").spread(),
            "first step at 90%, by seed": group.on("sum").first_steps(),
        }
        for (width, tasks), group in sorted(groups.items())
    )

    learned = lab.Runs()
    for width in 48, 24:
        ramped, alone = groups[width, ("max,med", "sum")], groups[width, ("sum",)]
        learned += ramped.where(lambda run: run.accuracy >= lab.LEARNED)
        found = lab.mean(ramped.by_seed())
        page.claim("C9", f"width {width}, after the ramp", found, above=lab.LEARNED, runs=ramped)
        page.claim("C9", f"width {width}, alone", lab.mean(alone.by_seed()), below=0.5, runs=alone)
    for task in "max", "med":
        found = lab.mean(learned.on(task).by_seed(change_since_ramp))
        page.claim("C10", f"the change on {task} since the ramp", found, below=0, runs=learned)
    found = lab.mean(learned.by_seed(band_over_chance))
    page.claim("C10", "the centred band over chance", found, above=0, runs=learned)


if __name__ == "__main__":
    lab.main(__doc__, full, RECORDED, show, FLAGS)
