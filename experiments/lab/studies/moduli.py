"""Does the power law extend to other moduli, and to a random table?

Beyond the study. The law is fitted to four tasks at modulus 10, and must then predict 16 cells,
each a task at a modulus. docs/moduli.md has the rules. The script searches each cell's widths for
its transition, under repeats.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import kc
from experiments.lab.analysis import ALL3, Estimate, Setup, Verdicts, forecasts, judge
from experiments.lab.analysis.curves import fitted, present
from experiments.lab.analysis.power_law import PowerLaw
from experiments.lab.analysis.transitions import Transition
from experiments.lab.analysis.verdicts import CONTRADICTED, SUPPORTED, Part
from experiments.lab.figures import plots, sizes, table
from experiments.lab.studies import plain
from experiments.lab.studies.question import OWN_TABLES, Arms, Question, Shown, searched
from listops import Task
from listops.digits import MODULUS

TABLE = "sum-random"
NAMES = {"max": "max", "med": "med", ALL3: "all3", "sum": "sum", TABLE: "random table"}
MARKERS = {7: "v", 10: "o", 13: "s", 16: "D"}
MODULI, PRIMES = tuple(MARKERS), (7, 13)
WIDTHS = [3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96]
MOST_OFF = 0.15  # of the new cells: 2 of 16 may lie off the law by chance, but not 3
SIZES = {"parameters": "with embeddings", "parameters_without_embeddings": "without embeddings"}


class Cell(NamedTuple):
    task: str
    modulus: int

    def __str__(self) -> str:
        return f"{NAMES[self.task]} mod {self.modulus}"


CELLS = [Cell(*each) for each in product(NAMES, MODULI)]
KNOWN = [cell for cell in CELLS if cell.modulus == MODULUS and cell.task != TABLE]
NEW = [cell for cell in CELLS if cell not in KNOWN]
Fits = Mapping[Cell, Transition]


def complexity(cell: Cell, style: str = "revised") -> int:
    """Of a random table, that of the first seed's."""
    return kc.complexity(Task(cell.task, modulus=cell.modulus), style)


def entries(cell: Cell) -> int:
    """How many digits it takes to write the task out: M for an order, and M² for a table."""
    return sum(cell.modulus ** (2 if "sum" in op else 1) for op in cell.task.split(","))


class Predictor(NamedTuple):
    x: Callable[[Cell], float]
    slope: float | None = None  # None: fitted
    slope_at_one_modulus: float | None = None  # where the cells that it is fitted to cannot give it


LAW = "revised KC"
PREDICTORS = {
    LAW: Predictor(complexity),
    "revised KC, exponent 0.34": Predictor(complexity, 1 / 0.34),
    "symbolic KC": Predictor(lambda cell: complexity(cell, "symbolic")),
    "the modulus": Predictor(lambda cell: cell.modulus, slope_at_one_modulus=1),
    "the number of operations": Predictor(lambda cell: cell.task.count(",") + 1),
    "the size of the table": Predictor(entries),
}
RIVALS = list(PREDICTORS)[3:]


def transitions(curves: Setup, size: str = "parameters") -> Fits:
    """Of the cells that have one."""
    enough = curves.with_enough_seeds().items()
    return fitted({cell: replace(curve, size=size) for cell, curve in enough})


def power_law(fits: Fits) -> PowerLaw:
    return PowerLaw({str(c): complexity(c) for c in fits}, {str(c): fits[c] for c in fits})


def law(fits: Fits) -> dict[Cell, Estimate]:
    """What it predicts for every cell, from the known ones alone. Empty if they give no law."""
    found = power_law({cell: fits[cell] for cell in KNOWN if cell in fits})
    return {cell: found.predict_at(complexity(cell)) for cell in CELLS} if found.line else {}


def forecast(predictor: Predictor, fits: Fits) -> dict[Cell, float]:
    x = {cell: math.log(predictor.x(cell)) for cell in CELLS}
    alone = len({cell.modulus for cell in fits}) == 1
    line = forecasts.line(x, fits, (alone and predictor.slope_at_one_modulus) or predictor.slope)
    return {cell: line.at(x[cell]) for cell in CELLS}


def misses_from_ten(predictor: Predictor, fits: Fits) -> list[float]:
    predicted = forecast(predictor, {cell: fits[cell] for cell in KNOWN})
    return [forecasts.miss(predicted[cell], fits[cell]) for cell in NEW]


def misses_from_the_others(predictor: Predictor, fits: Fits) -> list[float]:
    """Each modulus is predicted from the other three, so that every predictor has a slope."""
    without = {M: {cell: fits[cell] for cell in CELLS if cell.modulus != M} for M in MODULI}
    predicted = {M: forecast(predictor, others) for M, others in without.items()}
    return [forecasts.miss(predicted[cell.modulus][cell], fits[cell]) for cell in CELLS]


WAYS = {"from modulus 10": misses_from_ten, "from the other moduli": misses_from_the_others}


def extends(fits: Fits, about: str) -> Part:
    """At least the cells whose interval lies apart are off, and at most all that are not inside."""
    predicted = law(fits)
    apart = fmean(forecasts.apart(predicted[cell], fits[cell]) for cell in NEW)
    outside = fmean(not forecasts.inside(predicted[cell], fits[cell]) for cell in NEW)
    name = f"{about}, the share of the {len(NEW)} new cells that lie off the law, below {MOST_OFF}"
    return judge(
        name, Estimate("more seeds", (apart + outside) / 2, apart, outside), below=MOST_OFF
    )


def prime_weights() -> dict[int, float]:
    """Σ weight · log n is the coefficient of being prime, in a regression on that and log M."""
    design = np.array([[1, math.log(M), M in PRIMES] for M in MODULI])
    return dict(zip(MODULI, np.linalg.pinv(design)[2].tolist(), strict=True))


def complete(curves: Setup) -> dict[str, Fits]:
    """By the way of counting parameters. Empty unless every cell has a transition or a bound."""
    found = {about: transitions(curves, size) for size, about in SIZES.items()}
    return {about: fits for about, fits in found.items() if len(fits) == len(CELLS) and law(fits)}


def tests(curves: Setup) -> Verdicts:
    by_size = complete(curves)
    for about, fits in by_size.items():
        yield extends(fits, about)
        for (way, misses), rival in product(WAYS.items(), RIVALS):
            theirs, ours = misses(PREDICTORS[rival], fits), misses(PREDICTORS[LAW], fits)
            found = forecasts.error_ratio(theirs, ours)
            yield judge(f"{about}, {way}: error of {rival} over KC's, above 1", found, above=0)
    for fits in list(by_size.values())[:1]:
        for task, name in NAMES.items():
            found = forecasts.contrast({Cell(task, M): w for M, w in prime_weights().items()}, fits)
            yield judge(f"{name}: prime moduli over composite ones, above 1", found, above=0)


def answer(curves: Setup) -> Iterator[str]:
    for fits in list(complete(curves).values())[:1]:
        predicted, verdict = law(fits), extends(fits, "").verdict
        said = {SUPPORTED: "The law extends", CONTRADICTED: "The law does not extend"}
        apart = sum(forecasts.apart(predicted[cell], fits[cell]) for cell in NEW)
        inside = sum(forecasts.inside(predicted[cell], fits[cell]) for cell in NEW)
        worst = max(forecasts.miss(predicted[cell].value, fits[cell]) for cell in NEW)
        yield (
            f"{said.get(verdict, 'We cannot tell whether the law extends')}, by the rule that we "
            f"fixed beforehand: of the {len(NEW)} transitions that it predicted under "
            f"{curves.name}, {inside} lie inside its 95% interval, and {apart} lie clear of it. "
            f"Its largest error is {math.exp(worst):.1f}×. Fitted afterwards to all cells, its "
            f"exponent is {power_law(fits).exponent}, where the study has 0.34."
        )


def show(curves: Setup) -> Shown:
    for size, about in SIZES.items():
        fits = transitions(curves, size)
        predicted = law(fits)
        rows = [
            [
                f"{cell}{', fitted' * (cell in KNOWN)}",
                complexity(cell),
                str(predicted.get(cell, "")),
                str(fits.get(cell, "too few runs")),
                len(curves[cell].done),
                "off"
                * (
                    cell in fits.keys() & predicted and forecasts.apart(predicted[cell], fits[cell])
                ),
            ]
            for cell in CELLS
        ]
        yield table([about, "KC", "predicted", "measured", "runs", ""], rows)
        yield f"Fitted afterwards to all cells, {about}: {power_law(fits)}"
    for about, fits in complete(curves).items():
        rows = [
            [name, *(f"{math.exp(fmean(misses(each, fits))):.2f}×" for misses in WAYS.values())]
            for name, each in PREDICTORS.items()
        ]
        yield table([f"mean error, {about}", *WAYS], rows)
    yield against_measured(curves)
    named = {f"{cell.task}, mod {cell.modulus}": curve for cell, curve in present(curves).items()}
    yield plots.named("curves", sizes.by_task(named))


def against_measured(curves: Setup) -> Figure:
    figure, axes = plots.panels(len(SIZES), size=(5, 4.6))
    for ax, (size, about) in zip(axes, SIZES.items(), strict=True):
        _draw(ax, transitions(curves, size))
        ax.set_title(f"parameters {about}", fontsize="medium")
    marks = [Line2D([], [], c=plots.colour(task), lw=5, label=n) for task, n in NAMES.items()]
    marks += [
        Line2D([], [], c="0.5", ls="", marker=x, label=f"mod {M}") for M, x in MARKERS.items()
    ]
    if any(fit.censored for fit in transitions(curves).values()):
        marks.append(Line2D([], [], c="0.5", ls="", marker="^", label="a bound"))
    figure.legend(handles=marks, loc="outside right upper", frameon=False, fontsize="small")
    return figure


def _draw(ax: Axes, fits: Fits) -> None:
    predicted = law(fits)
    ax.set(xlabel="predicted from KC (grey: 95% interval)", ylabel="measured transition")
    if not predicted:
        ax.text(0.5, 0.5, "no law at modulus 10", ha="center")
        return
    x, low, high = np.exp(sorted((e.value, e.low, e.high) for e in predicted.values())).T
    ax.fill_between(x, low, high, color="0.9", linewidth=0)
    ax.plot(x, x, color="0.4", linewidth=1)
    for cell, fit in fits.items():
        at, tint = math.exp(predicted[cell].value), plots.colour(cell.task)
        sizes.draw_transition(ax, fit, at, tint, True, MARKERS[cell.modulus], 6)
        if fit.censored:
            ax.annotate(str(cell.modulus), (at, fit.place), (6, -3), textcoords="offset points")
    ax.set(xscale="log", yscale="log")
    for axis in ax.xaxis, ax.yaxis:
        sizes.plain_ticks(axis)


ARMS: Arms = {
    cell: {"ops": cell.task, "modulus": None if cell.modulus == MODULUS else cell.modulus}
    | ({"table_seed": OWN_TABLES} if cell.task == TABLE else {})
    for cell in CELLS
}
# What the search asked for, by seed. A test repeats it on the records.
FOUND = {
    Cell("max", 7): ([3, 4, 6, 8, 16], [4, 6, 8], [4, 6, 8]),
    Cell("max", 13): ([3, 4, 6, 8, 16], [4, 6, 8], [4, 6, 8]),
    Cell("max", 16): ([3, 4, 6, 8, 16], [4, 6, 8], [4, 6, 8]),
    Cell("med", 7): ([4, 6, 8, 16], [4, 6, 8, 12], [4, 6, 8]),
    Cell("med", 13): ([6, 8, 12, 16], [6, 8, 12], [6, 8, 12]),
    Cell("med", 16): ([6, 8, 12, 16], [6, 8, 12, 16], [6, 8, 12, 16]),
    Cell(ALL3, 7): ([6, 8, 12, 16], [8, 12, 16], [8, 12, 16]),
    Cell(ALL3, 13): ([6, 8, 12, 16, 24], [8, 12, 16, 24], [8, 12, 16, 24]),
    Cell(ALL3, 16): ([6, 8, 12, 16], [8, 12, 16], [8, 12, 16, 24]),
    Cell("sum", 7): ([16, 24, 32, 48], [12, 16, 24, 32], [16, 24, 32]),
    Cell("sum", 13): ([16, 24, 32, 48], [16, 24, 32, 48], [16, 24, 32, 48]),
    Cell("sum", 16): ([16, 24, 32, 48], [16, 24, 32, 48], [24, 32, 48]),
    Cell(TABLE, 7): ([12, 16, 24, 48], [12, 16, 24], [12, 16, 24]),
    Cell(TABLE, 10): ([12, 16, 24, 48], [12, 16, 24], [12, 16, 24, 32]),
    Cell(TABLE, 13): ([16, 24, 32, 48], [16, 24, 32], [16, 24, 32]),
    Cell(TABLE, 16): ([16, 24, 32, 48], [24, 32, 48], [24, 32, 48]),
}
SEARCHED = searched(ARMS, FOUND, protocol="repeats")
# A failure at the widest size counts only if the same training learns all3 there.
CONTROL = plain.repeats([ALL3], WIDTHS[-1:], 1, modulus=MODULI[-1])
QUESTION = Question(
    __doc__,
    ARMS,
    show,
    beyond=tests,
    recorded={"moduli": SEARCHED + CONTROL},
    baselines={"repeats": {"protocol": "repeats"}},
    defaults={"protocol": "repeats", "widths": WIDTHS, "layers": [2]},
    searches=True,
    answer=answer,
)
