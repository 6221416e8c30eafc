"""What runs show of themselves while they train: a bar or plain lines, and a picture."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Self

from tqdm import tqdm

from experiments.lab.records import Record
from experiments.lab.training.progress import on_screen
from experiments.lab.training.state import State
from listops import console
from listops.errors import notice

DRAW_EVERY = 10.0  # seconds, at least, so that drawing costs a run little
Draw = Callable[[Path, Record], object]  # given a run's folder, and its settings and history


class News(NamedTuple):
    """Of a run at a pause, small enough for a worker to send."""

    folder: Path
    step: int
    steps: int
    seconds: float
    scores: str
    stopped: str | None
    scored: Record | None  # its settings and history, if it was scored at this step

    @classmethod
    def of(cls, folder: Path, state: State) -> Self:
        scores, scored = f"loss {state.train_loss:.4f}", None
        for point in state.history[-1:]:
            scores += f", accuracy {point.get('study_accuracy', point['accuracy']):.3f}"
            if point["step"] == state.step:
                scored = {"settings": asdict(state.settings), "history": state.history}
        steps = state.settings.steps
        return cls(folder, state.step, steps, state.seconds, scores, state.stopped, scored)

    def line(self, name: str) -> str:
        left = tqdm.format_interval(self.seconds / self.step * (self.steps - self.step))
        end = f"end: {self.stopped}" if self.stopped else f"about {left} to the last step"
        return f"{name}: step {self.step:,} of {self.steps:,}, {self.scores}; {end}"


class Watch:
    def __init__(self, draw: Draw | None = None, quiet: bool = False) -> None:
        self.draw, self.quiet = draw, quiet
        self.about: dict[Path, str] = {}  # what sets a run of a sweep apart, beyond its name
        self._bars: dict[Path | None, tqdm[Any]] = {}  # a run's by its folder, or a whole sweep's
        self._drawn: dict[Path, float] = {}  # when

    @contextmanager
    def bar(self, folder: Path | None, total: int, done: int) -> Iterator["tqdm[Any]"]:
        """Of a run's training steps or, without a folder, of a sweep's runs."""
        # The delay keeps a run's bar away until its first step, so that an error stands alone.
        options: dict[str, Any] = {"desc": folder and folder.name, "unit": "step", "delay": 0.1}
        if folder is None:  # runs differ greatly in cost, so the time left is from the mean rate
            options = {"unit": "run", "smoothing": 0}
        hidden = self.quiet or not on_screen()
        with tqdm(total=total, initial=done, leave=False, disable=hidden, **options) as bar:
            self._bars[folder] = bar
            yield bar

    def say(self, line: str) -> None:
        """In place of a bar."""
        if not (self.quiet or on_screen()):
            print(line, file=sys.stderr, flush=True)

    def hear(self, news: News) -> None:
        about = self.about.get(news.folder, "")
        if (bar := self._bars.get(news.folder)) is not None:
            bar.set_postfix_str(news.scores, refresh=False)
            bar.update(news.step - bar.n)
        elif (bar := self._bars.get(None)) is not None and news.scored:
            bar.set_postfix_str(f"{news.folder.name.rpartition('-')[0]}{about}: {news.scores}")
        # A sweep's runs may be many and short, so their first picture waits too.
        first = -math.inf if news.folder in self._bars else time.monotonic()
        drawn = self._drawn.setdefault(news.folder, first)
        if news.scored:
            self.say(news.line(news.folder.name + about))
            if news.stopped or time.monotonic() > drawn + DRAW_EVERY:
                self._picture(news.folder, news.scored)

    def _picture(self, folder: Path, run: Record) -> None:
        try:
            if self.draw:
                self.draw(folder, run)
        except OSError as error:  # no reason to end a run
            notice(f"a run's learning curves were not drawn: {console.cause_of(error)}")
        self._drawn[folder] = time.monotonic()
