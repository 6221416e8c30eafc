"""The page's figures as files. Internal."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from experiments.lab.analysis import Setup
from experiments.lab.figures import plots, redrawn
from experiments.lab.figures.redrawn import Panel
from experiments.lab.report.page import Html, tag

Panels = Sequence[tuple[Panel, Setup]]


@dataclass(frozen=True)
class Pictures:
    """The page shows each figure as a PNG, which any browser can, and links to it in `format`."""

    out: Path
    format: str = "png"

    def save(self, figure: Figure, file: str, about: str, dpi: int = plots.DPI) -> Html:
        wanted = Path(file).with_suffix(f".{self.format}").name
        for name in dict.fromkeys([file, wanted]):
            plots.save(figure, self.out / name, dpi)
        return tag("a", tag("img", src=file, alt=about), href=wanted)

    def redraw(self, number: str, panels: Panels) -> Html:
        about = f"Figure {number}. {caption(panels)}"
        return self.save(redrawn.compose(panels), f"figure-{number}.png", about, redrawn.DPI)

    def responsive(self, number: str, panels: Panels) -> Html:
        """A figure that `redraw` saves, or on a narrow screen its panels one above the other."""
        plots.save(redrawn.compose(panels, stacked=True), self.out / "narrow.png", redrawn.DPI)
        narrow = tag("source", srcset="narrow.png", media="(max-width: 40rem)")
        return tag("picture", narrow, tag("img", src=f"figure-{number}.png", alt=caption(panels)))


def caption(panels: Panels) -> str:
    return " ".join(f"{p.side.capitalize()}: " * bool(p.side) + p.caption for p, _ in panels)
