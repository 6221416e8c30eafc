"""How much training data and how much context does all3 need?

With rows, equations longer than the context are left out of training, but not out of the test.
The full grid has 42 runs at width 128 under laptop, the long contexts slow.
"""

from experiments.lab.analysis import ALL3, Setup, present
from experiments.lab.figures import plots, spread, table
from experiments.lab.studies import plain
from experiments.lab.studies.question import Arms, Question, Shown
from experiments.lab.studies.script import Study

# Each panel's operands, depth and the setting that varies; then that setting's values.
PANELS = {
    (3, 2, "train_equations"): [500, 1_500, 5_000, 15_000, 45_000],
    (3, 2, "context"): [24, 32, 48, 64, 128, 256],
    (5, 4, "context"): [32, 64, 128, 256, 512],
}
ARMS: Arms = {
    (panel, x): {"ops": ALL3, "operands": panel[0], "depth": panel[1], panel[2]: x}
    for panel, values in PANELS.items()
    for x in values
}


def show(curves: Setup) -> Shown:
    panels = {p: {x: c for (own, x), c in present(curves).items() if own == p} for p in PANELS}
    if not (panels := {panel: found for panel, found in panels.items() if len(found) > 1}):
        return
    figure, axes = plots.panels(len(panels), sharey=True)
    rows = []
    for ax, ((operands, depth, setting), found) in zip(axes, panels.items(), strict=True):
        accuracies = {x: curve.final(ALL3).values() for x, curve in found.items()}
        title = f"{operands} operands, depth {depth}"
        plots.over_seeds(ax, accuracies, plots.colour(ALL3))
        ax.plot(list(found), [curve.baseline for curve in found.values()], ":", color="0.4")
        ax.set(xscale="log", xlabel=setting.replace("_", " "), title=title)
        ax.set(ylim=(0, 1.03), ylabel="test accuracy (dotted: guessing)")
        ax.set_xticks(list(found), [f"{x:,}" for x in found])
        ax.minorticks_off()
        rows += [[title, setting, x, spread(accuracies[x]), found[x].missing] for x in found]
    yield table(["", "setting", "value", "accuracy", "missing"], rows)
    yield figure


def script_arms(this: Study) -> Arms:
    return {(p, x): ARMS[p, x] for p, x in ARMS if x in PANELS[p][: 2 if this.given.quick else 5]}


RUNS = [run for n in (1_500, 5_000, 15_000) for run in plain.grid([ALL3], [32], train_equations=n)]
RUNS += [run for n in (32, 128) for run in plain.grid([ALL3], [32], context=n)]
QUESTION = Question(
    __doc__,
    ARMS,
    show,
    recorded={"data-size": RUNS, "nesting": plain.grid([ALL3], [32], **plain.LONG)},
    uses="one shape",
    defaults={"widths": [128], "layers": [2], **plain.AT_THE_END},
    script_arms=script_arms,
)
