"""The training loop, for one run or a stack of R runs of one shape."""

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy

import numpy as np
from threadpoolctl import threadpool_limits

from experiments.lab.data.batches import Batches
from experiments.lab.data.sets import Sets
from experiments.lab.settings import Settings
from experiments.lab.training import checkpoints, evaluation, stopping
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import CHECK_EVERY, State
from experiments.lab.training.steps import take_steps
from minigpt.kernels.fast import compare_afresh

_LATEST_SETS: list[Sets] = []  # held, since a sweep's next runs can mostly share them


@contextmanager
def reproducible() -> Iterator[None]:
    """One BLAS thread, so that results do not depend on the cores. And no overflow warnings,
    because a run that diverges says so itself."""
    with threadpool_limits(1), np.errstate(all="ignore"):
        yield


@reproducible()
def loop(states: Sequence[State], monitor: Monitor, cores: int = 1) -> None:
    """Trains each run to its end. It pauses now and then, to check, score and save each."""
    with _timed(states):
        batches = Batches([x.settings for x in states], [x.sets.train for x in states])
    _LATEST_SETS[:] = [state.sets for state in states]
    compare_afresh()
    for state in states:
        checkpoints.lock_folder(state)

    while unfinished := [state for state in states if not state.stopped]:
        step = min(state.step for state in unfinished)  # resumed runs that are behind catch up
        going = [state for state in unfinished if state.step == step]
        snapshots = {state: copy(state) for state in going}
        curriculum_starts = {states.index(state): state.curriculum_start for state in going}
        end = _next_pause(states[0].settings, step)
        with _timed(going, in_steps=True):
            take_steps(going, batches, curriculum_starts, end, cores, monitor.step)
        for state in going:
            _pause(state, snapshots[state])
            monitor.pause(state, stacked=len(going))


def _pause(state: State, before: State) -> None:
    """Checks, scores and saves a run. `before` is the run as it was at its last pause."""
    with _timed([state]):
        fired = stopping.check(state)
        if state.stopped == "diverged":
            return
        if fired or state.stopped or state.step % state.settings.evaluate_every == 0:
            checkpoints.save_model(state)  # first, since scoring can take long
            evaluation.evaluate(state, fired)
    checkpoints.save_what_is_due(state, before)
    if state.stopped:
        checkpoints.save_result(state, evaluation.record_of(state))


def _next_pause(settings: Settings, step: int) -> int:
    landmark = settings.fork_step if step < settings.fork_step else settings.steps
    multiples = [(step // period + 1) * period for period in _periods(settings)]
    return min(landmark, *multiples)


def _periods(settings: Settings) -> tuple[int, ...]:
    """The loop pauses at each multiple of these numbers of steps."""
    keep_every = settings.keep_every or CHECK_EVERY
    return CHECK_EVERY, settings.evaluate_every, settings.checkpoint_every, keep_every


def stack_key(settings: Settings) -> Hashable:
    """Runs with equal keys can share the loop. Their tasks, data and seeds may differ."""
    model = settings.config, settings.dtype, settings.device, settings.compiled, settings.alphabet
    optimiser = settings.schedule, settings.clip, settings.weight_decay, settings.freeze
    return model, optimiser, settings.batch, _periods(settings)


@contextmanager
def _timed(states: Sequence[State], in_steps: bool = False) -> Iterator[None]:
    """Gives each run an equal share of the time that passes."""
    began = time.perf_counter()
    yield
    share = (time.perf_counter() - began) / len(states)
    for state in states:
        state.seconds += share
        if in_steps:
            state.step_seconds += share


def divergence_error(state: State) -> FloatingPointError:
    return FloatingPointError(
        f"the run diverged: its loss was {state.losses[-1]:.3g} at step {state.step:,}; "
        "try a lower --learning-rate in a new folder"
    )
