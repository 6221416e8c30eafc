"""At each pause in training: has the run diverged, does the stop rule fire, is a score due?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from experiments.lab.records import Record
from experiments.lab.training import score
from experiments.lab.training.data import Data
from experiments.lab.training.state import CHECK_EVERY, Check, State, stacked
from experiments.lab.training.summary import Run, arithmetic, final_scores, history_points

# The stop rule of the study's appendix E, which looks every CHECK_EVERY steps.
FIRST_CHECK, PATIENCE, GAIN = 2_000, 10, 2.5e-3
DIVERGED_LOSS = 100.0  # guessing among 20 tokens has a loss of 3
Keep = Callable[[int, State], object]


@arithmetic()
def review(paused: Mapping[int, State], data: Sequence[Data], keep: Keep) -> dict[int, State]:
    """Of runs of one stack, by their places in it. Whatever is scored, is scored together.

    Scoring can take long, so `keep` is first given each state that is about to be scored.
    """
    states = {r: replace(s, stopped="diverged") if _diverged(s) else s for r, s in paused.items()}
    sound = [run for run, state in states.items() if not state.stopped]

    def these(chosen: Iterable[int]) -> list[Run]:
        return [(states[run], data[run]) for run in chosen]

    fired = {}
    if due := [run for run in sound if _check_due(states[run])]:
        for run, state in zip(due, _checked(these(due)), strict=True):
            states[run] = state
            if not state.at_stop and (why := stop_reason([c[1:] for c in state.current_checks])):
                fired[run] = why

    passing = {}
    for run, why in fired.items():
        state = states[run]
        if _waiting(state):  # the rule starts the curriculum instead, and itself afresh
            states[run] = replace(state, switched=state.step, best=None)
        elif state.settings.past_stop:
            passing[run] = replace(state, stopped=why), data[run]
        else:
            states[run] = replace(state, stopped=why)

    due = []
    for run in sound:
        state = states[run]
        if state.step == state.settings.steps:
            states[run] = state = replace(state, stopped=state.stopped or "steps")
        if run in fired or state.stopped or state.step % state.settings.evaluate_every == 0:
            due.append(run)
            keep(run, state)
    if passing:
        for run, scores in zip(passing, final_scores(list(passing.values())), strict=True):
            states[run] = replace(states[run], at_stop=scores)
    if due:
        for run, point in zip(due, history_points(these(due)), strict=True):
            states[run] = _with_point(states[run], point)
    return states


def _with_point(state: State, point: Record) -> State:
    """A rate that never falls can end a run in a spike, so such a run keeps its best weights."""
    state, s = replace(state, history=(*state.history, point)), state.settings
    keeps = s.cooldown == 0 and s.decay == 1 and state.best_step == state.step
    return replace(state, best_scored=state.weights) if keeps else state


def _diverged(state: State) -> bool:
    if not np.isfinite([state.train_loss, state.weights.sum(), state.square.sum()]).all():
        return True
    due = state.step % CHECK_EVERY == 0 or state.step == state.settings.steps
    return due and state.train_loss > DIVERGED_LOSS


def _waiting(state: State) -> bool:
    return bool(state.settings.switch_on_stop) and state.switched is None


def _check_due(state: State) -> bool:
    settings, step = state.settings, state.step
    # The rule is held off while a curriculum is still to change the task, and with it the loss.
    steady = step - state.origin >= settings.plan.points[-1][0] + CHECK_EVERY
    applies = _waiting(state) or (settings.stop_rule and steady)
    return applies and step % CHECK_EVERY == 0 and step >= FIRST_CHECK


def _checked(runs: Sequence[Run]) -> Iterable[State]:
    sets = []
    for state, data in runs:
        equations = data.first_validation if _waiting(state) else data.validation
        in_windows = state.settings.study_validation and state.settings.batching == "windows"
        sets.append({"": score.as_windows(equations) if in_windows else equations})
    found = score.losses_in_stack(stacked([state for state, _ in runs]), sets)
    for (state, _), losses in zip(runs, found, strict=True):
        check = Check(state.step, state.train_loss, losses[""]["validation_loss"])
        state = replace(state, checks=(*state.checks, check))
        yield replace(state, best=state.weights) if state.best_check.step == state.step else state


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
