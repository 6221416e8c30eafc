"""Changing what a model computes, to see what its answers rest on."""

import re
from dataclasses import replace
from random import Random

import numpy as np

import listops
from experiments.lab.data.attempts import scores
from experiments.lab.data.encoded import Encoded
from experiments.lab.data.shapes import expression_of
from experiments.lab.display import progress
from experiments.lab.probes.activations import activations, results, test_set
from experiments.lab.records import Record
from experiments.lab.runs.run import Run
from experiments.lab.training import scoring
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
    tokens = sum(len(equation) - 1 for equation in validation)

    models = {"nothing": model}
    for name, total in zip(names, totals, strict=True):
        models[name] = with_constant(model, name, total / tokens)
    test = Encoded(test_set(run, ops, count), run.text)
    return {name: scores(scoring.attempts(scoring.stack_of(x), test)) for name, x in models.items()}


def with_constant(model: GPT, sublayer: str, output: Array) -> GPT:
    """A copy whose sublayer always gives this output. Unlike a tap, it decodes like any model."""
    # A recurrent model is unrolled, so that the block's other applications stay as they are.
    copy = GPT(replace(model.config, recurrent=False), dtype=model.dtype)
    for name in copy.parameters:
        source = name if name in model.parameters else re.sub(r"\d+", "0", name, count=1)
        copy.parameters[name] = model.parameters[source]
    last_matrix = LAST_MATRIX[sublayer.rpartition(".")[2]]
    copy.parameters[f"{sublayer}.{last_matrix}.weight"] = 0
    copy.parameters[f"{sublayer}.{last_matrix}.bias"] = output
    return copy


def patched(run: Run, equation: str) -> Record:
    """Activation patching, on pairs of equations like this one that differ in one operand.

    One activation at one token is taken from the second equation into the first. Its share is how
    far that moves the model's choice from the first result to the second, from 0 to 1. The whole
    way is `logits`. If that is near 0, the shares mean nothing.
    """
    model, pairs = run.model, _pairs(run, expression_of(equation))
    first = np.array([listops.encode(text) for text, _ in pairs])
    second = np.array([listops.encode(text) for _, text in pairs])
    rows, donor = np.arange(len(pairs)), model.activations(second[:, :-1])

    def preference(tokens: Array, replaced: str | None = None, at: int = 0) -> float:
        """The mean logit of the second result minus that of the first."""

        def tap(name: str, x: Array) -> Array:
            if name == replaced:
                x = x.copy()
                x[:, at] = donor[name][:, at]
            return x

        logits = model.logits(tokens[:, :-1], tap)[:, -1]
        return float((logits[rows, second[:, -1]] - logits[rows, first[:, -1]]).mean())

    start = preference(first)
    whole_way = preference(second) - start
    if whole_way == 0:
        raise BadInput("the changed operand has no effect on this model, so there is none to trace")
    names = ["embedding"]
    for layer in range(model.config.layers):
        names += [f"blocks.{layer}.{part}" for part in ("attn", "ffn", "output")]
    places = range(first.shape[1] - 1)
    shares = {}
    for name in progress.bar("patching", names):
        shares[name] = [(preference(first, name, at) - start) / whole_way for at in places]
    return {"example": pairs[0], "patched": shares, "logits": whole_way}


def _pairs(run: Run, template: str) -> list[tuple[str, str]]:
    """Texts up to and with the first result, of the template's shape with random digits. The two
    of a pair differ in the first operand of the first step, and so in that result."""
    random, task, with_steps = Random(0), run.task, not run.settings.no_steps
    changed = template.rindex("(", 0, template.index(")")) + len("(+")

    def digit() -> str:
        return CHARACTERS[int(task.modulus * random.random())]

    found = []
    for _ in range(200 * PAIRS):
        one = "".join(digit() if character in VALUES else character for character in template)
        other = one[:changed] + digit() + one[changed + 1 :]
        first, second = (listops.equation(each, task, with_steps) for each in (one, other))
        result = results(first)[0].writer + 1
        if first[result] != second[result]:
            found.append((first[: result + 1], second[: result + 1]))
        if len(found) == PAIRS:
            return found
    raise BadInput(f"in expressions like {template}, the first operand hardly ever matters")
