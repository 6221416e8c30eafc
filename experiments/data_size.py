"""How much training data and how much context does all3 need?

Equations longer than the context are left out of training, but not out of the test.
"""

from typing import Any

from experiments import lab
from experiments.lab import ALL3, plots

SIZES, CONTEXTS = [500, 1_500, 5_000, 15_000, 45_000], [24, 32, 48, 64, 128, 256]
SHARED = dict(ops=ALL3, width=128, layers=2, evaluate_every=2_000)  # scoring is slow


def full(given: dict[str, Any]) -> list[dict[str, Any]]:
    first = slice(2 if given.get("quick") else None)
    parts = [dict(SHARED, context=CONTEXTS[first])]
    parts.append(dict(SHARED, context=[32, 64, 128, 256, 512][first], operands=5, depth=4))
    if "train_equations" not in given:
        parts.append(dict(SHARED, train_equations=SIZES[first]))
    return parts


FULL = full({})
RECORDED = lab.recorded(ops=ALL3, width=32, train_equations=SIZES, seed=range(3))
RECORDED += lab.recorded(ops=ALL3, width=32, context=[32, 128, 256])


def show(runs: lab.Runs, page: lab.Page) -> None:
    panels = {}
    for (operands, depth), own in runs.by("operands", "depth").items():
        for setting, other in ("train_equations", "context"), ("context", "train_equations"):
            groups = max((alike.by(setting) for alike in own.by(other).values()), key=len)
            if len(groups) > 1:
                panels[f"{operands} operands, depth {depth}", setting] = sorted(groups.items())
    figure, axes = plots.panels(len(panels), sharey=True)
    for ax, ((title, setting), points) in zip(axes, panels.items(), strict=False):
        plots.dots(ax, {x: own.by_seed().values() for x, own in points}, plots.colour(ALL3))
        ax.axhline(runs.baseline, c="0.4", ls=":")
        ax.set(title=title, xlabel=setting, ylim=(0, 1.03), ylabel="accuracy (dotted: guessing)")
        plots.log_scale(ax.xaxis)
        ax.set_xticks([x for x, _ in points])
    page.figure(figure)
    page.table(
        {"": title, "setting": f"{setting}={x}", "accuracy": own.spread()}
        for (title, setting), points in panels.items()
        for x, own in points
    )


if __name__ == "__main__":
    lab.main(__doc__, full, RECORDED, show)
