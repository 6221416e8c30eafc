"""When a run ends: it diverges, takes its last step, or meets the stop rule of appendix E."""

import math
from collections.abc import Sequence

import numpy as np

from experiments.lab import score
from experiments.lab.encoded import Encoded
from experiments.lab.state import CHECK_EVERY, Check, State, stacked

FIRST_CHECK, PATIENCE, GAIN = 2_000, 10, 2.5e-3
DIVERGED_LOSS = 100.0  # guessing among 20 tokens has a loss of 3


def check(state: State) -> str | None:
    """Sets `stopped` if the run ends here. If its stop rule fires, this returns why."""
    fired = None
    if _diverged(state):
        state.stopped = "diverged"
    elif _due(state):
        fired = _apply_rule(state)
    if state.step == state.settings.steps:
        state.stopped = state.stopped or "steps"
    return fired


def _apply_rule(state: State) -> str | None:
    stack = stacked(state.settings, [state.weights])
    (loss,) = score.losses(stack, _validation_set(state), ["validation_loss"]).values()
    state.checks += (Check(state.step, state.train_loss, loss),)
    if best_check(state).step == state.step:
        state.best = state.weights
    if state.at_stop or not (why := reason(_current(state))):
        return None
    if _waiting(state):  # the rule starts the curriculum instead, and itself afresh
        state.switched, state.best = state.step, None
    elif not state.settings.past_stop:
        state.stopped = why
    return why


def reason(checks: Sequence[Check]) -> str | None:
    """The stop rule itself."""
    best_train = best_validation = math.inf
    without_gain = above_best = 0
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
    return min(_current(state), key=lambda check: check.validation_loss)


def _current(state: State) -> list[Check]:
    return [check for check in state.checks if check.step > (state.switched or 0)]


def _diverged(state: State) -> bool:
    if not np.isfinite([state.train_loss, state.weights.sum(), state.square.sum()]).all():
        return True
    due = state.step % CHECK_EVERY == 0 or state.step == state.settings.steps
    return due and state.train_loss > DIVERGED_LOSS


def _waiting(state: State) -> bool:
    return state.origin == math.inf


def _due(state: State) -> bool:
    s, step = state.settings, state.step
    # The rule is held off while a curriculum is still to change the task, and with it the loss.
    steady = step - state.origin >= s.plan.points[-1][0] + CHECK_EVERY
    applies = _waiting(state) or (s.stop_rule and steady)
    return applies and step % CHECK_EVERY == 0 and step >= FIRST_CHECK


def _validation_set(state: State) -> Encoded:
    s = state.settings
    task = s.plan.tasks[0] if _waiting(state) else s.ops
    if s.study_validation and s.batching == "windows":
        return state.data.windows(task)
    return state.data.encoded(state.data.validation[task])
