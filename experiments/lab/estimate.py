"""How long runs will take, from a few steps of each shape on this machine."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.lab import data
from experiments.lab.batches import LENGTH_GROUPS, Batches
from experiments.lab.jobs import most_at_once, stacks
from experiments.lab.loop import reproducible
from experiments.lab.settings import Settings
from experiments.lab.state import first_state, to_device
from minigpt import backend

SAMPLE = 1_000  # training equations


def hours(planned: Iterable[Settings]) -> float:
    """The hours that one worker needs, if no run stops early."""
    measured: dict[tuple[object, ...], tuple[float, float, float]] = {}
    total = 0.0
    for stack in stacks(planned):
        s, size = stack[0], min(len(stack), most_at_once(stack[0]))
        lengths = s.batching, s.depth, s.operands, s.no_steps, s.data_digest
        key = s.config, s.dtype, s.batch, lengths, size
        step, drawing, scoring = measured[key] = measured.get(key) or _measure(s, size)
        for s in stack:
            points = min(data.IN_HISTORY, s.validation_equations) * -(-s.steps // s.evaluate_every)
            total += s.steps * step / size + s.train_equations * len(s.plan.tasks) * drawing
            total += (s.test_equations + points) * len({s.ops, *s.operations}) * scoring
    return total / 3600


@reproducible()
def _measure(s: Settings, runs: int) -> tuple[float, float, float]:
    """Seconds for a step of the stack, for drawing an equation, and for scoring one."""
    sample = min(SAMPLE, s.train_equations)
    small = replace(s, train_equations=sample, validation_equations=1, test_equations=1, steps=100)
    stack, adam = to_device([first_state(small, Path())] * runs)
    began = time.perf_counter()
    sets = data.load(small).train
    drawing = (time.perf_counter() - began) / sample / len(sets) * (not s.data_digest)

    batches, everyone = Batches([small] * runs, [sets] * runs), dict.fromkeys(range(runs), 0)
    count, tokens = 5 * LENGTH_GROUPS if s.batching == "rows" else 1, 0  # windows are all alike
    first = next(batches.between(0, 1, everyone))
    adam.update(stack.loss_and_gradient(first.tokens, first.targets)[1])  # compiles and compares
    began = time.perf_counter()
    for batch in batches.between(0, count, everyone):
        adam.update(stack.loss_and_gradient(batch.tokens, batch.targets)[1])
        tokens += batch.counts.sum()
    backend.to_host(stack.buffer)
    seconds = time.perf_counter() - began
    # Decoding a token costs about as much as training on one. Past the context it costs a forward
    # pass, a third of a training step, over a whole window.
    lengths = np.array([*map(len, data.held_out(s, s.ops, "test", min(s.test_equations, 100)))])
    work = (lengths + np.maximum(lengths - s.context, 0) * s.context / 3).mean()
    return seconds / count, drawing, float(seconds / tokens * work)
