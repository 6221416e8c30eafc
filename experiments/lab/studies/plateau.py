"""Does sum alone fail for lack of parameters, or for lack of training steps?

Survival curves of the step at which it leaves a plateau, by shape. A run that ends first is
censored: it counts until its last step. The full grid has 20 runs under repeats.
"""

from itertools import cycle

from experiments.lab.analysis import Setup
from experiments.lab.analysis.history import first_steps, survival
from experiments.lab.figures import plots, progress, table
from experiments.lab.studies.question import Question, Shown, each_of

# Sum rests first at guessing, and again near 40%.
PLATEAUS = {"leaves guessing (25%)": 0.25, "leaves the second plateau (60%)": 0.6}


def show(curves: Setup) -> Shown:
    shapes = {progress.name_of(shape): curves["sum"].at(shape) for shape in curves["sum"].shapes}
    rows = [
        [shape, *(first_steps(c.done, "sum", level) for level in PLATEAUS.values()), c.missing]
        for shape, c in shapes.items()
    ]
    yield table(["step, by seed, at which sum", *PLATEAUS, "missing"], rows)

    figure, axes = plots.panels(len(PLATEAUS), size=(5.5, 4), sharey=True)
    for ax, (title, level) in zip(axes, PLATEAUS.items(), strict=True):
        for (shape, curve), tint in zip(shapes.items(), cycle(plots.SERIES)):
            if curve.done:
                steps, shares = survival(curve.done, "sum", level)
                ax.step(steps, shares, where="post", color=tint, alpha=0.8, label=shape)
                ax.plot(steps[-1:], shares[-1:], ">" if shares[-1] else "", color=tint)
        ax.set(title=title, xlabel="training step (arrow: runs that ended first)")
        ax.set(ylim=(-0.02, 1.02), ylabel="share of seeds still below")
        plots.legend(ax)
    yield figure


DEFAULTS = {"protocol": "repeats", "widths": [16, 24, 32, 64], "seeds": 5}
QUESTION = Question(__doc__, each_of(["sum"]), show, uses="all", defaults=DEFAULTS)
