"""The report: each claim's figures, the answers beyond the study, and the page that shows them."""

from typing import NamedTuple

from matplotlib.figure import Figure


class Exhibit(NamedTuple):
    name: str  # of the figure's file, with the kind of data added
    text: str  # a table, or nothing
    figure: Figure | None
