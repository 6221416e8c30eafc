"""Do models of sum alone and of all3 add in the same way, and do max and med use a number line?

Ablates each model that has learned, as docs/methods.md describes. Intervals are over models, of
which those of one seed share their data.
"""

from collections.abc import Callable
from typing import Any

from experiments import lab
from experiments.lab import ALL3, plots
from experiments.lab.probes import measures

TASKS = ["sum", ALL3, "max", "med"]
FULL = dict(protocol="repeats", ops=TASKS, width=[48], layers=[2])
RECORDED = lab.recorded(protocol="paper", ops=TASKS)
Model = dict[str, Any]  # an entry of mechanism.json


def scores(task: str, model: Model) -> dict[str, float]:
    if "sum" in task:
        own = {"only its\nfrequencies": model["kept"], "their control": model["control"]}
        return {"whole model": model["accuracy"], **own, "all but those": model["dropped"]}
    own = {"a smooth\ncurve": model["curve"]["kept"], "its control": model["curve"]["control"]}
    return {"whole model": model["accuracy"], **own, "a straight\nline": model["line"]["kept"]}


def show(runs: lab.Runs, page: lab.Page) -> None:
    models: dict[str, dict[str, Model]] = {task: {} for task in TASKS}
    for run in runs.where(lambda run: run.learned):
        # Measuring takes seconds for each model, so the report leaves it to measure.py.
        if found := measures.read(run, measures.MECHANISM, measure=bool(page.flags)):
            models[run.settings.ops][run.name] = found

    figure, axes = plots.panels(2, sharey=True)
    for task, own in models.items():
        for each in (scores(task, model) for model in own.values()):
            style: Any = dict(c=plots.colour(task), lw=0.8, ms=4, label=task)
            axes["sum" not in task].plot(list(each), list(each.values()), "o-", **style)
    axes[0].set(ylim=(0, 1.03), ylabel="results right (a line for each model)")
    plots.legend(figure, 4)
    page.figure(figure)

    def of(task: str, measure: Callable[[Model], float]) -> dict[str, float]:
        return {name: measure(model) for name, model in models[task].items()}

    waves: dict[str, Callable[[Model], float]] = {
        "frequencies needed": lambda x: len(x["frequencies"]),
        "those minus their control": lambda x: x["kept"] - x["control"],
        "logits that waves explain": lambda x: x["explained"],
    }
    lines: dict[str, Callable[[Model], float]] = {
        "a smooth curve minus its control": lambda x: x["curve"]["kept"] - x["curve"]["control"],
        "loss with a straight line": lambda x: x["accuracy"] - x["line"]["kept"],
    }
    for tasks, own_measures in (TASKS[:2], waves), (TASKS[2:], lines):
        page.table(
            {"": name}
            | {f"{task}, {len(models[task])} models": lab.mean(of(task, measure)) for task in tasks}
            | {"difference": lab.difference(*(of(task, measure) for task in tasks))}
            for name, measure in own_measures.items()
        )


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
