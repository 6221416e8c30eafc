"""At each pause in training: has the run diverged, does the stop rule fire, is a score due?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from experiments.lab.training import score
from experiments.lab.training.data import Data
from experiments.lab.training.state import Check, State
from experiments.lab.training.summary import arithmetic, final_scores, history_point

# The stop rule of the study's appendix E.
CHECK_EVERY, FIRST_CHECK, PATIENCE, GAIN = 100, 2_000, 10, 2.5e-3
DIVERGED_LOSS = 100.0  # guessing among 20 tokens has a loss of 3


@arithmetic()
def review(state: State, data: Data) -> State:
    settings, step = state.settings, state.step
    train_loss = float(state.losses[-CHECK_EVERY:].mean())
    check_due = step % CHECK_EVERY == 0
    if not np.isfinite([train_loss, state.weights.sum(), state.square.sum()]).all():
        return replace(state, stopped="diverged")
    if (check_due or step == settings.steps) and train_loss > DIVERGED_LOSS:
        return replace(state, stopped="diverged")

    waiting = settings.switch_on_stop and state.switched is None
    # The rule is held off while a curriculum is still to change the task, and with it the loss.
    steady = step - state.origin >= settings.plan.points[-1][0] + CHECK_EVERY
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
