"""Batches. The equations lie on the device as one text, and a row is a start and a length in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from experiments.lab.data import Equations
from experiments.lab.encoded import Encoded, cut
from experiments.lab.settings import Settings
from minigpt import backend
from minigpt.backend import Array

PERIOD = 100  # steps whose rows are drawn together, from the stream (seed, BATCHES, period)
BATCHES = 1
# A batch of equations comes from one quarter of them by length, so that it needs little padding.
# Narrower groups save more, but make a batch all of one shape, and then models learn more slowly.
LENGTH_GROUPS = 4
CUT_TOKENS = {"cpu": 2**15, "gpu": 2**22}  # several batches are cut at once, which saves calls


class Pool(NamedTuple):
    """Where one task's equations lie in the text."""

    starts: Array  # shortest equation first
    lengths: Array


class Batch(NamedTuple):
    tokens: Array  # (R, B, T)
    targets: Array
    counts: Array  # (R,), on the host: the targets of each run


class Batches:
    """A step's batch depends on the run's settings and the step, not on what came before."""

    def __init__(self, runs: Sequence[Settings], sets: Iterable[Mapping[str, Equations]]) -> None:
        """`sets` has each run's training equations, by task."""
        self.runs = runs
        self.pools: list[list[Pool]] = []  # for each run, for each task
        texts, offset = [], 0
        for settings, each in zip(runs, sets, strict=True):
            self.pools.append([])
            for equations in each.values():
                own = Encoded(equations, settings.alphabet)
                order = np.argsort(own.lengths, kind="stable")
                self.pools[-1].append(Pool(offset + own.starts[order], own.lengths[order]))
                # A window that starts near the end wraps around to the first equations.
                texts.append(np.resize(own.tokens, len(own.tokens) + settings.context))
                offset += len(texts[-1])
        self.device = runs[0].device
        self.text = backend.to_device(np.concatenate(texts), self.device)

    def between(self, first: int, end: int, origins: Mapping[int, float]) -> Iterator[Batch]:
        """The batches of steps `first` to `end` - 1.

        `origins` holds, for each run that takes part, the step from which its curriculum counts.
        """
        for period in range(first // PERIOD, (end - 1) // PERIOD + 1):
            drawn = [_draw(self.runs[r], self.pools[r], period, origins[r]) for r in origins]
            host = np.stack(drawn, axis=2)  # (2, PERIOD, R, B)
            starts, lengths = backend.to_device(host, self.device)
            longest, counts = host[1].max(axis=(1, 2)).tolist(), (host[1] - 1).sum(axis=2)
            steps = range(max(first - period * PERIOD, 0), min(end - period * PERIOD, PERIOD))
            at_once = max(1, CUT_TOKENS[self.device] // (host[1, 0].size * max(longest)))
            for at in steps:
                if (nth := (at - steps.start) % at_once) == 0:
                    some = slice(at, min(at + at_once, steps.stop))
                    columns = max(longest[some])
                    tokens, targets = cut(self.text, starts[some], lengths[some], columns)
                own = np.s_[nth, :, :, : longest[at] - 1]
                yield Batch(tokens[own], targets[own], counts[at])


def _draw(settings: Settings, pools: list[Pool], period: int, origin: float) -> Array:
    """Starts and lengths, (2, PERIOD, B)."""
    random = np.random.default_rng([settings.seed, BATCHES, period])
    B = settings.batch
    # B evenly spaced marks with one random shift: each task gets its share of rows, to within one.
    marks = (np.arange(B) + random.random((PERIOD, 1))) / B
    ends = settings.plan.shares(period * PERIOD + np.arange(PERIOD) - origin).cumsum(axis=1)[:, :-1]
    tasks = (marks[:, :, None] >= ends[:, None, :]).sum(axis=2)

    places = random.random((PERIOD, B))
    rounds = np.tile(np.arange(LENGTH_GROUPS), (PERIOD // LENGTH_GROUPS, 1))
    groups = random.permuted(rounds, axis=1).reshape(PERIOD, 1)  # each round visits every group
    rows = np.empty((2, PERIOD, B), np.int64)
    for task, pool in enumerate(pools):
        if settings.batching == "windows":
            starts = pool.starts.min() + (places * pool.lengths.sum()).astype(np.int64)
            lengths = np.full_like(starts, settings.context + 1)
        else:
            count = len(pool.starts)
            index = (groups * count + (places * count).astype(np.int64)) // LENGTH_GROUPS
            starts, lengths = pool.starts[index], pool.lengths[index]
        np.copyto(rows, [starts, lengths], where=tasks == task)
    return rows
