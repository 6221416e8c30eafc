"""Changing what a model computes, to see what its answers rest on."""

import re
from dataclasses import replace
from random import Random

import numpy as np

import listops
from experiments.lab import progress, score
from experiments.lab.data import expression_of
from experiments.lab.encoded import Encoded
from experiments.lab.probes.activations import activations, results, test_set
from experiments.lab.records import Record
from experiments.lab.run import Run
from listops.digits import CHARACTERS, VALUES
from listops.errors import BadInput
from minigpt import GPT
from minigpt.backend import Array

LAST_MATRIX = {"attn": "proj", "ffn": "down"}
PAIRS = 100


def mean_replaced(run: Run, ops: str, count: int) -> dict[str, Record]:
    """Test scores with nothing replaced, and with each sublayer replaced by its mean output."""
    model, validation = run.model, test_set(run, ops, count, "validation")
    names = [f"blocks.{n}.{part}" for n in range(model.config.layers) for part in LAST_MATRIX]
    totals = np.zeros((len(names), model.config.width))
    for seen in activations(model, validation):
        totals += [seen[name].sum(axis=0) for name in names]
    means = zip(names, totals / sum(len(each) - 1 for each in validation), strict=True)
    models = {"nothing": model} | {name: with_constant(model, name, mean) for name, mean in means}
    test = Encoded(test_set(run, ops, count))
    tried = {name: score.attempts(score.stack_of(x), test) for name, x in models.items()}
    return {name: score.scores(attempts) for name, attempts in tried.items()}


def with_constant(model: GPT, sublayer: str, output: Array) -> GPT:
    """A copy whose sublayer always gives this output. Unlike a tap, it decodes like any model."""
    # A recurrent model is unrolled, so that the block's other applications stay as they are.
    copy, given = GPT(replace(model.config, recurrent=False), dtype=model.dtype), model.parameters
    for name in copy.parameters:
        copy.parameters[name] = given[name if name in given else re.sub(r"\d+", "0", name, count=1)]
    last = f"{sublayer}.{LAST_MATRIX[sublayer.rpartition('.')[2]]}"
    copy.parameters[f"{last}.weight"], copy.parameters[f"{last}.bias"] = 0, output
    return copy


def patched(run: Run, equation: str) -> Record:
    """In pairs of equations like this one: how far the model's choice moves from the first result
    to the second when one activation at one token is taken from the second, from 0 to 1. The whole
    way is `logits`. If that is near 0, the shares mean nothing."""
    model, texts = run.model, _pairs(run, expression_of(equation))
    first, second = (np.array([*map(listops.encode, side)]) for side in zip(*texts, strict=True))
    rows, donor = np.arange(len(texts)), model.activations(second[:, :-1])

    def leaning(tokens: Array, replaced: str | None = None, at: int = 0) -> float:
        def tap(name: str, x: Array) -> Array:
            if name == replaced:
                x = x.copy()
                x[:, at] = donor[name][:, at]
            return x

        logits = model.logits(tokens[:, :-1], tap)[:, -1]
        return float((logits[rows, second[:, -1]] - logits[rows, first[:, -1]]).mean())

    start = leaning(first)
    if (whole := leaning(second) - start) == 0:
        raise BadInput("the changed operand has no effect on this model, so there is none to trace")
    layers, places = range(model.config.layers), range(first.shape[1] - 1)
    names = ["embedding", *(f"blocks.{n}.{x}" for n in layers for x in ("attn", "ffn", "output"))]
    shares = {
        name: [(leaning(first, name, at) - start) / whole for at in places]
        for name in progress.bar("patching", names)
    }
    return {"example": texts[0], "patched": shares, "logits": whole}


def _pairs(run: Run, template: str) -> list[tuple[str, str]]:
    """Texts up to and with the first result, of the template's shape with random digits. The two
    of a pair differ in the first operand of the first step, and so in that result."""
    random, task, found = Random(0), run.task, []
    changed = template.rindex("(", 0, template.index(")")) + 2

    def digit() -> str:
        return CHARACTERS[int(task.modulus * random.random())]

    for _ in range(200 * PAIRS):
        one = "".join(digit() if c in VALUES else c for c in template)
        other = f"{one[:changed]}{digit()}{one[changed + 1 :]}"
        a, b = (listops.equation(text, task, not run.settings.no_steps) for text in (one, other))
        if a[at := results(a)[0].writer + 1] != b[at]:
            found.append((a[: at + 1], b[: at + 1]))
        if len(found) == PAIRS:
            return found
    raise BadInput(f"in expressions like {template}, the first operand hardly ever matters")
