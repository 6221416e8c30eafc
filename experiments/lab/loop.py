"""The training loop, for one run or a stack of R runs of one shape."""

import os
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy

import numpy as np
from threadpoolctl import threadpool_limits

from experiments.lab import evaluation, folders, stopping
from experiments.lab.batches import Batches
from experiments.lab.data import Data
from experiments.lab.display import Display
from experiments.lab.settings import Settings
from experiments.lab.state import CHECK_EVERY, State
from experiments.lab.stepping import take_steps
from minigpt.kernels.fast import compare_afresh

_LATEST_DATA: list[Data] = []  # held, since a sweep's next runs mostly have the same


@contextmanager
def reproducible() -> Iterator[None]:
    """One BLAS thread, so that results do not depend on the cores. And no overflow warnings,
    because a run that diverges says so itself."""
    with threadpool_limits(1), np.errstate(all="ignore"):
        yield


@reproducible()
def loop(states: Sequence[State], display: Display, cores: int = 1) -> None:
    """Trains each run to its end, and saves it in its folder on the way."""
    s = states[0].settings
    with _timed(states, "seconds"):
        batches = Batches([x.settings for x in states], [x.data.train for x in states])
    _LATEST_DATA[:] = [state.data for state in states]
    compare_afresh()
    for state in states:
        folders.claim(state)

    while unfinished := [state for state in states if not state.stopped]:
        step = min(state.step for state in unfinished)  # resumed runs that are behind catch up
        going = [state for state in unfinished if state.step == step]
        before = {state: copy(state) for state in going}
        origins = {states.index(state): state.origin for state in going}
        with _timed(going, "seconds", "step_seconds"):
            take_steps(going, batches, origins, _next_pause(s, step), cores, display.step)
        for state in going:
            _pause(state, before[state], display)


def _pause(state: State, before: State, display: Display) -> None:
    """Checks, scores and saves a run. `before` is the run as it was at its last pause."""
    with _timed([state], "seconds"):
        fired = stopping.check(state)
        if state.stopped == "diverged":
            return
        if fired or state.stopped or state.step % state.settings.evaluate_every == 0:
            folders.save_model(state)  # first, since scoring can take long
            evaluation.evaluate(state, fired)
    folders.save(state, before)
    if state.stopped:
        folders.save_result(state, evaluation.record_of(state))
    display.pause(state)


def _next_pause(s: Settings, step: int) -> int:
    end = s.fork if step < s.fork else s.steps
    return min(end, *((step // n + 1) * n for n in _periods(s)))


def _periods(s: Settings) -> tuple[int, ...]:
    return CHECK_EVERY, s.evaluate_every, s.checkpoint_every, s.keep_every or CHECK_EVERY


def stack_key(s: Settings) -> Hashable:
    """Runs with equal keys can share the loop. Their tasks, data and seeds may differ."""
    optimiser = s.schedule, s.clip, s.weight_decay, s.freeze
    return s.config, s.dtype, s.device, s.compiled, s.alphabet, s.batch, optimiser, _periods(s)


@contextmanager
def _timed(states: Sequence[State], *clocks: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    each = (time.perf_counter() - began) / len(states)
    for state in states:
        vars(state).update({clock: getattr(state, clock) + each for clock in clocks})


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def divergence(state: State) -> FloatingPointError:
    return FloatingPointError(
        f"the run diverged: its loss was {state.losses[-1]:.3g} at step {state.step:,}; "
        "try a lower --learning-rate in a new folder"
    )
