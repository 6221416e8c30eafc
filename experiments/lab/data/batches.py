"""Training batches. All equations lie on the device in one array, and a row is a span of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from experiments.lab.data.encoded import Encoded, cut
from experiments.lab.data.files import Equations
from experiments.lab.data.sets import text_of
from experiments.lab.settings import Settings
from minigpt import backend
from minigpt.backend import Array
from minigpt.layers import NO_TARGET

PERIOD = 100  # steps whose rows are drawn together
PURPOSE = 1  # keeps the batches' random stream apart from any other of the same seed
# A batch of equations comes from one quarter of them by length, so that it needs little padding.
# Narrower groups save more, but make a batch all of one shape, and then models learn more slowly.
LENGTH_GROUPS = 4
CUT_TOKENS = {"cpu": 2**15, "gpu": 2**22}  # several batches are cut at once, which saves calls


class Spans(NamedTuple):
    """Where one task's equations lie in the joined tokens, shortest first."""

    starts: Array
    lengths: Array


class Batch(NamedTuple):
    tokens: Array  # (R, B, T)
    targets: Array
    counts: Array  # (R,), on the host: how many tokens each run predicts


class Batches:
    """The batches of R runs. Each depends on its run's settings and its step, and on no other."""

    def __init__(self, runs: Sequence[Settings], sets: Iterable[Mapping[str, Equations]]) -> None:
        """`sets` has each run's training equations, by task."""
        self.runs, self.device = runs, runs[0].device
        self.spans: list[list[Spans]] = []  # for each run, for each task
        parts, as_targets, offset = [], [], 0
        for settings, by_task in zip(runs, sets, strict=True):
            self.spans.append([])
            for equations in by_task.values():
                encoded = Encoded(equations, text_of(settings))
                order = np.argsort(encoded.lengths, kind="stable")
                self.spans[-1].append(Spans(offset + encoded.starts[order], encoded.lengths[order]))
                # A window that starts near the end wraps around to the first equations.
                parts.append(np.resize(encoded.tokens, len(encoded.tokens) + settings.context))
                as_targets.append(parts[-1])
                if settings.completion_loss:
                    counts = np.resize(encoded.is_generated, len(parts[-1]))
                    as_targets[-1] = np.where(counts, parts[-1], NO_TARGET)
                offset += len(parts[-1])
        self.joined = backend.to_device(np.concatenate(parts), self.device)
        self.as_targets = None  # the same, but for the tokens that count toward no loss
        if any(settings.completion_loss for settings in runs):
            self.as_targets = backend.to_device(np.concatenate(as_targets), self.device)

    def between(
        self, first: int, end: int, curriculum_starts: Mapping[int, float]
    ) -> Iterator[Batch]:
        """The batches of steps `first` to `end` - 1.

        `curriculum_starts` has each run that takes part, by its index, with the step from which
        its curriculum counts.
        """
        for period in range(first // PERIOD, (end - 1) // PERIOD + 1):
            drawn = [
                _draw_rows(self.runs[index], self.spans[index], period, start)
                for index, start in curriculum_starts.items()
            ]
            wanted = slice(max(first - period * PERIOD, 0), end - period * PERIOD)
            yield from self._cut(np.stack(drawn, axis=2)[:, wanted])

    def _cut(self, rows: Array) -> Iterator[Batch]:
        """`rows` has their starts and their lengths: (2, steps, R, B)."""
        _, lengths = rows
        longest = lengths.max(axis=(1, 2)).tolist()  # of each step
        counts = (lengths - 1).sum(axis=2)
        on_device = backend.to_device(rows, self.device)
        at_once = max(1, CUT_TOKENS[self.device] // (lengths[0].size * max(longest)))
        for first in range(0, len(longest), at_once):
            steps = slice(first, first + at_once)
            places = on_device[0, steps], on_device[1, steps], max(longest[steps])
            tokens, targets = cut(self.joined, *places)
            if self.as_targets is not None:
                _, targets = cut(self.as_targets, *places)
            for at, length in enumerate(longest[steps]):
                unpadded = np.s_[at, :, :, : length - 1]
                yield Batch(tokens[unpadded], targets[unpadded], counts[first + at])


def _draw_rows(
    settings: Settings, spans_by_task: list[Spans], period: int, curriculum_start: float
) -> Array:
    """The starts and the lengths of one run's rows in one period: (2, PERIOD, B)."""
    random = np.random.default_rng([settings.seed, PURPOSE, period])
    B = settings.batch

    # B evenly spaced marks with one random shift: each task gets its share of rows, to within one.
    marks = (np.arange(B) + random.random((PERIOD, 1))) / B
    steps = period * PERIOD + np.arange(PERIOD)
    borders = settings.task_schedule.shares(steps - curriculum_start).cumsum(axis=1)[:, :-1]
    task_of_row = (marks[:, :, None] >= borders[:, None, :]).sum(axis=2)

    places = random.random((PERIOD, B))  # from 0 to 1, within the text or the group of lengths
    rounds = np.tile(np.arange(LENGTH_GROUPS), (PERIOD // LENGTH_GROUPS, 1))
    groups = random.permuted(rounds, axis=1).reshape(PERIOD, 1)  # each round visits every group
    rows = np.empty((2, PERIOD, B), np.int64)
    for task, spans in enumerate(spans_by_task):
        if settings.batching == "windows":
            starts = spans.starts.min() + (places * spans.lengths.sum()).astype(np.int64)
            lengths = np.full_like(starts, settings.context + 1)
        else:
            count = len(spans.starts)
            chosen = (groups * count + (places * count).astype(np.int64)) // LENGTH_GROUPS
            starts, lengths = spans.starts[chosen], spans.lengths[chosen]
        np.copyto(rows, [starts, lengths], where=task_of_row == task)
    return rows
