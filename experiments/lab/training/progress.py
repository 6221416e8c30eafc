"""Progress on stderr: a bar where someone watches, and plain lines where it goes to a log."""

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
DELAY, LINE_EVERY = 3.0, 30.0  # seconds


def on_screen() -> bool:
    """A notebook is no terminal, but it can redraw a line."""
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")


class _Lines:
    """Of a bar's redrawings, one now and then becomes a line."""

    written = -math.inf

    def write(self, text: str) -> None:
        if text.strip() and time.monotonic() > self.written + LINE_EVERY:
            self.written = time.monotonic()
            print(text.strip(), file=sys.stderr, flush=True)


def bar(what: str, total: int | None = None, unit: str = " equations") -> "tqdm[Any]":
    """For work that is usually quick, but has no bound: it shows the time left, if it lasts."""
    options = {"unit": unit, "unit_scale": (total or math.inf) > 999, "mininterval": 1}
    options |= {} if on_screen() else {"file": _Lines(), "ncols": 0, "position": 0}
    return tqdm(None, what, total, False, delay=DELAY, **options)


def over(
    items: Iterable[Item], what: str, unit: str = " equations", total: int | None = None
) -> Iterator[Item]:
    with bar(what, len(items) if isinstance(items, Sized) else total, unit) as shown:
        for item in items:
            yield item
            shown.update()
