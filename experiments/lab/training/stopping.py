"""When a run ends: it diverges, takes its last step, or meets the study's early stopping."""

import math
from collections.abc import Sequence

import numpy as np

from experiments.lab.data.encoded import Encoded
from experiments.lab.training import scoring
from experiments.lab.training.state import CHECK_EVERY, Check, State
from experiments.lab.training.steps import stacked

# The stop rule, from the study's appendix E.
FIRST_CHECK = 2_000  # step
PATIENCE = 10  # checks in a row
GAIN = 2.5e-3  # the least change in a loss that counts
DIVERGED_LOSS = 100.0  # guessing among 20 tokens has a loss of 3


def check(state: State) -> str | None:
    """Sets `state.stopped` if the run ends here. If its stop rule fires, this returns why."""
    fired = None
    if _has_diverged(state):
        state.stopped = "diverged"
    elif _check_is_due(state):
        fired = _apply_rule(state)
    if state.step == state.settings.steps and not state.stopped:
        state.stopped = "steps"
    return fired


def reason(checks: Sequence[Check]) -> str | None:
    """The stop rule itself: why it fires after these checks, if it does."""
    best_train = best_validation = math.inf
    without_gain = above_best = 0  # checks in a row
    for _, train_loss, validation_loss in checks:
        if train_loss <= best_train - GAIN:
            best_train, without_gain = train_loss, 0
        else:
            without_gain += 1
        best_validation = min(best_validation, validation_loss)
        above_best = above_best + 1 if validation_loss >= best_validation + GAIN else 0
    if without_gain >= PATIENCE:
        return "plateau"
    return "overfitting" if above_best >= PATIENCE else None


def best_check(state: State) -> Check:
    return min(_checks_since_switch(state), key=lambda check: check.validation_loss)


def _apply_rule(state: State) -> str | None:
    stack = stacked(state.settings, [state.weights])
    loss = scoring.loss(stack, _validation_set(state), state.settings.watched_loss)
    state.checks += (Check(state.step, state.train_loss, loss),)
    if best_check(state).step == state.step:
        state.best_check_weights = state.weights
    if state.at_stop:  # the rule has fired already, and the run went on
        return None
    why = reason(_checks_since_switch(state))
    if why and state.awaits_switch:  # the rule starts the curriculum, and itself afresh
        state.switched, state.best_check_weights = state.step, None
    elif why and not state.settings.past_stop:
        state.stopped = why
    return why


def _checks_since_switch(state: State) -> list[Check]:
    return [check for check in state.checks if check.step > (state.switched or 0)]


def _has_diverged(state: State) -> bool:
    if not np.isfinite([state.train_loss, state.weights.sum(), state.square.sum()]).all():
        return True
    # Only at these steps, or how often a run is saved could change whether it diverges.
    is_due = state.step % CHECK_EVERY == 0 or state.step == state.settings.steps
    return is_due and state.train_loss > DIVERGED_LOSS


def _check_is_due(state: State) -> bool:
    if state.step < FIRST_CHECK or state.step % CHECK_EVERY != 0:
        return False
    if state.awaits_switch:
        return True
    # The rule is held off while a curriculum is still to change the task, and with it the loss.
    last_change, _ = state.settings.task_schedule.points[-1]
    is_steady = state.step - state.curriculum_start >= last_change + CHECK_EVERY
    return state.settings.stop_rule and is_steady


def _validation_set(state: State) -> Encoded:
    settings, sets = state.settings, state.sets
    task = settings.task_schedule.tasks[0] if state.awaits_switch else settings.ops
    in_windows = settings.study_validation and settings.batching == "windows"
    if in_windows and not settings.completion_loss:  # one joined text has only one prompt
        return sets.windows(task)
    return sets.encoded(sets.validation[task])
