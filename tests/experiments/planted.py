"""Runs that no model made, with a known answer built in."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.special import expit

from experiments import lab
from experiments.lab import records

WIDTHS = 3, 6, 8, 12, 16, 24, 32, 64, 128
GUESSING = 0.1
DIGITS = dict.fromkeys(["band", "band_centred", "order", "parity"], 0.0)


class Planted(lab.Run):
    """It needs no folder."""

    finished = True

    def __init__(self, settings, record):
        self.settings, self.record = settings, record
        self.name, self.folder = settings.name, Path("planted", settings.name)

    def write(self, out):
        about = {"kind": records.RESULT_KIND, "format": records.FORMAT}
        records.write_json(out / self.name / records.RESULT, about | self.record)


def wobble(seed):
    """Seeds differ a little, and their mean is 0 for three or five."""
    return (0, 1, -1, 0.5, -0.5)[seed]


def learns(at):
    return lambda step: 1.0 if step >= at else GUESSING


def settings_of(protocol="paper", **given):
    """By default, the replication's."""
    budget = dict(steps=lab.BUDGET, past_stop=True) if protocol == "paper" else {}
    return lab.Settings.under(protocol, **budget | given)


def run(ops, width, seed, accuracy=1.0, *, on=(), loss=1.0, digits=(), record=(), **settings):
    """`on` has other accuracies by operation. Any of them, and the loss, may be a function of the
    step. A constant loss still falls a little, so that the last point is the best."""
    s = settings_of(ops=ops, width=width, seed=seed, **settings)
    tasks = dict.fromkeys([s.ops, *s.operations], accuracy) | dict(on)

    def point(step):
        def scores(x):
            x = float(x(step) if callable(x) else x)
            return dict(accuracy=x, exact=x, baseline=GUESSING, count=1_000)

        own = loss(step) if callable(loss) else loss - 1e-9 * step
        found = dict.fromkeys([*records.LOSSES, "train_loss"], float(own)) | scores(accuracy)
        found["by_task"] = {task: scores(x) for task, x in tasks.items()}
        return found | dict(step=step, tokens=step, digits=DIGITS | dict(digits))

    every = 200 if any(map(callable, [loss, *tasks.values()])) else s.steps
    history = [point(step) for step in range(every, s.steps + 1, every)]
    rest = dict(identity=s.identity, settings=asdict(s), parameters=s.parameters(), steps=s.steps)
    rest |= dict(seconds=1, device="cpu", stopped="steps", switched=None, held_triples=None)
    rest |= dict(digit_embeddings=[[0] * width] * len(s.digits))
    return Planted(s, records.filled_in(history[-1] | rest | {"history": history} | dict(record)))


def curve(ops, midpoint, seeds=3, *, loss_slope=1, on_sums=None, digits=(), **settings):
    """Accuracy is a sigmoid of slope 3 in log parameters, and the loss one of its own slope."""
    found = lab.Runs()
    for width in WIDTHS:
        size = settings_of(ops=ops, width=width, **settings).parameters()
        for seed in range(seeds):
            x = np.log(size / np.array([midpoint, on_sums or midpoint])) + 0.01 * wobble(seed)
            accuracy, sums = GUESSING + (1 - GUESSING) * expit(3 * x)
            more = dict(on={"sum": sums} if on_sums else {}, loss=expit(-loss_slope * x[0]))
            found.append(run(ops, width, seed, accuracy, digits=digits, **more, **settings))
    return found


def curves(midpoints, **more):
    return lab.Runs(run for task, n in midpoints.items() for run in curve(task, n, **more))
