"""Do a model's embeddings put the digits in order, and part the odd from the even?

The study's figure 3. The full grid has 9 runs under repeats, at the study's width of 128.
"""

from collections.abc import Callable, Mapping
from statistics import fmean

import numpy as np
from matplotlib.figure import SubFigure

from experiments.lab.analysis import ALL3, Setup, Verdicts, claim, history, verdicts
from experiments.lab.analysis.curves import Curve, shape_of, shared_shapes
from experiments.lab.analysis.verdicts import difference, judge
from experiments.lab.figures import plots, progress, table
from experiments.lab.figures.redrawn import Notes, lacking, panel
from experiments.lab.probes import embeddings, measures
from experiments.lab.records import Record
from experiments.lab.studies.question import Question, Shown, each_of
from experiments.lab.training.digits import cosines
from listops import encode
from minigpt.backend import Array

STUDYS_SHAPE = (128, 3)
DEFAULTS = {"protocol": "repeats", "widths": [128], "layers": [3]}


def learned(curves: Setup, usable: Callable[[Record], bool] = bool) -> dict[str, Curve]:
    """Every usable model that has learned; of all3 and sum, only those at the study's shape if it
    has enough of both."""
    found = {task: curve.where(history.learned).where(usable) for task, curve in curves.items()}
    if STUDYS_SHAPE in shared_shapes([found[ALL3], found["sum"]], verdicts.FEWEST_SEEDS):
        found |= {task: found[task].at(STUDYS_SHAPE) for task in (ALL3, "sum")}
    return found


def pictured(curves: Setup, usable: Callable[[Record], bool] = bool) -> dict[str, Curve]:
    """For a figure, each task's models of one shape: one that all3 and sum share, the study's, or
    else the largest. If none of a task's has learned, it shows those at the study's shape."""
    found = {}
    for task, curve in curves.items():
        good = curve.where(history.learned).where(usable)
        found[task] = good if good.runs else curve.at(STUDYS_SHAPE).where(usable)
    shared = shared_shapes([found[ALL3], found["sum"]])
    return {
        task: c.at(
            max([*c.shapes][::-1], key=lambda s: (s in shared, s == STUDYS_SHAPE), default=None)
        )
        for task, c in found.items()
    }


def described(models: Curve) -> str:
    seeds = f"{len(models.runs)} seed{'s' * (len(models.runs) > 1)}"
    return f"{progress.name_of(shape_of(models.runs[0]))}, {seeds}"


def shortfall(models: Mapping[str, Curve]) -> Notes:
    yield from lacking("No model to show", (name for name, c in models.items() if not c.runs))
    failed = (name for name, c in models.items() if not all(map(history.learned, c.runs)))
    yield from lacking(
        f"Not learned to {history.LEARNED:.0%}, so shown for comparison only", failed
    )


@claim(
    "C5",
    "section 3.3, figure 3",
    "Models of max or of a mix arrange the digits like numbers; models of sum alone do not.",
)
def structure(curves: Setup) -> Verdicts:
    """Max and all3 models order the digits, all3 also splits parity, and sum models do neither"""
    models = learned(curves)
    for measure, task in ("order", "max"), ("order", ALL3), ("parity", ALL3):
        runs = f"{models[task].label} and of sum that have learned"
        found = difference(models[task].digits(measure), models["sum"].digits(measure), runs)
        yield judge(f"{measure} of {task} minus that of sum, above 0", found, above=0)


def show(curves: Setup) -> Shown:
    if not (models := learned(curves))["sum"].runs:
        return
    rows, widest = [], dict[str, Array]()
    for task, curve in models.items():
        for at, run in enumerate(sorted(curve.runs, key=lambda run: -run["parameters"])):
            name = f"{task}, {progress.name_of(shape_of(run))}, seed {run['settings']['seed']}"
            digits = np.array(run["digit_embeddings"])
            rows.append([name, *map(embeddings.measures(digits).get, embeddings.COLUMNS)])
            widest |= {name: digits} if at < 3 else {}
    yield table(["learned model", *embeddings.COLUMNS], rows)
    yield embeddings.side_by_side(widest)


@panel("3", height=5.9)
def digit_structure(part: SubFigure, curves: Setup) -> Notes:
    """The token embeddings of models of max, of sum and of all3. The first two columns give the
    cosines between all symbols and between the digits, as means over seeds; the second has a scale
    of its own. The other columns give the digits on pairs of principal components, with their
    shares of the variance. Odd digits are orange. The first seed is labelled, and the others are
    the faint dots. The accuracy in brackets is on our stricter test set."""
    models = pictured(curves)
    rows = {"max": models["max"], "sum": models["sum"], "all3": models[ALL3]}
    for row, (name, curve) in zip(
        part.subfigures(3, squeeze=False).flat, rows.items(), strict=True
    ):
        if not curve.runs:
            row.suptitle(f"{name}: no model to show", fontsize="medium", x=0.01, ha="left")
            continue
        scores = (
            fmean(history.score(r, curve.task, strict=x) for r in curve.runs) for x in (False, True)
        )
        title = "{}: accuracy {:.1%} ({:.1%}); ".format(name, *scores) + described(curve)
        row.suptitle(title, fontsize="medium", x=0.01, ha="left")
        axes = plots.grid_on(row, 1, 5)
        digits = [np.array(run["digit_embeddings"]) for run in curve.runs]
        symbols = [measures.of(run).token_cosines for run in curve.runs if measures.available(run)]
        names = embeddings.symbols(curve.runs[0]["settings"]["vocab"], M := len(digits[0]))
        shown = np.ix_(encode(names), encode(names))
        embeddings.draw_cosines(axes[0], [each[shown] for each in symbols], names)
        embeddings.draw_cosines(axes[1], list(map(cosines, digits)), names[:M], zoomed=True)
        embeddings.draw_components(axes[2:], digits)
        if len(symbols) < len(digits):
            yield f"Seeds in the first panel of {name}: {len(symbols)} of {len(digits)}."
    yield from shortfall(rows)


ARMS = each_of(["max", ALL3, "sum"])
QUESTION = Question(
    __doc__, ARMS, show, [structure], uses="all", defaults=DEFAULTS, panels=[digit_structure]
)
