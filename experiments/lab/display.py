"""What a run shows while it trains: a bar or plain lines, and its learning curves."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from experiments.lab import plots, progress
from experiments.lab.state import State
from listops import console
from listops.errors import BadInput, notice

DRAW_EVERY = 10.0  # seconds for each run of a stack, at least, so that drawing costs little


@dataclass
class Display:
    format: str | None = None  # of the picture in a run's folder
    lines: bool = False
    bar: "tqdm[Any] | None" = None
    drawn: dict[Path, float] = field(default_factory=dict)  # when

    def __post_init__(self) -> None:
        if self.format not in (None, *plots.FORMATS):
            raise BadInput(f"format must be one of {', '.join(plots.FORMATS)}, not {self.format!r}")

    @contextmanager
    def of(self, state: State, shown: bool) -> Iterator[None]:
        """Sets this up for a lone run, whose first scores need not wait to be drawn."""
        self.lines, self.drawn = shown and not progress.on_screen(), {state.folder: -math.inf}
        how: Any = dict(initial=state.step, total=state.settings.steps, unit="step")
        # The delay keeps the bar away until the first step, so that an error stands alone.
        how |= dict(delay=0.1, disable=self.lines or not shown)
        with progress.bar(state.folder.name, **how) as self.bar:
            yield

    def step(self) -> None:
        if self.bar is not None:
            self.bar.update()

    def pause(self, state: State) -> None:
        s, drawn = state.settings, self.drawn.setdefault(state.folder, time.monotonic())
        scores = f"loss {state.train_loss:.4f}"
        scores += "".join(f", accuracy {point['accuracy']:.3f}" for point in state.history[-1:])
        if self.bar is not None:
            self.bar.set_postfix_str(scores, refresh=False)
        if not state.history or state.history[-1]["step"] != state.step:
            return
        seconds_left = state.seconds / state.step * (s.steps - state.step)
        if self.lines:
            left = tqdm.format_interval(seconds_left)
            end = f"end: {state.stopped}" if state.stopped else f"about {left} to the last step"
            line = f"{state.folder.name}: step {state.step:,} of {s.steps:,}, {scores}; {end}\n"
            print(line, end="", file=sys.stderr, flush=True)  # in one write, as workers share it
        due = min(time.monotonic() - drawn, seconds_left) > DRAW_EVERY * len(self.drawn)
        if self.format and (state.stopped or due):
            try:
                picture = state.folder / f"learning.{self.format}"
                plots.save(plots.learning_curves(s, state.history), picture)
            except OSError as error:  # no reason to end a run
                notice(f"a run's learning curves were not drawn: {console.cause_of(error)}")
            self.drawn[state.folder] = time.monotonic()
