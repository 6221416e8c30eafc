"""Naming the points of a scatter plot, so that no name covers another name or a point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

# Where a name may stand, in points from its mark, the nearest first.
ANGLES = np.radians([90, 270, 45, 135, 225, 315])
OFFSETS = np.array([(r * np.cos(a), r * np.sin(a)) for r in range(10, 60, 8) for a in ANGLES])
TEXT: Any = dict(textcoords="offset points", size=8, ha="center", va="center")
LEADER = dict(arrowstyle="-", color="0.6", lw=0.4, shrinkA=0)  # the line to a distant name


def name_points(ax: Axes, points: Sequence[tuple[str, float, float]]) -> None:
    """Puts each (text, x, y) at the nearest free spot. Call it once the axes' limits are final."""
    ax.autoscale_view()
    panel = np.divide(ax.bbox.size, ax.figure.dpi / 72)  # in points, roughly, until it is laid out
    to_panel = ax.transScale + ax.transLimits
    marks = [to_panel.transform((x, y)) * panel for _, x, y in points]
    taken = list(marks)
    for (text, x, y), mark in zip(points, marks, strict=True):
        spots = mark + OFFSETS
        size = np.array([5 + 5 * len(text), 10])
        clearance = (np.abs(spots[:, None] - taken) / size).max(axis=2).min(axis=1)
        is_inside = ((spots > size / 2) & (spots < panel - size / 2)).all(axis=1)
        best = np.where(is_inside, np.minimum(clearance, 1), 0).argmax()  # the first free one
        taken.append(spots[best])
        leader = LEADER if best >= len(ANGLES) else None
        ax.annotate(text, (x, y), tuple(OFFSETS[best]), arrowprops=leader, **TEXT)
