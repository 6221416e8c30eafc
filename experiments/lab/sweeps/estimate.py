"""How long runs will take, from a few steps of each shape on this machine."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from experiments.lab.sweeps.stacks import most_at_once, stacks
from experiments.lab.training import data
from experiments.lab.training.batches import LENGTH_GROUPS, Batches
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import first_state, on_device
from experiments.lab.training.summary import arithmetic
from minigpt import backend

SAMPLE = 1_000  # training equations


def seconds(planned: Sequence[Settings]) -> float:
    """For one worker, if no run stops early."""
    measured: dict[tuple[object, ...], tuple[float, float, float]] = {}
    total = 0.0
    for stack in _as_they_fit(planned):
        s = stack[0]
        key = s.config, s.dtype, s.batch, s.batching, s.depth, s.operands, s.no_steps, len(stack)
        if key not in measured:
            measured[key] = _measure(s, len(stack))
        step, drawing, scoring = measured[key]
        total += s.steps * step
        for s in stack:
            watched = min(data.WATCHED_EQUATIONS, s.validation_equations)
            scored = s.test_equations + watched * -(-s.steps // s.evaluate_every)
            total += scored * len(s.operations | {s.ops}) * scoring
            total += s.train_equations * len(s.plan.tasks) * drawing
    return total


def _as_they_fit(planned: Sequence[Settings]) -> Iterator[list[Settings]]:
    for job in stacks(planned):
        size = most_at_once(job[0])
        yield from (job[at : at + size] for at in range(0, len(job), size))


def _measure(settings: Settings, runs: int) -> tuple[float, float, float]:
    """Seconds for a step of the stack, for drawing an equation, and for scoring one."""
    small = replace(settings, train_equations=SAMPLE, validation_equations=1, test_equations=1)
    sample = data.held_out_for(settings, settings.ops, "test", min(settings.test_equations, 100))
    state = first_state(replace(small, steps=100))  # enough for the steps that are timed
    began = time.perf_counter()
    sets = data.load(small)
    drawing = (time.perf_counter() - began) / SAMPLE / len(small.plan.tasks)

    stack, adam = on_device([state] * runs)
    batches = Batches([small] * runs, [sets] * runs)
    # Rows visit each length group a few times; windows are all alike.
    count = 5 * LENGTH_GROUPS if small.batching == "rows" else 1
    tokens, everyone = 0, dict.fromkeys(range(runs), 0)
    with arithmetic():
        stack.loss_and_gradient(*next(batches.between(0, 1, everyone))[:2])  # compiles and compares
        began = time.perf_counter()
        for batch in batches.between(0, count, everyone):
            adam.update(stack.loss_and_gradient(batch.tokens, batch.targets)[1])
            tokens += batch.counts.sum()
        backend.to_host(stack.buffer)
        step = (time.perf_counter() - began) / count
    # Decoding a token costs about as much as training on one. Past the context it costs a forward
    # pass, a third of a training step, over a whole window.
    lengths = np.array([len(equation) for equation in sample])
    work = (lengths + np.maximum(lengths - small.context, 0) * small.context / 3).mean()
    return step, drawing, float(step * count / tokens * work)
