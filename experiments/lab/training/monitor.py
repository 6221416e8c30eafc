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

from experiments.lab.display import progress, style
from experiments.lab.display.learning_curves import learning_curves
from experiments.lab.training.state import State
from listops import console
from listops.errors import BadInput, notice

DRAW_EVERY = 10.0  # seconds for each run of a stack, at least, so that drawing costs little


@dataclass
class Monitor:
    format: str | None = None  # of the picture in a run's folder, if it gets one
    lines: bool = False  # whether each evaluation prints a line, as suits a log
    bar: "tqdm[Any] | None" = None
    drawn_at: dict[Path, float] = field(default_factory=dict)  # by folder

    def __post_init__(self) -> None:
        if self.format not in (None, *style.FORMATS):
            raise BadInput(f"format must be one of {', '.join(style.FORMATS)}, not {self.format!r}")

    @contextmanager
    def watching(self, state: State, show_progress: bool) -> Iterator[None]:
        """Follows a lone run, which gets a bar of its own and has its first scores drawn."""
        self.lines = show_progress and not progress.on_screen()
        self.drawn_at = {state.folder: -math.inf}
        self.bar = progress.bar(
            state.folder.name,
            initial=state.step,
            total=state.settings.steps,
            unit="step",
            delay=0.1,  # no bar before the first step, so that an error stands alone
            disable=self.lines or not show_progress,
        )
        with self.bar:
            yield

    def step(self) -> None:
        if self.bar is not None:
            self.bar.update()

    def pause(self, state: State, stacked: int) -> None:
        """`stacked` is how many runs train together. Each has counted only its share of time."""
        seconds_left = stacked * state.seconds / state.step * (state.settings.steps - state.step)
        self.drawn_at.setdefault(state.folder, time.monotonic())
        scores = f"loss {state.train_loss:.4f}"
        if state.history:
            scores += f", accuracy {state.history[-1]['accuracy']:.3f}"
        if self.bar is not None:
            self.bar.set_postfix_str(scores, refresh=False)
        was_scored = bool(state.history) and state.history[-1]["step"] == state.step
        if was_scored and self.lines:
            _print_line(state, scores, seconds_left)
        if was_scored and self.format and self._picture_is_due(state, seconds_left):
            self._draw(state)

    def _picture_is_due(self, state: State, seconds_left: float) -> bool:
        if state.stopped:
            return True
        since_last = time.monotonic() - self.drawn_at[state.folder]
        return min(since_last, seconds_left) > DRAW_EVERY * len(self.drawn_at)

    def _draw(self, state: State) -> None:
        try:
            figure = learning_curves(state.settings, state.history)
            style.save(figure, state.folder / f"learning.{self.format}")
        except OSError as error:  # no reason to end a run
            notice(f"a run's learning curves were not drawn: {console.cause_of(error)}")
        self.drawn_at[state.folder] = time.monotonic()


def _print_line(state: State, scores: str, seconds_left: float) -> None:
    if state.stopped:
        outlook = f"end: {state.stopped}"
    else:
        outlook = f"about {tqdm.format_interval(seconds_left)} to the last step"
    place = f"step {state.step:,} of {state.settings.steps:,}"
    line = f"{state.folder.name}: {place}, {scores}; {outlook}\n"
    print(line, end="", file=sys.stderr, flush=True)  # in one write, as workers share the stream
