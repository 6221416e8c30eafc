"""The record of a finished run: what result.json holds."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib import metadata
from itertools import chain

import numpy as np
from threadpoolctl import ThreadpoolController

from experiments.lab.records import Record
from experiments.lab.training import score
from experiments.lab.training.data import WATCHED_EQUATIONS, Data
from experiments.lab.training.digits import digit_measures
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import State
from minigpt import backend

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
def summarise(state: State, data: Data) -> Record:
    began, settings = time.perf_counter(), state.settings
    return {
        **heading(settings),
        **final_scores(state, data),
        "at_stop": state.at_stop,
        "training_data": data.facts,
        "checks": [check._asdict() for check in state.checks],
        "history": list(state.history),
        "device": settings.device,
        "versions": versions(settings.device),
        "step_seconds": state.step_seconds,
        "seconds": state.seconds + time.perf_counter() - began,
    }


def final_scores(state: State, data: Data) -> Record:
    """The part of the record that depends on where the run ends."""
    model = state.model()
    on_file = score.attempts(model, data.file_held_out)
    triples = {
        task: {
            kind: score.scores(score.attempts(model, each)) for kind, each in sets.items() if each
        }
        for task, sets in data.triples.items()
    }
    at_best = None
    if state.best is not None:
        at_best = {"step": state.best_check.step}
        at_best |= _test_scores(replace(state, weights=state.best), data)
    digits = backend.to_host(model.parameters["token_embedding"])[:10]
    return {
        "steps": state.step,
        "tokens": state.tokens,
        "stopped": state.stopped,
        "switched": state.switched,
        **_test_scores(state, data),
        "at_best": at_best,
        "file_held_out": score.full_scores(on_file, model.config.context) if on_file else None,
        "held_triples": triples or None,
        # Through str, so that a float32 is written with no more digits than it has.
        "digit_embeddings": [[float(str(x)) for x in row] for row in digits],
    }


def _test_scores(state: State, data: Data) -> Record:
    settings, model = state.settings, state.model()
    tried = {task: score.attempts(model, equations) for task, equations in data.test.items()}
    by_task = {task: score.full_scores(each, settings.context) for task, each in tried.items()}
    for task, equations in data.study_test.items():
        by_task[task] |= score.study_scores(model, equations)
    unseen = score.unseen(tried[settings.ops], chain(*data.train.values()))
    found = by_task[settings.ops] | {
        "accuracy_unseen": score.scores(unseen)["accuracy"] if unseen else None,
        "unseen_count": len(unseen),
        "by_task": by_task,
        **score.losses(model, data.validation),
    }
    if settings.study_validation:
        found["validation_loss_windows"] = score.window_loss(model, data.validation)
    return found


def history_point(state: State, data: Data, train_loss: float) -> Record:
    ops, model = state.settings.ops, state.model()
    by_task = {task: score.scores(score.attempts(model, eqs)) for task, eqs in data.watched.items()}
    for task, equations in data.study_test.items():
        by_task[task] |= score.study_scores(model, equations[:WATCHED_EQUATIONS])
    point: Record = {"step": state.step, "tokens": state.tokens, "train_loss": train_loss}
    point |= score.losses(model, data.watched[ops]) | by_task[ops]
    digits = digit_measures(backend.to_host(model.parameters["token_embedding"])[:10])
    return point | {"digits": digits, "by_task": by_task}


def versions(device: str) -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for module in backend.module("cpu"), backend.module(device):
        found[module.__name__] = module.__version__
    try:
        found["minigpt-listops"] = metadata.version("minigpt-listops")
    except metadata.PackageNotFoundError:  # run from a checkout
        found["minigpt-listops"] = None
    return found
