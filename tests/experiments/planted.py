"""Records that no model made, with a known answer built in."""

from dataclasses import asdict

import numpy as np
from scipy.special import expit

from experiments.lab.results import Results, group
from experiments.lab.settings import under

WIDTHS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
LOSSES = ("validation_loss", "validation_loss_generated", "validation_loss_answer")
DIGITS = {"band_centred": 0.0, "order": 0.0, "parity": 0.0}


def wobble(seed):
    """Seeds differ a little, and their mean is 0 for three or five."""
    return (0, 1, -1, 0.5, -0.5)[seed]


def run(ops, width, seed, accuracy, *, on=None, digits=None, loss=1.0, learns=None, **settings):
    """`on` gives other accuracies by operation, and `learns` the step at which each is learned."""
    s = under(ops=ops, width=width, seed=seed, **settings)
    tasks = dict.fromkeys([s.ops, *s.ops.split(",")], accuracy) | (on or {})
    history = [
        {
            "step": step,
            "digits": DIGITS | (digits or {}),
            "by_task": {
                task: {"accuracy": float(step >= at)} for task, at in (learns or {}).items()
            },
        }
        for step in (range(100, s.steps + 1, 100) if learns else [s.steps])
    ]
    record = {"identity": s.identity, "settings": asdict(s), "steps": s.steps, "history": history}
    record |= {"parameters": s.parameter_count(), "accuracy": accuracy}
    record["by_task"] = {task: {"accuracy": x, "baseline": 0.1} for task, x in tasks.items()}
    return s, record | dict.fromkeys(LOSSES, loss)


def curve(ops, midpoint, seeds=3, *, slope=3, loss_slope=1, on_sums=None, embeddings=True, **more):
    """Accuracy is a sigmoid around the midpoint, and loss one of another slope."""
    found = []
    for seed in range(seeds):
        for width in WIDTHS:
            size = under(width=width, context=more.get("context", 64)).parameter_count(embeddings)
            x, y = (np.log(size / n) + 0.01 * wobble(seed) for n in (midpoint, on_sums or midpoint))
            on = {"sum": 0.1 + 0.9 * expit(slope * y)} if on_sums else None
            accuracy, loss = 0.1 + 0.9 * expit(slope * x), expit(-loss_slope * x)
            found.append(run(ops, width, seed, accuracy, on=on, loss=loss, **more))
    return found


def results(runs, folders=None):
    return Results(group(runs), folders or {})
