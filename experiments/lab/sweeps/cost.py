"""How long runs will take, from a few steps of each shape on this machine."""

import math
import time
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.lab.data.batches import LENGTH_GROUPS, Batches
from experiments.lab.data.sets import IN_HISTORY, sets_of, text_of
from experiments.lab.settings import Settings
from experiments.lab.sweeps.jobs import most_at_once, stacks
from experiments.lab.training.loop import reproducible
from experiments.lab.training.state import first_state
from experiments.lab.training.steps import to_device
from minigpt import backend

SAMPLE = 1_000  # training equations


class Seconds(NamedTuple):
    step: float  # of one run, which may share it with others in a stack
    drawing: float  # one equation
    scoring: float  # one equation


def hours(planned: Iterable[Settings]) -> float:
    """The hours that one worker needs, if no run stops early."""
    measured: dict[Hashable, Seconds] = {}
    total = 0.0
    for stack in stacks(planned):
        first = stack[0]
        at_once = min(len(stack), most_at_once(first))
        rows = first.batch, first.batching, first.depth, first.operands, first.no_steps
        key = first.config, first.dtype, rows, first.data_digest, at_once
        if key not in measured:
            measured[key] = _measure(first, at_once)
        total += sum(_of_run(settings, measured[key]) for settings in stack)
    return total / 3600


def _of_run(settings: Settings, seconds: Seconds) -> float:
    drawn = settings.train_equations * len(settings.task_schedule.tasks)
    points = math.ceil(settings.steps / settings.evaluate_every)
    in_history = points * min(IN_HISTORY, settings.validation_equations)
    scored = (in_history + settings.test_equations) * len(settings.scored_tasks)
    return settings.steps * seconds.step + drawn * seconds.drawing + scored * seconds.scoring


@reproducible()
def _measure(settings: Settings, runs: int) -> Seconds:
    """Times a stack of so many copies of one run."""
    sample = min(SAMPLE, settings.train_equations)
    small = replace(
        settings, train_equations=sample, validation_equations=1, test_equations=1, steps=100
    )
    stack, adam = to_device([first_state(small, Path())] * runs)
    began = time.perf_counter()
    train = sets_of(small).train
    drawing = 0 if settings.data_digest else (time.perf_counter() - began) / sample / len(train)

    batches = Batches([small] * runs, [train] * runs)
    curriculum_starts = dict.fromkeys(range(runs), 0)

    def take(steps: int) -> int:
        tokens_seen = 0
        for tokens, targets, counts in batches.between(0, steps, curriculum_starts):
            _, gradient = stack.loss_and_gradient(tokens, targets)
            adam.update(gradient)
            tokens_seen += int(counts.sum())
        backend.to_host(stack.buffer)  # waits for the device
        return tokens_seen

    take(1)  # compiles the step, and compares it with the formulas
    steps = 5 * LENGTH_GROUPS if settings.batching == "rows" else 1  # windows are all alike
    began = time.perf_counter()
    tokens_seen = take(steps)
    seconds = time.perf_counter() - began
    scoring = seconds / tokens_seen * _decoding_work(settings)
    return Seconds(seconds / steps / runs, drawing, scoring)


def _decoding_work(settings: Settings) -> float:
    """What it costs to decode a test equation, in tokens trained on.

    Decoding a token costs about as much as training on one. Past the context it costs a forward
    pass, which is a third of a training step, over a whole window.
    """
    test = text_of(settings).held_out(settings.ops, "test", min(settings.test_equations, 100))
    lengths = np.array(list(map(len, test)))
    past_context = np.maximum(lengths - settings.context, 0)
    return float((lengths + past_context * settings.context / 3).mean())
