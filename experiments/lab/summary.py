"""The record of a finished run: what result.json holds."""

import platform
import time
from dataclasses import asdict
from importlib import metadata
from itertools import chain
from typing import Any

from experiments.lab import score
from experiments.lab.data import Data
from experiments.lab.state import State
from experiments.lab.train import arithmetic
from minigpt import backend

Record = dict[str, Any]


def summarise(state: State, data: Data) -> Record:
    """Scores are those of the final weights, on the test sets."""
    began = time.perf_counter()
    settings, model = state.settings, state.model()
    with arithmetic():
        tried = {task: score.attempts(model, equations) for task, equations in data.test.items()}
        losses = score.losses(model, data.validation)
        triples = {
            task: {
                kind: score.scores(score.attempts(model, each))
                for kind, each in sets.items()
                if each
            }
            for task, sets in data.triples.items()
        }
        on_file = score.attempts(model, data.file_held_out)
    by_task = {task: score.full_scores(each, settings.context) for task, each in tried.items()}
    unseen = score.unseen(tried[settings.ops], chain(*data.train.values()))
    digits = backend.to_host(model.parameters["token_embedding"])[:10]
    return {
        "identity": settings.identity,
        "settings": asdict(settings),
        "parameters": settings.parameter_count(),
        "parameters_without_embeddings": settings.parameter_count(embeddings=False),
        "steps": state.step,
        "tokens": state.tokens,
        "stopped": state.stopped,
        "switched": state.switched,
        **by_task[settings.ops],
        "accuracy_unseen": score.scores(unseen)["accuracy"] if unseen else None,
        "unseen_count": len(unseen),
        "by_task": by_task,
        "file_held_out": score.full_scores(on_file, settings.context) if on_file else None,
        "held_triples": triples or None,
        **losses,
        "training_data": data.facts,
        "history": list(state.history),
        "digit_embeddings": [
            [float(str(x)) for x in row] for row in digits
        ],  # no more digits than it has
        "device": settings.device,
        "versions": versions(settings.device),
        "step_seconds": state.step_seconds,
        "seconds": state.seconds + time.perf_counter() - began,
    }


def versions(device: str) -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for module in backend.module("cpu"), backend.module(device):
        found[module.__name__] = module.__version__
    try:
        found["minigpt-listops"] = metadata.version("minigpt-listops")
    except metadata.PackageNotFoundError:  # run from a checkout
        found["minigpt-listops"] = None
    return found
