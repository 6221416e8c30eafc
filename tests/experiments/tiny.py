"""Runs that train in a fraction of a second."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest

import minigpt
from experiments import lab
from experiments.lab.data.sets import text_of
from experiments.lab.keywords import flag_of
from experiments.lab.runs import planning

TINY = {"width": 8, "layers": 1, "steps": 30, "warmup": 5, "batch": 8}
TINY |= {"train_equations": 300, "validation_equations": 20, "test_equations": 20}
TINY_FLAGS = [word for name, value in TINY.items() for word in (flag_of(name), str(value))]
QUIET = {"format": None, "progress": False}


def tiny(**changes):
    return planning.resolve(**{"ops": "all3"} | TINY | changes)


def held_out(settings, task, split):
    return text_of(settings).held_out(task, split, getattr(settings, f"{split}_equations"))


def train(out, **changes):
    return lab.train(**{"ops": "max"} | TINY | QUIET | changes, out=out)


def extend(run, out, **changes):
    return lab.train(extend=run, out=out, **QUIET | changes)


@contextmanager
def interrupted_at(step):
    """Ctrl-C, once a run has taken so many steps."""
    usual = minigpt.Adam.update

    def update(adam, gradient):
        if adam.steps == step:
            raise KeyboardInterrupt
        usual(adam, gradient)

    with patch.object(minigpt.Adam, "update", update), pytest.raises(KeyboardInterrupt):
        yield


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def weights(path):
    return minigpt.load(path).stack.buffer.tobytes()


def outcome(run):
    """All that a run leaves, but for its times: the record, and the bits of each model."""
    record = {key: value for key, value in run.record.items() if "seconds" not in key}
    models = run.folder / "model.npz", run.weights, *run.kept_models().values()
    return record | {"weights": list(map(weights, models))}
