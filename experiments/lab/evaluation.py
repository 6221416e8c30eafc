"""The scores that go into a run's record."""

import platform
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from itertools import chain

from experiments.lab import score, stopping
from experiments.lab.data import IN_HISTORY, Equations
from experiments.lab.digits import digit_measures
from experiments.lab.records import Record, best_point
from experiments.lab.settings import Settings
from experiments.lab.state import State, stacked, training_stack
from listops import encode
from minigpt import backend
from minigpt.backend import Array
from minigpt.stack import Stack, split

Tester = Callable[[Array], Record]  # weights -> their scores on the test sets


def evaluate(state: State, fired: str | None) -> None:
    """Adds a point to the history, and notes the scores of a run that passes its stop rule."""
    s = state.settings
    if fired and s.past_stop and state.switched != state.step:
        state.at_stop = _at_the_end(state, _tester(state)) | {"stopped": fired}
    point = {"step": state.step, "tokens": state.tokens, "train_loss": state.train_loss}
    digits = None if s.examples else digit_measures(_digits(s, state.weights))
    state.history += (point | _scores(state, state.weights, test=False) | {"digits": digits},)
    # A rate that never falls can end a run in a spike, so such a run keeps its best weights.
    if s.constant_rate and best_point(state.history) is state.history[-1]:
        state.best_scored = state.weights


def record_of(state: State) -> Record:
    """What result.json holds, for a run that has ended."""
    s, tested, at_best_point = state.settings, _tester(state), None
    if state.best_scored is not None:
        at_best_point = tested(state.best_scored) | {"step": best_point(state.history)["step"]}
        at_best_point["digit_embeddings"] = _as_written(_digits(s, state.best_scored))
    return {
        "identity": s.identity,
        "training_version": s.training_version,
        "settings": asdict(s),
        "parameters": s.parameters(),
        "parameters_without_embeddings": s.parameters(embeddings=False),
        **_at_the_end(state, tested),
        "at_stop": state.at_stop,
        "at_best_point": at_best_point,
        "training_data": state.data.facts,
        "outside_training": {} if s.examples else _outside(state),
        "checks": [check._asdict() for check in state.checks],
        "history": state.history,
        "device": s.device,
        "compiled": type(training_stack([state])) is not Stack,
        "products": "float16" if state.halves else s.dtype,
        "versions": _versions(s.device),
        "step_seconds": state.step_seconds,
        "seconds": state.seconds,
    }


def _tester(state: State) -> Tester:
    """A run's last weights are often also its best, and are then scored only once."""
    found: dict[bytes, Record] = {}

    def tested(weights: Array) -> Record:
        if (key := weights.tobytes()) not in found:
            found[key] = _scores(state, weights, test=True)
        return found[key]

    return tested


def _at_the_end(state: State, tested: Tester) -> Record:
    """The part of a record that depends on where the run ends."""
    s, data, at_best = state.settings, state.data, None
    if state.best is not None:
        at_best = tested(state.best) | {"step": stopping.best_check(state).step}
    stack = stacked(s, [state.weights])
    others = {name: score.attempts(stack, data.encoded(x)) for name, x in data.others.items()}
    on_file = others.pop(("file", "held out"), None)
    triples: Record = {task: {} for task, _ in others}
    for (task, kind), tried in others.items():
        triples[task][kind] = score.scores(tried)
    return {
        "steps": state.step,
        "tokens": state.tokens,
        "stopped": state.stopped,
        "switched": state.switched,
        **tested(state.weights),
        "at_best": at_best,
        "file_held_out": score.scores(on_file, s.context) if on_file else None,
        "held_triples": triples or None,
        "digit_embeddings": _as_written(_digits(s, state.weights)),
    }


def _scores(state: State, weights: Array, test: bool) -> Record:
    """Scores on the test sets, or else on the smaller sets of a point in the history."""
    s, data, stack = state.settings, state.data, stacked(state.settings, [weights])
    detailed = test and not s.examples
    to_write, to_read = (data.test, data.validation) if test else (data.history, data.history)
    tried = {task: score.attempts(stack, data.encoded(x)) for task, x in to_write.items()}
    by_task = {task: score.scores(x, s.context if detailed else None) for task, x in tried.items()}
    for task, equations in data.study_test.items():
        sample = data.encoded(equations if test else equations[:IN_HISTORY])
        theirs = score.scores(score.attempts(stack, sample))
        (theirs["loss"],) = score.losses(stack, sample, ["validation_loss_generated"]).values()
        by_task[task] |= {f"study_{name}": value for name, value in theirs.items()}
    found = by_task[s.ops] | score.losses(stack, data.encoded(to_read[s.ops]))
    found["by_task"] = by_task
    if test and data.study_test:
        in_windows = score.losses(stack, data.windows(s.ops), ["validation_loss"])
        found["validation_loss_windows"] = in_windows["validation_loss"]
    return found | _on_unseen(tried[s.ops], state) if detailed else found


def _outside(state: State) -> dict[str, int]:
    s, reach, task = state.settings, state.reach, state.settings.task()
    causes = Counter(filter(None, (reach.beyond(e, task) for e in state.data.test[s.ops])))
    return dict(causes.most_common())


def _on_unseen(tried: Sequence[score.Attempt], state: State) -> Record:
    data, ops = state.data, state.settings.ops
    unseen = data.once("unseen", lambda: _unseen(data.test[ops], chain(*data.train.values())))
    own = [attempt for attempt in tried if attempt.equation in unseen]
    accuracy = score.scores(own)["accuracy"] if own else None
    return {"accuracy_unseen": accuracy, "unseen_count": len(own)}


def _unseen(test: Equations, train: Iterable[str]) -> set[str]:
    """The test equations none of whose nested steps occurs anywhere in a training equation."""

    def stages(equations: Iterable[str]) -> list[str]:
        return ">".join([equation[1:-3] for equation in equations]).split(">")

    seen = {stage for stage in stages(test) if stage.count("(") > 1}.intersection(stages(train))
    return {equation for equation in test if seen.isdisjoint(stages([equation]))}


def _digits(s: Settings, weights: Array) -> Array:
    return split(weights, s.config)["token_embedding"][encode(s.digits)]


def _as_written(rows: Array) -> list[list[float]]:
    """Goes through str, so that a float32 is written with no more digits than it has."""
    return [[float(str(x)) for x in row] for row in rows]


def _versions(device: str) -> Record:
    found: Record = {"python": platform.python_version(), "minigpt-listops": None}
    found |= {each.__name__: each.__version__ for each in map(backend.module, ("cpu", device))}
    with suppress(metadata.PackageNotFoundError):  # run from a checkout
        found["minigpt-listops"] = metadata.version("minigpt-listops")
    return found
