"""The record of a finished run: what result.json holds."""

import platform
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib import metadata
from itertools import chain
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from experiments.lab.records import Record
from experiments.lab.training import behaviour, reach, score
from experiments.lab.training.data import WATCHED_EQUATIONS, Data, Equations
from experiments.lab.training.digits import digit_measures
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import State, stacked
from listops.tokens import encode
from minigpt import backend
from minigpt.backend import Array
from minigpt.stack import split

Run = tuple[State, Data]  # several at once share a shape, and are scored as one stack
_THREADS = ThreadpoolController()


@contextmanager
def arithmetic() -> Iterator[None]:
    """One BLAS thread, so that results do not depend on the cores; and no overflow warnings,
    because a run that diverges says so itself."""
    with _THREADS.limit(limits=1), np.errstate(all="ignore"):
        yield


def heading(settings: Settings) -> Record:
    """The part of a record that is known before the run."""
    return {
        "identity": settings.identity,
        "training_version": settings.training_version,
        "settings": asdict(settings),
        "parameters": settings.parameter_count(),
        "parameters_without_embeddings": settings.parameter_count(embeddings=False),
    }


@arithmetic()
def summarise(runs: Sequence[Run]) -> list[Record]:
    began, found, best = time.perf_counter(), final_scores(runs), _at_best_points(runs)
    return [
        {
            **heading(state.settings),
            **scores,
            "at_stop": state.at_stop,
            "at_best_point": None if state.best_scored is None else next(best),
            "training_data": data.facts,
            "outside_training": _outside(state, data),
            "checks": [check._asdict() for check in state.checks],
            "history": list(state.history),
            "behaviour": behaviour.of(state.settings),
            "device": state.settings.device,
            "compiled": stacked([state]).compiles(state.settings.batch),
            "versions": versions(state.settings.device),
            "step_seconds": state.step_seconds,
            "seconds": state.seconds + (time.perf_counter() - began) / len(runs),
        }
        for (state, data), scores in zip(runs, found, strict=True)
    ]


def _at_best_points(runs: Sequence[Run]) -> Iterator[Record]:
    """Of the runs that kept those weights."""
    best = [(replace(s, weights=s.best_scored), d) for s, d in runs if s.best_scored is not None]
    for (state, _), scores in zip(best, _test_scores(best), strict=True):
        yield {"step": state.best_step, **scores, "digit_embeddings": _written_digits(state)}


def _outside(state: State, data: Data) -> dict[str, int]:
    """How many equations of the test set are unlike all of the training set, and in what."""
    settings = state.settings
    trained, task = state.covered or reach.of(settings, data), settings.task()
    causes = (", ".join(trained.beyond(each, task)) for each in data.test[settings.ops])
    return dict(Counter(filter(None, causes)).most_common())


def final_scores(runs: Sequence[Run]) -> list[Record]:
    """The part of each record that depends on where the run ends."""
    best = [(replace(s, weights=s.best), data) for s, data in runs if s.best is not None]
    tested = _test_scores([*runs, *best])
    at_best = iter(tested[len(runs) :])
    return [
        {
            "steps": state.step,
            "tokens": state.tokens,
            "stopped": state.stopped,
            "switched": state.switched,
            **found,
            "at_best": None
            if state.best is None
            else {"step": state.best_check.step} | next(at_best),
            **others,
            "digit_embeddings": _written_digits(state),
        }
        for (state, _), found, others in zip(runs, tested, _other_scores(runs), strict=False)
    ]


def _test_scores(runs: Sequence[Run]) -> list[Record]:
    stack = stacked([state for state, _ in runs])
    study = [_as_study(data.study_test) for _, data in runs]
    to_write = [data.test | own for (_, data), own in zip(runs, study, strict=True)]
    to_read = [
        own
        | {
            "rows": data.validation,
            **({"windows": score.as_windows(data.validation)} if own else {}),
        }
        for (_, data), own in zip(runs, study, strict=True)
    ]
    written, read = score.attempts_in_stack(stack, to_write), score.losses_in_stack(stack, to_read)
    found = []
    for (state, data), tried, losses in zip(runs, written, read, strict=True):
        ops, context = state.settings.ops, state.settings.context
        by_task = {
            t: score.full_scores(tried[t], context) | _study(t, tried, losses) for t in data.test
        }
        unseen = score.unseen(tried[ops], chain(*data.train.values()))
        scores = by_task[ops] | {
            "accuracy_unseen": score.scores(unseen)["accuracy"] if unseen else None,
            "unseen_count": len(unseen),
            "by_task": by_task,
            **losses["rows"],
        }
        if "windows" in losses:
            scores["validation_loss_windows"] = losses["windows"]["validation_loss"]
        found.append(scores)
    return found


def _other_scores(runs: Sequence[Run]) -> Iterator[Record]:
    """On the sets that only some runs have."""
    sets = [
        {(task, kind): each for task, kinds in data.triples.items() for kind, each in kinds.items()}
        | {("file", ""): data.file_held_out}
        for _, data in runs
    ]
    written = score.attempts_in_stack(stacked([state for state, _ in runs]), sets)
    for (state, data), tried in zip(runs, written, strict=True):
        on_file, context = tried["file", ""], state.settings.context
        triples = {
            task: {kind: score.scores(tried[task, kind]) for kind in kinds if kinds[kind]}
            for task, kinds in data.triples.items()
        }
        yield {
            "file_held_out": score.full_scores(on_file, context) if on_file else None,
            "held_triples": triples or None,
        }


def history_points(runs: Sequence[Run]) -> Iterator[Record]:
    stack = stacked([state for state, _ in runs])
    study = [_as_study(data.study_test, WATCHED_EQUATIONS) for _, data in runs]
    to_write = [data.watched | own for (_, data), own in zip(runs, study, strict=True)]
    to_read = [
        own | {"rows": data.watched[state.settings.ops]}
        for (state, data), own in zip(runs, study, strict=True)
    ]
    written, read = score.attempts_in_stack(stack, to_write), score.losses_in_stack(stack, to_read)
    for (state, data), tried, losses in zip(runs, written, read, strict=True):
        by_task = {t: score.scores(tried[t]) | _study(t, tried, losses) for t in data.watched}
        point: Record = {"step": state.step, "tokens": state.tokens, "train_loss": state.train_loss}
        point |= losses["rows"] | by_task[state.settings.ops]
        yield point | {"digits": digit_measures(_digits(state)), "by_task": by_task}


def _as_study(sets: Mapping[str, Equations], most: int | None = None) -> dict[str, Sequence[str]]:
    return {f"study {task}": equations[:most] for task, equations in sets.items()}


def _study(task: str, tried: Mapping[str, Any], losses: Mapping[str, Any]) -> Record:
    name = f"study {task}"
    return score.study_scores(tried[name], losses[name]) if name in tried else {}


def _digits(state: State) -> Array:
    tokens = encode(state.settings.digits)
    return split(state.weights, state.settings.config)["token_embedding"][tokens]


def _written_digits(state: State) -> list[list[float]]:
    """Through str, so that a float32 is written with no more digits than it has."""
    return [[float(str(x)) for x in row] for row in _digits(state)]


def versions(device: str) -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for module in backend.module("cpu"), backend.module(device):
        found[module.__name__] = module.__version__
    try:
        found["minigpt-listops"] = metadata.version("minigpt-listops")
    except metadata.PackageNotFoundError:  # run from a checkout
        found["minigpt-listops"] = None
    return found
