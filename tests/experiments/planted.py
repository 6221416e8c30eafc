"""Records that no model made, with a known answer built in."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from experiments.lab import studies
from experiments.lab.analysis.results import Results
from experiments.lab.training.settings import under
from experiments.lab.training.summary import heading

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
    steps, tokens = min(s.steps, 12_000), s.batch * s.context
    history = [
        {
            "step": step,
            "tokens": step * tokens,
            "digits": DIGITS | (digits or {}),
            "by_task": {
                task: {"accuracy": float(step >= at)} for task, at in (learns or {}).items()
            },
        }
        for step in (range(100, steps + 1, 100) if learns else [steps])
    ]
    record = heading(s) | {"steps": steps, "tokens": steps * tokens, "history": history}
    record |= {"stopped": "plateau" if s.stop_rule else "steps", "switched": None}
    record["by_task"] = {task: {"accuracy": x, "baseline": 0.1} for task, x in tasks.items()}
    return record | dict.fromkeys(LOSSES, loss) | {"folder": Path(s.identity)}


def curve(ops, midpoint, seeds=3, *, slope=3, loss_slope=1, on_sums=None, embeddings=True, **more):
    """Accuracy is a sigmoid around the midpoint, and loss one of another slope."""
    found = []
    for seed in range(seeds):
        for width in WIDTHS:
            shape = {name: more[name] for name in ("protocol", "context", "layers") if name in more}
            size = under(width=width, **shape).parameter_count(embeddings)
            x, y = (np.log(size / n) + 0.01 * wobble(seed) for n in (midpoint, on_sums or midpoint))
            on = {"sum": 0.1 + 0.9 * expit(slope * y)} if on_sums else None
            accuracy, loss = 0.1 + 0.9 * expit(slope * x), expit(-loss_slope * x)
            found.append(run(ops, width, seed, accuracy, on=on, loss=loss, **more))
    return found


def whole(record):
    """With all that a stored record must hold beside what was planted."""
    scores = {"accuracy": 0, "exact": 0, "baseline": 0.1, "count": 1}
    scored = scores | dict.fromkeys(LOSSES, 1)
    scored["by_task"] = {task: scores | own for task, own in record["by_task"].items()}
    point = record["history"][-1] | scored | {"train_loss": 1, "digits": DIGITS | {"band": 0}}
    rest = {"history": [point], "digit_embeddings": [[0] * record["settings"]["width"]] * 10}
    rest |= {"training_data": {"any": {"flat_share": 0, "too_long_share": 0}}}
    rest |= {"device": "cpu", "seconds": 0, "file_held_out": None, "held_triples": None}
    return record | scored | rest


def setups(question, runs):
    """By the name of the baseline."""
    return {each.name: each for each in studies.load(question).setups(Results(runs))}
