"""The study's figures, put together from the panels that the questions supply. Internal."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from textwrap import fill
from typing import NamedTuple

from matplotlib.figure import Figure, SubFigure

from experiments.lab.analysis import Curve, Setup
from experiments.lab.analysis.curves import fitted

Notes = Iterator[str]  # what a panel lacks, to be printed under its figure
Draw = Callable[[SubFigure, Setup], Iterable[str]]
HALF, WIDTH, DPI = (4.8, 3.9), 9.6, 200  # in inches, so that text is 7 points on a page


class Panel(NamedTuple):
    figure: str  # the study's number, and for a variant of ours a suffix, as in "1-layers"
    side: str  # "left" or "right", or empty for a whole figure
    size: tuple[float, float]
    caption: str
    draw: Draw


def panel(figure: str, side: str = "", height: float = HALF[1]) -> Callable[[Draw], Panel]:
    """Marks a function that draws from the runs at the study's setting. Its docstring is the
    caption."""
    size = HALF[0] if side else WIDTH, height
    return lambda draw: Panel(figure, side, size, " ".join((draw.__doc__ or "").split()), draw)


def compose(panels: Sequence[tuple[Panel, Setup]], stacked: bool = False) -> Figure:
    """Side by side, or for a narrow screen one above the other."""
    widths, heights = zip(*(each.size for each, _ in panels), strict=True)
    width, height = (max(widths), sum(heights)) if stacked else (sum(widths), max(heights))
    figure = Figure((width, height), layout="constrained")
    grid = (len(panels), 1) if stacked else (1, len(panels))
    notes: list[str] = []
    for part, (each, curves) in zip(
        figure.subfigures(*grid, squeeze=False).flat, panels, strict=True
    ):
        notes += each.draw(part, curves)
    if text := fill(" ".join(dict.fromkeys(notes)), int(15 * width)):
        figure.supxlabel(text, fontsize="small", parse_math=False)
        figure.set_figheight(height + 0.15 * len(text.splitlines()))
    return figure


def lacking(what: str, names: Iterable[str]) -> Notes:
    if listed := "; ".join(names):
        yield f"{what}: {listed}."


def without_transition(curves: Mapping[str, Curve]) -> Notes:
    yield from lacking("No runs with a control", (n for n, c in curves.items() if not c.done))
    unfitted = (n for n, c in curves.items() if c.done and isinstance(c.transition, str))
    yield from lacking("Too few sizes for a transition", unfitted)
    loose = (n for n, fit in fitted(curves).items() if fit.low == 0 or fit.high == math.inf)
    yield from lacking("The seeds do not bound the transition, so its bar is cut off", loose)
