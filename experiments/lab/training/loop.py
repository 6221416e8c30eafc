"""The training loop, for one run or a stack of R runs of one shape. It writes nothing."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from experiments.lab.training import cores
from experiments.lab.training.batches import Batches
from experiments.lab.training.data import Data
from experiments.lab.training.review import Keep, review
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import CHECK_EVERY, State, from_device, on_device
from experiments.lab.training.summary import arithmetic


def pauses(
    starts: Sequence[State],
    data: Sequence[Data],
    tick: Callable[[int], Any] = lambda runs: None,
    keep: Keep = lambda run, state: None,
    share: cores.Share = cores.available,
) -> Iterator[dict[int, State]]:
    """At every pause, yields the states of the runs that moved, by their places in the stack.

    `tick` hears how many runs each step moved.
    """
    states, settings = list(starts), starts[0].settings
    if any(stack_key(state.settings) != stack_key(settings) for state in states):
        raise ValueError("runs in one stack must share their shape, batch size and optimiser")
    batches = Batches([state.settings for state in states], data)

    while unfinished := [state for state in states if not state.stopped]:
        # Resumed runs may stand at different steps: those behind catch up first.
        step = min(state.step for state in unfinished)
        going = {run: s for run, s in enumerate(states) if s.step == step and not s.stopped}
        end = settings.fork if step < settings.fork else settings.steps
        pause = min(end, *((step // n + 1) * n for n in _periods(settings)))

        began = time.perf_counter()
        stack, adam = on_device(list(going.values()))
        losses, tokens = [], np.zeros(len(going), np.int64)
        # Nothing in this loop waits for the device.
        with arithmetic(), cores.spread(settings, share()) as map_for:
            for batch in batches.between(step, pause, {run: s.origin for run, s in going.items()}):
                inputs, targets, counts = batch
                loss, gradient = stack.loss_and_gradient(inputs, targets, map_for(inputs))
                adam.update(gradient)
                losses.append(loss)
                tokens += counts
                tick(len(going))
        moved = from_device(list(going.values()), stack, adam, losses, tokens, began)
        paused = dict(zip(going, moved, strict=True))

        began = time.perf_counter()
        paused = review(paused, data, keep)
        seconds = (time.perf_counter() - began) / len(paused)
        for run, state in paused.items():
            states[run] = replace(state, seconds=state.seconds + seconds)
        yield {run: states[run] for run in paused}


def stack_key(s: Settings) -> Hashable:
    """Runs with equal keys can train as one array program. Tasks, data and seeds may differ."""
    optimiser = s.schedule, s.clip, s.weight_decay, s.freeze
    return s.config, s.dtype, s.device, s.batch, optimiser, _periods(s)


def _periods(s: Settings) -> tuple[int, ...]:
    """Training pauses at every multiple of any of these."""
    return CHECK_EVERY, s.evaluate_every, s.checkpoint_every, s.keep_every or CHECK_EVERY
