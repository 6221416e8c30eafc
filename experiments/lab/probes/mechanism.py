"""What a model computes: its code for the digits, its heads, and where it goes wrong."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import minigpt
from experiments.lab.data.attempts import exact
from experiments.lab.data.shapes import expression_of, layout_of
from experiments.lab.display import progress
from experiments.lab.probes import codes
from experiments.lab.probes.activations import test_set, usual_ops
from experiments.lab.probes.forcing import Batch, Steps
from experiments.lab.records import Record
from experiments.lab.runs import asking
from experiments.lab.runs.run import Run
from experiments.lab.stats.curves import grouped
from minigpt.backend import Array

CHOOSING = 200  # validation equations, on which frequencies and degrees are chosen


def mechanism(run: Run, ops: str | None, count: int, for_kept: int | None = None) -> Record:
    """An entry of mechanism.json, from `count` test equations. The models that the run kept on its
    way get the first `for_kept` of them."""
    ops = ops or usual_ops(run)
    model, M, equations = run.model, run.task.modulus, test_set(run, ops, count)
    # No more than the run's own validation set, which a small modulus just fills.
    choosing = min(CHOOSING, len(equations), run.settings.validation_equations)
    validation = Steps.of(test_set(run, ops, choosing, "validation"), M)
    test = Steps.of(equations, M)
    chosen, degree = codes.frequencies(model, validation), codes.degree(model, validation)
    amplitudes, explained = codes.amplitudes(model, test)
    # The waves whose period is d are all that a model could need for the result mod d.
    periodic = {d: codes.waves(M, range(M // d, M // 2 + 1, M // d)) for d in codes.divisors(M)}
    return {
        "ops": run.settings.task(ops).name,
        "frequencies": chosen,
        "accuracy": test.accuracy(model),
        **codes.of_frequencies(model, chosen, validation, test)._asdict(),
        "baseline": test.baseline,
        "power": codes.power(model, M),
        "amplitudes": amplitudes,
        "explained": explained,
        "periods": {str(d): codes.remainders(model, test, x) for d, x in periodic.items()},
        "line": codes.of_degree(model, 1, test)._asdict(),
        "curve": {"degree": degree} | codes.of_degree(model, degree, test)._asdict(),
        "heads": _heads(model, test),
        "layouts": _layouts(run, equations),
        "forming": list(_forming(run, chosen, Steps.of(equations[:for_kept], M))),
    }


def _heads(model: minigpt.GPT, test: Steps) -> list[Record]:
    """The accuracy with each head blind to the operands, and so to what they say of the layout."""
    return [
        dict(layer=layer, head=head, blind=test.accuracy(model, partial(_blind, layer, head)))
        for layer, head in np.ndindex(model.config.layers, model.config.heads)
    ]


def _blind(layer: int, head: int, batch: Batch, name: str, x: Array) -> Array:
    """In this head no token sees an operand but that operand itself. x is (B, T, H, keys)."""
    if name != f"blocks.{layer}.attn.weights":
        return x
    x = x.copy()
    x[:, :, head] *= ~batch.operands[:, None, :] | np.eye(x.shape[1], dtype=bool)
    x /= np.maximum(x.sum(axis=-1, keepdims=True), np.finfo(x.dtype).tiny)
    return x


def _layouts(run: Run, equations: Sequence[str]) -> Record:
    """The share of equations written without fault, by layout, the commonest first."""
    attempts = asking.attempts(run, equations)
    groups = grouped(attempts, lambda attempt: layout_of(expression_of(attempt.equation)))
    layouts = sorted(groups, key=lambda layout: (-len(groups[layout]), layout))
    return {name: {"exact": exact(groups[name]), "count": len(groups[name])} for name in layouts}


def _forming(run: Run, frequencies: Sequence[int], test: Steps) -> Iterator[Record]:
    """Measures each model that the run kept, with the frequencies that it came to use."""
    projection = codes.waves(test.modulus, frequencies)
    for step, path in progress.bar("kept models", run.kept_models().items()):
        model = minigpt.load(path)
        kept, dropped = codes.kept_and_dropped(model, projection, test)
        yield {
            "step": step,
            "accuracy": test.accuracy(model),
            "kept": kept,
            "dropped": dropped,
            "remainders": codes.remainders(model, test),
            "amplitudes": codes.amplitudes(model, test)[0],
            "power": codes.power(model, test.modulus),
            "on_operands": test.on_operands(model),
        }
