"""Experiments whose answer lies in the course of training."""

from collections.abc import Mapping
from itertools import cycle
from textwrap import fill

from matplotlib.figure import Figure

from experiments.lab import history, plots
from experiments.lab.curves import Curve
from experiments.lab.tables import spread, table
from experiments.lab.views import View
from listops import Task

FIRST_STEPS = f"first step at {history.LEARNED:.0%}, by seed"
DIGIT_MEASURES = ("band_centred", "order", "parity")
# Sum rests first at guessing, and again near 40%.
PLATEAUS = {"leaves guessing (25%)": 0.25, "leaves the second plateau (60%)": 0.6}
TRIPLES = ("flat other", "flat held", "nested other", "nested held")


def _learning(curves: Mapping[str, Curve], columns: int) -> Figure:
    return plots.learning_curves({name: curve.done for name, curve in curves.items()}, columns)


def dynamics(curves: Mapping[str, Curve], columns: int) -> View:
    rows = [
        [name, operation, history.first_steps(curve.done, operation), curve.missing]
        for name, curve in curves.items()
        for operation in Task(curve.task).operations
    ]
    return table(["model", "operation", FIRST_STEPS, "missing"], rows), _learning(curves, columns)


def transfer(curves: Mapping[str, Curve], columns: int) -> View:
    rows = []
    for name, curve in curves.items():
        runs, settings = curve.done, curve.planned[0]
        scores = [
            spread(run["by_task"][task]["accuracy"] for run in runs if task in run["by_task"])
            for task in ("sum", "max", "med")
        ]
        order = spread(history.series(run, "digits", "order")[1][-1] for run in runs)
        began: str | int = settings.plan.points[0][0] if settings.curriculum else ""
        if settings.switch_on_stop:
            began = " ".join(str(run["switched"] or "never") for run in runs)
        rows.append([name, *scores, order, began, curve.missing])
    header = ["accuracy at the end on", "sum", "max", "med", "order", "ramp began", "missing"]
    return table(header, rows), _learning(curves, columns)


def digits_over_time(curves: Mapping[str, Curve], columns: int) -> Figure:
    figure, axes = plots.panels(len(curves), columns, sharey=True)
    for ax, (name, curve) in zip(axes, curves.items(), strict=True):
        for measure, tint in zip(DIGIT_MEASURES, plots.SERIES, strict=False):
            plots.over_time(ax, curve.done, ["digits", measure], tint, measure)
        ax.set(title=fill(name, 36), ylabel="measure of the digits' embeddings")
        plots.legend(ax)
    return figure


def short_equations(by_share: Mapping[float, list[Curve]]) -> View:
    figure, axes = plots.panels(2 * len(by_share), len(by_share), sharey=True)
    rows = []
    for at, (share, curves) in enumerate(by_share.items()):
        by_step, by_sums = axes[at], axes[len(by_share) + at]
        for curve in curves:
            task, runs, tint = curve.task, curve.done, plots.colour(curve.task)
            plots.over_time(by_step, runs, ["by_task", "sum", "accuracy"], tint, task)
            for run in runs:
                steps, accuracy = history.series(run, "by_task", "sum", "accuracy")
                each = run["settings"]["batch"] * run["training_data"][task]["per_equation"]["sum"]
                by_sums.plot([each * step for step in steps], accuracy, color=tint, linewidth=1.3)
            scores = [spread(history.final(runs, "sum", m)) for m in ("accuracy", "exact")]
            name = f"{task}, {share:.0%} flat"
            rows.append([name, *scores, history.first_steps(runs, "sum"), curve.missing])
        for ax in by_step, by_sums:
            ax.axhline(history.baseline(curves[0].done, "sum"), color="0.4", linestyle=":")
            ax.set(ylim=(0, 1.02), ylabel="accuracy on sums (dotted: guessing)")
        by_step.set_title(f"{share:.0%} flat")
        by_sums.set_xlabel("sums seen in training")
        plots.legend(by_step)
    header = ["on the sum test set", "accuracy", "exact", FIRST_STEPS, "missing"]
    return table(header, rows), figure


def transplant(arms: Mapping[str, Curve], parents: Mapping[str, Curve]) -> View:
    named = dict(arms) | {f"(the parent, {task})": curve for task, curve in parents.items()}
    rows = [
        [n, spread(history.final(c.done, c.task)), history.first_steps(c.done, c.task), c.missing]
        for n, c in named.items()
    ]
    figure = _learning({f"sum, from {arm}": curve for arm, curve in arms.items()}, 4)
    return table(["sum, starting from", "accuracy", FIRST_STEPS, "missing"], rows), figure


def memorised(curves: list[Curve]) -> View:
    tested = [(curve, operation) for curve in curves for operation in Task(curve.task).operations]
    figure, axes = plots.panels(len(tested), columns=4, size=(4.4, 3.3), sharey=True)
    rows = []
    for ax, (curve, operation) in zip(axes, tested, strict=True):
        found = [run["held_triples"][operation] for run in curve.done]
        exact = {kind: [each[kind]["exact"] for each in found if kind in each] for kind in TRIPLES}
        for pair in TRIPLES[:2], TRIPLES[2:]:
            plots.over_seeds(ax, {kind: exact[kind] for kind in pair}, plots.colour(operation))
        ax.axhline(history.baseline(curve.done, operation), color="0.4", linestyle=":")
        title = f"{operation}, trained on {curve.task}"
        ax.set(title=title, ylim=(0, 1.03), xlabel="triples", ylabel="exact (dotted: guessing)")
        rows.append([title, *map(spread, exact.values()), curve.missing])
    return table(["exact", *TRIPLES, "missing"], rows), figure


def plateau(curves: Mapping[str, Curve]) -> View:
    figure, axes = plots.panels(len(PLATEAUS), size=(5.5, 4), sharey=True)
    for ax, (title, level) in zip(axes, PLATEAUS.items(), strict=True):
        for (shape, curve), tint in zip(curves.items(), cycle(plots.SERIES)):
            if curve.done:
                steps, shares = history.survival(curve.done, "sum", level)
                ax.step(steps, shares, where="post", color=tint, alpha=0.8, label=shape)
                ax.plot(steps[-1:], shares[-1:], ">" if shares[-1] else "", color=tint)
        ax.set(title=title, xlabel="training step (arrow: runs that ended first)")
        ax.set(ylim=(-0.02, 1.02), ylabel="share of seeds still below")
        plots.legend(ax)
    rows = [
        [shape, *(history.first_steps(c.done, "sum", x) for x in PLATEAUS.values()), c.missing]
        for shape, c in curves.items()
    ]
    return table(["step, by seed, at which sum", *PLATEAUS, "missing"], rows), figure
