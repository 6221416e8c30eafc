"""Progress on stderr: a bar where someone watches, and plain lines where it goes to a log."""

import math
import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY = 3.0  # seconds before a bar shows
LINE_EVERY = 30.0  # seconds between the lines in a log


def on_screen() -> bool:
    """Whether stderr can redraw a line, as a terminal or a notebook can."""
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")


class _Log:
    """A file for a bar to write to, which prints one of its redrawings now and then as a line."""

    last_line = -math.inf

    def write(self, text: str) -> None:
        if text.strip() and time.monotonic() > self.last_line + LINE_EVERY:
            self.last_line = time.monotonic()
            print(text.strip(), file=sys.stderr, flush=True)


def bar(what: str, items: Iterable[Any] | None = None, **options: Any) -> "tqdm[Any]":
    """A bar that shows only if the work lasts. The options are tqdm's."""
    options = {"delay": DELAY, "unit": "", **options}
    if not on_screen():
        options.update(file=_Log(), ncols=0, position=0)
    return tqdm(items, what, leave=False, **options)
