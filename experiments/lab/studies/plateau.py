"""Does sum alone fail for lack of parameters, or for lack of training steps?

Survival curves of the step at which it leaves a plateau, by shape. A run that ends first is
censored: it counts until its last step. Runs that went on past the stop rule are also drawn step
by step. The full grid has 20 runs under repeats.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle

from matplotlib.figure import Figure

from experiments.lab.analysis import Curve, Setup, history
from experiments.lab.analysis.history import first_steps, survival
from experiments.lab.figures import plots, progress, table
from experiments.lab.records import Record
from experiments.lab.studies.question import Question, Shown, each_of

# Sum rests first at guessing, and again near 40%. On the study's test set, half of which is flat,
# that second plateau can lie above 60%.
LEVELS = {"leaves guessing (25%)": 0.25, "passes 60%": 0.6, "reaches 90%": history.LEARNED}


def _past_the_stop(curves: Setup) -> dict[str, Curve]:
    """By shape, the runs that went on after the stop rule had fired. The longest come first."""
    went_on = curves["sum"].where(lambda run: run.get("at_stop"))
    shapes = sorted(went_on.shapes, key=lambda s: -max(r["steps"] for r in went_on.at(s).runs))
    return {progress.name_of(shape): went_on.at(shape) for shape in shapes}


def _reaching(runs: Sequence[Record], level: float) -> int:
    return sum(history.first_at(run, "sum", level) is not None for run in runs)


def _counted(runs: Sequence[Record]) -> Iterator[str]:
    """By length, since a run that ended early has not failed to do what the longer ones did."""
    for steps in sorted({run["steps"] for run in runs}, reverse=True):
        alike = [run for run in runs if run["steps"] == steps]
        yield (
            f"In runs of {steps:,} training steps, {_reaching(alike, min(LEVELS.values()))} of "
            f"{len(alike)} seeds leave guessing, and {_reaching(alike, history.LEARNED)} reach "
            f"{history.LEARNED:.0%}."
        )


def _in_brief(shape: str, runs: Sequence[Record]) -> str:
    if any(history.score(run["at_stop"], "sum") >= history.LEARNED for run in runs):
        said = "neither: some seeds learn sum before the study's stop rule ends training"
    elif _reaching(runs, history.LEARNED):
        said = "the model is large enough, and the study's stop rule ends training too soon"
    elif _reaching(runs, min(LEVELS.values())):
        said = "training past the study's stop rule helps, but not enough to learn sum"
    else:
        said = "training past the study's stop rule does not help, as far as it was tried"
    return " ".join([f"At {shape}, {said}.", *_counted(runs)])


def _in_detail(shape: str, runs: Sequence[Record]) -> str:
    def scores(ends: Iterable[Record], strict: bool = False) -> str:
        return "; ".join(f"{history.score(end, 'sum', strict=strict):.2f}" for end in ends)

    stops = [run["at_stop"] for run in runs]
    fired, ended = ("; ".join(f"{end['steps']:,}" for end in ends) for ends in (stops, runs))
    return (
        f"Seed by seed at {shape}: the rule fired at training steps {fired}, with accuracies of "
        f"{scores(stops)}. At steps {ended} they are {scores(runs)}, and on our "
        f"stricter test set {scores(runs, strict=True)}."
    )


def answer(curves: Setup) -> Iterator[str]:
    for shape, curve in _past_the_stop(curves).items():
        yield from (_in_brief(shape, curve.runs), _in_detail(shape, curve.runs))


def _patience(shapes: dict[str, Curve]) -> Figure:
    figure, axes = plots.panels(len(shapes), 3, size=(5.5, 3.6), sharey=True)
    for ax, (shape, curve) in zip(axes, shapes.items(), strict=True):
        progress.draw_learning(
            ax, curve, "sum", plots.colour("sum"), "sum alone, a line for each seed"
        )
        stops = [(r["at_stop"]["steps"], history.score(r["at_stop"], "sum")) for r in curve.runs]
        ax.plot(*zip(*stops, strict=True), "x", color="black", label="the stop rule fires")
        ax.plot([], [], "o", color=plots.colour("sum"), mfc="none", label="stricter test set")
        ax.set(title=shape, ylabel="test accuracy (dotted: guessing)")
    plots.legend_above(figure, axes)
    return plots.named("patience", figure)


def show(curves: Setup) -> Shown:
    shapes = {progress.name_of(shape): curves["sum"].at(shape) for shape in curves["sum"].shapes}
    rows = [
        [shape, *(first_steps(c.done, "sum", level) for level in LEVELS.values()), c.missing]
        for shape, c in shapes.items()
    ]
    yield table(["step, by seed, at which sum", *LEVELS, "missing"], rows)
    if went_on := _past_the_stop(curves):
        yield _patience(went_on)

    figure, axes = plots.panels(len(LEVELS), 3, size=(4.6, 3.8), sharey=True)
    for ax, (title, level) in zip(axes, LEVELS.items(), strict=True):
        for (shape, curve), tint in zip(shapes.items(), cycle(plots.SERIES)):
            if curve.done:
                steps, shares = survival(curve.done, "sum", level)
                ax.step(steps, shares, where="post", color=tint, alpha=0.8, label=shape)
                ax.plot(steps[-1:], shares[-1:], ">" if shares[-1] else "", color=tint)
        plots.steps_across(ax, "training step (arrow: runs that ended first)")
        ax.set(title=title, ylim=(-0.02, 1.02), ylabel="share of seeds still below")
        plots.legend(ax)
    yield figure


DEFAULTS = {"protocol": "repeats", "widths": [16, 24, 32, 64], "seeds": 5}
QUESTION = Question(__doc__, each_of(["sum"]), show, uses="all", defaults=DEFAULTS, answer=answer)
