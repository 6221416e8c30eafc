"""Progress on stderr: a bar where someone watches, and plain lines where it goes to a log."""

import math
import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY, LINE_EVERY = 3.0, 30.0  # seconds


def on_screen() -> bool:
    """A notebook is no terminal, but it can redraw a line."""
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")


class _Log:
    """Turns one of a bar's redrawings now and then into a line."""

    written = -math.inf

    def write(self, text: str) -> None:
        if text.strip() and time.monotonic() > self.written + LINE_EVERY:
            self.written = time.monotonic()
            print(text.strip(), file=sys.stderr, flush=True)


def bar(what: str, items: Iterable[Any] | None = None, **options: Any) -> "tqdm[Any]":
    """A bar that shows only if the work lasts. The options are tqdm's."""
    options |= {} if on_screen() else {"file": _Log(), "ncols": 0, "position": 0}
    return tqdm(items, what, leave=False, **{"delay": DELAY, "unit": ""} | options)
