"""What a stored model computes: its code for the digits, its heads, and where it goes wrong."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import minigpt
from experiments.lab.probes import codes
from experiments.lab.probes.forced import Batch, Steps
from experiments.lab.probes.stored import StoredModel
from experiments.lab.records import Record
from experiments.lab.training import progress
from experiments.lab.training.data import expression_of
from listops.digits import DIGIT
from minigpt import GPT
from minigpt.backend import Array

CHOOSING = 200  # validation equations, on which frequencies and degrees are chosen


def examine(stored: StoredModel, ops: str, equations: Sequence[str]) -> Record:
    """An entry of mechanism.json, which docs/probes.md explains, from these test equations."""
    model, M = stored.model, stored.task.modulus
    # No more than the run's own validation set, which a small modulus just fills.
    count = min(CHOOSING, len(equations), stored.settings.validation_equations)
    validation = Steps.of(stored.probe_set(ops, count, "validation"), M)
    test = Steps.of(equations, M)
    chosen = codes.frequencies(model, validation)
    degree = codes.degree(model, validation)
    amplitudes, explained = codes.amplitudes(model, test)
    # The waves whose period is d are all that a model could need for the result mod d.
    periodic = {d: codes.waves(M, range(M // d, M // 2 + 1, M // d)) for d in codes.divisors(M)}
    return {
        "ops": stored.settings.task(ops).name,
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
        "heads": list(heads(model, test)),
        "layouts": layouts(stored, equations),
    }


def _blind(layer: int, head: int, batch: Batch, name: str, x: Array) -> Array:
    """In this head no token sees an operand but that operand itself. x is (B, T, H, keys)."""
    if name != f"blocks.{layer}.attn.weights":
        return x
    x = x.copy()
    x[:, :, head] *= ~batch.operands[:, None, :] | np.eye(x.shape[1], dtype=bool)
    x /= np.maximum(x.sum(axis=-1, keepdims=True), np.finfo(x.dtype).tiny)
    return x


def heads(model: GPT, test: Steps) -> Iterator[Record]:
    """The accuracy that is left when each head in turn cannot see the operands."""
    for layer, head in np.ndindex(model.config.layers, model.config.heads):
        blind = test.accuracy(model, partial(_blind, layer, head))
        yield {"layer": layer, "head": head, "blind": blind}


def layouts(stored: StoredModel, equations: Sequence[str]) -> Record:
    """By where the brackets stand, as in (.(..)): the share of equations written without fault."""
    found = defaultdict(list)
    for attempt in stored.attempts(equations):
        layout = re.sub(DIGIT, ".", re.sub(r"\(.", "(", expression_of(attempt.equation)))
        found[layout].append(attempt.exact)
    commonest_first = sorted(found.items(), key=lambda item: (-len(item[1]), item[0]))
    return {name: {"exact": sum(x) / len(x), "count": len(x)} for name, x in commonest_first}


def kept_models(run: Path) -> list[Path]:
    return sorted(run.glob("steps/[0-9]*.npz"))


def forming(run: Path, frequencies: Sequence[int], test: Steps) -> list[Record]:
    """Of each model that the run kept on its way, with the frequencies that it came to use."""
    projection, points = codes.waves(test.modulus, frequencies), []
    for path in progress.over(kept_models(run), "kept models", " models"):
        model = minigpt.load(path)
        kept, dropped = codes.kept_and_dropped(model, projection, test)
        point = {"step": int(path.stem), "accuracy": test.accuracy(model)}
        point |= {"kept": kept, "dropped": dropped}
        points.append(
            point
            | {"remainders": codes.remainders(model, test)}
            | {"amplitudes": codes.amplitudes(model, test)[0]}
            | {"power": codes.power(model, test.modulus)}
            | {"on_operands": test.on_operands(model)}
        )
    return sorted(points, key=lambda point: point["step"])
