"""The training loop, for one run or several of one shape. It yields states and writes nothing."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from experiments.lab import score
from experiments.lab.batches import Batch, Batches
from experiments.lab.data import Data
from experiments.lab.settings import Settings
from experiments.lab.state import Check, State, matching
from experiments.lab.summary import arithmetic, final_scores, history_point
from minigpt import Adam, backend
from minigpt.stack import Stack

CHECK_EVERY = 100
FIRST_CHECK = 2_000
PATIENCE = 10
GAIN = 2.5e-3
DIVERGED_LOSS = 100.0  # guessing among 20 tokens has a loss of 3


def stack_key(s: Settings) -> Hashable:
    """Runs with equal keys can train as one array program. Tasks, data and seeds may differ."""
    optimiser = s.schedule, s.clip, s.weight_decay, s.freeze
    return s.config, s.dtype, s.device, s.batch, optimiser, _periods(s)


def _periods(s: Settings) -> tuple[int, ...]:
    """Training pauses at every multiple of any of these."""
    return CHECK_EVERY, s.evaluate_every, s.checkpoint_every, s.keep_every or CHECK_EVERY


def train(
    starts: Sequence[State], data: Sequence[Data], tick: Callable[[int], Any] = lambda runs: None
) -> Iterator[tuple[int, State]]:
    """Yields (which run, its state) at every pause. `tick` hears how many runs each step moved."""
    states = list(starts)
    settings = states[0].settings
    if any(stack_key(state.settings) != stack_key(settings) for state in states):
        raise ValueError("runs in one stack must share their shape, batch size and optimiser")
    batches = Batches([state.settings for state in states], data)
    while going := [run for run, state in enumerate(states) if not state.stopped]:
        # Resumed runs may stand at different steps: those behind catch up first.
        step = min(states[run].step for run in going)
        which = [run for run in going if states[run].step == step]
        pause = min(
            settings.steps, *((step // period + 1) * period for period in _periods(settings))
        )
        upcoming = batches.between(step, pause, {run: _origin(states[run]) for run in which})
        began = time.perf_counter()
        with arithmetic():
            moved = _advance([states[r] for r in which], upcoming, tick)
            moved = [_review(state, data[run]) for run, state in zip(which, moved, strict=True)]
        each = (time.perf_counter() - began) / len(which)
        for run, state in zip(which, moved, strict=True):
            states[run] = replace(state, seconds=state.seconds + each)
            yield run, states[run]


def _origin(state: State) -> float:
    """A curriculum that waits for the stop rule has not begun, and so stays at its first task."""
    return (state.switched or np.inf) if state.settings.switch_on_stop else 0


def _advance(
    states: list[State], batches: Iterator[Batch], tick: Callable[[int], Any]
) -> list[State]:
    """The training steps themselves. Nothing inside the loop waits for the device."""
    s, began = states[0].settings, time.perf_counter()

    def stacked(name: str) -> backend.Array:
        return backend.to_device(np.stack([getattr(state, name) for state in states]), s.device)

    stack = Stack(s.config, stacked("weights"))
    adam = Adam(
        stack, s.schedule, s.weight_decay, clip=s.clip or None, frozen=matching(s, "freeze")
    )
    adam.steps, adam.mean, adam.square = states[0].step, stacked("mean"), stacked("square")

    step_losses, tokens = [], np.zeros(len(states), np.int64)
    for batch in batches:
        loss, gradient = stack.loss_and_gradient(batch.tokens, batch.targets)
        adam.update(gradient)
        step_losses.append(loss)
        tokens += batch.counts
        tick(len(states))

    arrays = stack.buffer, adam.mean, adam.square, np.stack(step_losses, axis=1)
    weights, mean, square, losses = map(backend.to_host, arrays)
    return [
        replace(
            state,
            weights=weights[run],
            mean=mean[run],
            square=square[run],
            losses=np.concatenate([state.losses, losses[run]]),
            tokens=state.tokens + int(tokens[run]),
            step_seconds=state.step_seconds + (time.perf_counter() - began) / len(states),
        )
        for run, state in enumerate(states)
    ]


def _review(state: State, data: Data) -> State:
    """Decides whether the run ends here, and adds to its history when that is due."""
    settings, step = state.settings, state.step
    train_loss = float(state.losses[-CHECK_EVERY:].mean())
    check_due = step % CHECK_EVERY == 0
    if not np.isfinite([train_loss, state.weights.sum(), state.square.sum()]).all():
        return replace(state, stopped="diverged")
    if (check_due or step == settings.steps) and train_loss > DIVERGED_LOSS:
        return replace(state, stopped="diverged")

    waiting = settings.switch_on_stop and state.switched is None
    # The rule is held off while a curriculum is still to change the task, and with it the loss.
    steady = step - _origin(state) >= settings.plan.points[-1][0] + CHECK_EVERY
    fired = None
    if check_due and step >= FIRST_CHECK and (waiting or (settings.stop_rule and steady)):
        state = _checked(state, data.first_validation if waiting else data.validation, train_loss)
        if not state.at_stop:
            fired = stop_reason([check[1:] for check in state.current_checks])
    if fired and waiting:  # the rule starts the curriculum instead, and itself afresh
        state = replace(state, switched=step, best=None)
    elif fired and settings.past_stop:
        state = replace(state, at_stop=final_scores(replace(state, stopped=fired), data))
    elif fired:
        state = replace(state, stopped=fired)
    if step == settings.steps:
        state = replace(state, stopped=state.stopped or "steps")
    if fired or state.stopped or step % settings.evaluate_every == 0:
        state = replace(state, history=(*state.history, history_point(state, data, train_loss)))
    return state


def _checked(state: State, equations: Sequence[str], train_loss: float) -> State:
    if state.settings.study_validation and state.settings.batching == "windows":
        loss = score.window_loss(state.model(), equations)
    else:
        loss = score.losses(state.model(), equations)["validation_loss"]
    state = replace(state, checks=(*state.checks, Check(state.step, train_loss, loss)))
    return replace(state, best=state.weights) if state.best_check.step == state.step else state


def stop_reason(checks: Sequence[tuple[float, float]]) -> str | None:
    """The stop rule, on the (training loss, validation loss) of each check so far."""
    best_train = best_validation = float("inf")
    without_gain = above_best = 0
    for train_loss, validation_loss in checks:
        if train_loss <= best_train - GAIN:
            best_train, without_gain = train_loss, 0
        else:
            without_gain += 1
        best_validation = min(best_validation, validation_loss)
        above_best = above_best + 1 if validation_loss >= best_validation + GAIN else 0
    if without_gain >= PATIENCE:
        return "plateau"
    return "overfitting" if above_best >= PATIENCE else None
