"""The scores that go into a run's record. Runs that are given together are scored as one stack."""

import platform
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import asdict
from importlib import metadata
from itertools import chain

from experiments.lab import score, stopping
from experiments.lab.data import IN_HISTORY
from experiments.lab.digits import digit_measures
from experiments.lab.records import Record, best_point
from experiments.lab.state import State, stacked
from listops import encode
from minigpt import backend
from minigpt.backend import Array
from minigpt.stack import split


def evaluate(states: Sequence[State], fired: Mapping[State, str]) -> None:
    """Adds a point to each history, and notes the scores of a run that passes its stop rule."""
    passing = [x for x in fired if x.settings.past_stop and x.switched != x.step]
    for state, scores in zip(passing, _at_the_end(passing), strict=True):
        state.at_stop = scores | {"stopped": fired[state]}
    for state, scores in zip(states, _scores(states, test=False), strict=True):
        point = {"step": state.step, "tokens": state.tokens, "train_loss": state.train_loss}
        digits = None if state.settings.examples else digit_measures(_digits(state))
        state.history += (point | scores | {"digits": digits},)
        # A rate that never falls can end a run in a spike, so such a run keeps its best weights.
        if state.settings.constant_rate and best_point(state.history) is state.history[-1]:
            state.best_scored = state.weights


def records_of(states: Sequence[State]) -> Iterator[Record]:
    """What result.json holds, for runs that have ended."""
    best = _with_weights(states, "best_scored")
    at_best = dict(zip(best, _scores([*best.values()], test=True), strict=True))
    for state, scores in zip(states, _at_the_end(states), strict=True):
        s = state.settings
        if state in best:
            at_best[state]["step"] = best_point(state.history)["step"]
            at_best[state]["digit_embeddings"] = _as_written(_digits(best[state]))
        yield {
            "identity": s.identity,
            "training_version": s.training_version,
            "settings": asdict(s),
            "parameters": s.parameters(),
            "parameters_without_embeddings": s.parameters(embeddings=False),
            **scores,
            "at_stop": state.at_stop,
            "at_best_point": at_best.get(state),
            "training_data": state.data.facts,
            "outside_training": {} if s.examples else _outside(state),
            "checks": [check._asdict() for check in state.checks],
            "history": state.history,
            "device": s.device,
            "compiled": stacked([state]).compiles(s.batch),
            "versions": _versions(s.device),
            "step_seconds": state.step_seconds,
            "seconds": state.seconds,
        }


def _at_the_end(states: Sequence[State]) -> Iterator[Record]:
    """The part of each record that depends on where the run ends."""
    best = _with_weights(states, "best")
    tested = [*_scores([*states, *best.values()], test=True)]
    at_best = dict(zip(best, tested[len(states) :], strict=True))
    others = score.attempts(stacked(states), [x.data.others for x in states]) if states else []
    for state, scores, tried in zip(states, tested, others, strict=False):
        on_file = tried.pop(("file", "held out"), None)
        triples: Record = {task: {} for task, _ in tried}
        for (task, kind), each in tried.items():
            triples[task][kind] = score.scores(each)
        if state in best:
            at_best[state]["step"] = stopping.best_check(state).step
        yield {
            "steps": state.step,
            "tokens": state.tokens,
            "stopped": state.stopped,
            "switched": state.switched,
            **scores,
            "at_best": at_best.get(state),
            "file_held_out": score.scores(on_file, state.settings.context) if on_file else None,
            "held_triples": triples or None,
            "digit_embeddings": _as_written(_digits(state)),
        }


def _scores(states: Sequence[State], test: bool) -> Iterator[Record]:
    """Scores on the test sets, or else on the smaller sets of a point in the history."""
    if not states:
        return
    to_write, to_read = [], []
    for state in states:
        data, ops = state.data, state.settings.ops
        most = None if test else IN_HISTORY
        study = {f"study {task}": each[:most] for task, each in data.study_test.items()}
        to_write.append((data.test if test else data.history) | study)
        to_read.append(study | {"rows": (data.validation if test else data.history)[ops]})
        if test and study:
            to_read[-1]["windows"] = ("".join(data.validation[ops]),)
    stack, alphabet = stacked(states), states[0].settings.alphabet
    written = score.attempts(stack, to_write, alphabet)
    read = score.losses(stack, to_read, alphabet)
    for state, tried, losses in zip(states, written, read, strict=True):
        s = state.settings
        detailed = test and not s.examples
        context = s.context if detailed else None
        by_task = {task: score.scores(tried[task], context) for task in state.data.test}
        for task in state.data.study_test:
            loss = losses[f"study {task}"]["validation_loss_generated"]
            theirs = score.scores(tried[f"study {task}"]) | {"loss": loss}
            by_task[task] |= {f"study_{name}": value for name, value in theirs.items()}
        found = by_task[s.ops] | losses["rows"] | {"by_task": by_task}
        if "windows" in losses:
            found["validation_loss_windows"] = losses["windows"]["validation_loss"]
        yield found | _unseen(tried[s.ops], state) if detailed else found


def _outside(state: State) -> dict[str, int]:
    s, reach, task = state.settings, state.reach, state.settings.task()
    causes = Counter(filter(None, (reach.beyond(e, task) for e in state.data.test[s.ops])))
    return dict(causes.most_common())


def _unseen(tried: Sequence[score.Attempt], state: State) -> Record:
    """Scores the equations none of whose nested steps occurs anywhere in a training equation."""

    def stages(equation: str) -> list[str]:
        return equation[1:-3].split(">")

    nested = {x for attempt in tried for x in stages(attempt.equation) if x.count("(") > 1}
    seen = nested.intersection(x for e in chain(*state.data.train.values()) for x in stages(e))
    unseen = [attempt for attempt in tried if seen.isdisjoint(stages(attempt.equation))]
    accuracy = score.scores(unseen)["accuracy"] if unseen else None
    return {"accuracy_unseen": accuracy, "unseen_count": len(unseen)}


def _with_weights(states: Sequence[State], kept: str) -> dict[State, State]:
    """For each run that has kept such weights, a copy with them in the place of its last."""
    copies = {state: copy(state) for state in states if getattr(state, kept) is not None}
    for state in copies.values():
        state.weights = getattr(state, kept)
    return copies


def _digits(state: State) -> Array:
    s = state.settings
    return split(state.weights, s.config)["token_embedding"][encode(s.digits)]


def _as_written(rows: Array) -> list[list[float]]:
    """Goes through str, so that a float32 is written with no more digits than it has."""
    return [[float(str(x)) for x in row] for row in rows]


def _versions(device: str) -> Record:
    found: Record = {"python": platform.python_version(), "minigpt-listops": None}
    found |= {each.__name__: each.__version__ for each in map(backend.module, ("cpu", device))}
    with suppress(metadata.PackageNotFoundError):  # run from a checkout
        found["minigpt-listops"] = metadata.version("minigpt-listops")
    return found
