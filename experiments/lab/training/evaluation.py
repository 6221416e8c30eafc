"""What goes into a run's record: the points of its history, and its scores on the test sets."""

from collections.abc import Callable
from dataclasses import asdict

from experiments.lab.data.attempts import Attempt, accuracy, scores
from experiments.lab.data.files import Equations
from experiments.lab.data.sets import IN_HISTORY
from experiments.lab.records import Record, best_point
from experiments.lab.settings import Settings
from experiments.lab.stats.embeddings import digit_measures
from experiments.lab.training import scoring, stopping
from experiments.lab.training.state import State
from experiments.lab.training.steps import stacked, training_stack
from listops import encode
from minigpt.backend import Array
from minigpt.stack import Stack, split

Tester = Callable[[Array], Record]  # from weights to their scores on the test sets


def evaluate(state: State, fired: str | None) -> None:
    """Adds a point to the history. `fired` is why the stop rule has just fired, if it has."""
    settings = state.settings
    if fired and settings.past_stop and state.switched != state.step:
        state.at_stop = _if_it_ends_here(state, _tester(state)) | {"stopped": fired}
    digits = _digit_embeddings(settings, state.weights)
    point = {
        "step": state.step,
        "tokens": state.tokens,
        "train_loss": state.train_loss,
        **_validation_scores(state),
        "digits": digit_measures(digits) if len(digits) else None,
    }
    state.history += (point,)
    # A rate that never falls can end a run in a spike, so such a run keeps its best weights.
    if settings.constant_rate and best_point(state.history, settings) is point:
        state.best_point_weights = state.weights


def record_of(state: State) -> Record:
    """What result.json holds, for a run that has ended."""
    settings, sets, test = state.settings, state.sets, _tester(state)
    at_best_point = None
    if state.best_point_weights is not None:
        at_best_point = {
            **test(state.best_point_weights),
            "step": best_point(state.history, settings)["step"],
            "digit_embeddings": _as_lists(_digit_embeddings(settings, state.best_point_weights)),
        }
    return {
        "identity": settings.identity,
        "training_version": settings.training_version,
        "settings": asdict(settings),
        "parameters": settings.parameters(),
        "parameters_without_embeddings": settings.parameters(embeddings=False),
        **_if_it_ends_here(state, test),
        "at_stop": state.at_stop,
        "at_best_point": at_best_point,
        "training_data": sets.facts,
        "outside_training": sets.text.count_outside(state.coverage, sets.test[settings.ops]),
        "checks": [check._asdict() for check in state.checks],
        "history": state.history,
        "device": settings.device,
        "compiled": type(training_stack([state])) is not Stack,
        "products": "float16" if state.used_float16 else settings.dtype,
        "step_seconds": state.step_seconds,
        "seconds": state.seconds,
    }


def _if_it_ends_here(state: State, test: Tester) -> Record:
    """The part of a record that depends on where the run ends."""
    settings, sets = state.settings, state.sets
    stack = stacked(settings, [state.weights])
    at_best_check = on_file = None
    if state.best_check_weights is not None:
        at_best_check = test(state.best_check_weights) | {"step": stopping.best_check(state).step}
    if sets.file_test:
        on_file = sets.text.test_scores(_attempts(state, stack, sets.file_test), settings.context)
    on_triples = {
        task: {name: scores(_attempts(state, stack, part)) for name, part in parts.items()}
        for task, parts in sets.triples.items()
    }
    return {
        "steps": state.step,
        "tokens": state.tokens,
        "stopped": state.stopped,
        "switched": state.switched,
        **test(state.weights),
        "at_best": at_best_check,
        "file_held_out": on_file,
        "held_triples": on_triples or None,
        "digit_embeddings": _as_lists(_digit_embeddings(settings, state.weights)),
    }


def _validation_scores(state: State) -> Record:
    """The scores of a point in the history, on small sets."""
    sets, ops = state.sets, state.settings.ops
    stack = stacked(state.settings, [state.weights])
    by_task = {task: scores(_attempts(state, stack, part)) for task, part in sets.history.items()}
    for task, equations in sets.study_test.items():
        by_task[task].update(_study_scores(state, stack, equations[:IN_HISTORY]))
    losses = scoring.losses(stack, sets.encoded(sets.history[ops]))
    return {**by_task[ops], **losses, **_further_scores(state, stack), "by_task": by_task}


def _further_scores(state: State, stack: Stack) -> Record:
    """The accuracy on a sample of the training set, and the scores on --test-file."""
    sets = state.sets
    found = {"train_accuracy": accuracy(_attempts(state, stack, sets.train_sample))}
    if sets.further_test:
        made = scoring.attempts_anywhere(stack, sets.further_test, sets.text, sets.coverage)
        found.update({f"{name}_file": value for name, value in scores(made).items()})
    return found


def _tester(state: State) -> Tester:
    """A run's last weights are often also its best, and are then scored only once."""
    known: dict[bytes, Record] = {}

    def test(weights: Array) -> Record:
        key = weights.tobytes()
        if key not in known:
            known[key] = _test_scores(state, weights)
        return known[key]

    return test


def _test_scores(state: State, weights: Array) -> Record:
    settings, sets = state.settings, state.sets
    stack = stacked(settings, [weights])
    attempts = {task: _attempts(state, stack, part) for task, part in sets.test.items()}
    by_task = {task: sets.text.test_scores(attempts[task], settings.context) for task in attempts}
    for task, equations in sets.study_test.items():
        by_task[task].update(_study_scores(state, stack, equations))
    losses = scoring.losses(stack, sets.encoded(sets.validation[settings.ops]))
    found = {**by_task[settings.ops], **losses, **_further_scores(state, stack)}
    found["by_task"] = by_task
    if sets.study_test:
        found["validation_loss_windows"] = scoring.loss(stack, sets.windows(settings.ops))
    if sets.unseen is not None:
        on_unseen = [each for each in attempts[settings.ops] if each.equation in sets.unseen]
        found["accuracy_unseen"] = accuracy(on_unseen) if on_unseen else None
        found["unseen_count"] = len(on_unseen)
    return found


def _study_scores(state: State, stack: Stack, equations: Equations) -> Record:
    """The scores on a test set of the study's kind."""
    found = scores(_attempts(state, stack, equations))
    found["loss"] = scoring.loss(stack, state.sets.encoded(equations), "validation_loss_generated")
    return {f"study_{name}": value for name, value in found.items()}


def _attempts(state: State, stack: Stack, equations: Equations) -> list[Attempt]:
    return scoring.attempts(stack, state.sets.encoded(equations))


def _digit_embeddings(settings: Settings, weights: Array) -> Array:
    return split(weights, settings.config)["token_embedding"][encode(settings.digits)]


def _as_lists(rows: Array) -> list[list[float]]:
    """Goes through str, so that a float32 is written with no more digits than it has."""
    return [[float(str(x)) for x in row] for row in rows]
