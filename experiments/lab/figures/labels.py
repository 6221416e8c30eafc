"""Short labels for crowded points, placed so that they cover nothing. Internal."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

SIZE, ROOM = 7.5, 9.5  # in points: of the text, and between its middle and anything else's
AXES_SHARE = 0.78  # of its panel, roughly: the layout is not known until the figure is saved
_ANGLES = np.radians([90, 270, 60, 120, 240, 300, 30, 150, 210, 330, 0, 180])
OFFSETS = np.array([(r * np.cos(a), r * np.sin(a)) for r in range(10, 50, 6) for a in _ANGLES])


def place(ax: Axes, labels: Sequence[tuple[str, float, float]], upright: bool = False) -> None:
    """Each (text, x, y) takes the nearest free spot, with a thin line if that is not right beside
    its point. Call it once the axes' limits are final."""
    if not labels:
        return
    ax.autoscale_view()
    offsets = OFFSETS[:, ::-1] if upright else OFFSETS  # the first ones miss a point's interval
    rows, columns = grid.get_geometry() if (grid := ax.get_gridspec()) else (1, 1)
    panel = np.divide(ax.figure.bbox.size, (columns, rows)) / ax.figure.dpi * 72 * AXES_SHARE
    points = (ax.transScale + ax.transLimits).transform([xy for _, *xy in labels]) * panel
    taken = list(points)
    for (text, x, y), point in zip(labels, points, strict=True):
        spots = point + offsets
        gaps = np.linalg.norm(spots[:, None] - np.array(taken), axis=2).min(axis=1)
        inside = ((spots > ROOM / 2) & (spots < panel - ROOM / 2)).all(axis=1)
        best = (np.minimum(gaps, ROOM) * inside).argmax()  # the first of the free ones
        taken.append(spots[best])
        line = {"arrowstyle": "-", "color": "0.5", "lw": 0.4, "shrinkA": 0, "shrinkB": 2}
        ax.annotate(
            text,
            (x, y),
            tuple(offsets[best]),
            textcoords="offset points",
            arrowprops=line if best >= len(_ANGLES) else None,
            bbox={"boxstyle": "square,pad=0", "facecolor": "none", "edgecolor": "none"},
            size=SIZE,
            ha="center",
            va="center",
            zorder=2.5,  # over the intervals, and under the points
        )
