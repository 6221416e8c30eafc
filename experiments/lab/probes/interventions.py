"""Changing what a model computes, to see what its answers rest on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import listops
from experiments.lab.figures import plots
from experiments.lab.probes.attention import results
from experiments.lab.probes.stored import StoredModel
from experiments.lab.probes.sublayers import activations
from experiments.lab.training import progress, score
from listops import Task
from listops.digits import CHARACTERS, VALUES
from listops.errors import BadInput
from listops.operations import completed
from minigpt import GPT
from minigpt.backend import Array

LAST_MATRIX = {"attn": "proj", "ffn": "down"}
PAIRS = 100


class Examined(NamedTuple):
    ops: str
    mean_replaced: dict[str, dict[str, Any]]  # sublayer, or "nothing" -> scores
    example: tuple[str, str]  # one of the patched pairs
    patched: dict[str, Array]
    logits: float


def sublayers(model: GPT) -> list[str]:
    return [
        f"blocks.{layer}.{part}" for layer in range(model.config.layers) for part in LAST_MATRIX
    ]


def mean_outputs(model: GPT, equations: Sequence[str]) -> dict[str, Array]:
    """Each sublayer's output, averaged over all tokens."""
    totals = np.zeros((len(sublayers(model)), model.config.width))
    for seen in activations(model, equations):
        totals += [seen[name].sum(axis=0) for name in sublayers(model)]
    return dict(zip(sublayers(model), totals / sum(len(e) - 1 for e in equations), strict=True))


def with_constant(model: GPT, sublayer: str, output: Array) -> GPT:
    """A copy whose sublayer always gives this output. Unlike a tap, it decodes like any model."""
    # A recurrent model is unrolled, so that the block's other applications stay as they are.
    copy = GPT(replace(model.config, recurrent=False), dtype=model.dtype)
    given = model.parameters
    for name in copy.parameters:
        copy.parameters[name] = given[name if name in given else re.sub(r"\d+", "0", name, count=1)]
    last = f"{sublayer}.{LAST_MATRIX[sublayer.rpartition('.')[2]]}"
    copy.parameters[f"{last}.weight"], copy.parameters[f"{last}.bias"] = 0, output
    return copy


def pairs(template: str, task: Task, count: int, with_steps: bool) -> list[tuple[str, str]]:
    """Texts up to and with the first result, of the template's shape with random digits. The two
    of a pair differ in the first operand of the first step, and so in that result."""
    random, found = Random(0), []
    changed = template.rindex("(", 0, template.index(")")) + 2

    def digit() -> str:
        return CHARACTERS[int(task.modulus * random.random())]

    for _ in range(200 * count):
        one = "".join(digit() if c in VALUES else c for c in template)
        other = f"{one[:changed]}{digit()}{one[changed + 1 :]}"
        a, b = (listops.equation(text, task, with_steps) for text in (one, other))
        at = results(a)[0].writer + 1 if with_steps else len(a) - 2
        if a[at] != b[at]:
            found.append((a[: at + 1], b[: at + 1]))
        if len(found) == count:
            return found
    raise BadInput(f"in expressions like {template}, the first operand hardly ever matters")


def patching(model: GPT, texts: Sequence[tuple[str, str]]) -> tuple[dict[str, Array], float]:
    """How far the model's choice moves from the first text's result to the second's, when one
    activation at one token is taken from the second: 0 is not at all, 1 all the way.

    Gives that for each activation, (T,), and the whole way in logits. If that is near 0, the
    model does not tell the two apart, and the shares mean nothing.
    """
    first, second = (
        np.array([listops.encode(text) for text in side]) for side in zip(*texts, strict=True)
    )
    rows, donor = np.arange(len(texts)), model.activations(second[:, :-1])

    def leaning(tokens: Array, patched: str | None = None, at: int = 0) -> float:
        def tap(name: str, x: Array) -> Array:
            if name == patched:
                x = x.copy()
                x[:, at] = donor[name][:, at]
            return x

        logits = model.logits(tokens[:, :-1], tap)[:, -1]
        return float((logits[rows, second[:, -1]] - logits[rows, first[:, -1]]).mean())

    start = leaning(first)
    whole = leaning(second) - start
    if whole == 0:
        raise BadInput("the changed operand has no effect on this model, so there is none to trace")
    names = ["embedding"]
    for layer in range(model.config.layers):
        names += [f"blocks.{layer}.{part}" for part in ("attn", "ffn", "output")]
    places = range(first.shape[1] - 1)
    moved = {
        name: np.array([leaning(first, name, at) for at in places])
        for name in progress.over(names, "patching", " activations")
    }
    return {name: (each - start) / whole for name, each in moved.items()}, whole


def examine(
    stored: StoredModel, ops: str | None, count: int, expression: str | None = None
) -> Examined:
    """Both interventions, on `count` test equations and on pairs of the expression's shape."""
    model, task = stored.model, stored.settings.task(ops)
    template = stored.parse(expression or stored.example("(?1(?23))", task.symbols[-1]))
    stored.whole(stored.equation(template))
    means = mean_outputs(model, stored.probe_set(task.name, count, "validation"))
    models = {"nothing": model} | {name: with_constant(model, name, means[name]) for name in means}
    test = stored.probe_set(task.name, count)
    scores = {name: score.scores(score.attempts(each, test)) for name, each in models.items()}
    texts = pairs(str(template), completed(task), PAIRS, not stored.settings.no_steps)
    return Examined(task.name, scores, texts[0], *patching(model, texts))


def figure(found: Examined) -> Figure:
    drawn, (left, right) = plots.panels(2, size=(6, 4))
    scores = found.mean_replaced
    left.barh(list(scores), [s["accuracy"] for s in scores.values()], color=plots.colour(found.ops))
    left.axvline(scores["nothing"]["baseline"], color="black", linestyle=":")
    left.set(xlim=(0, 1), xlabel=f"accuracy on {found.ops} (dotted: guessing)")
    left.set_ylabel("replaced by its mean")
    left.invert_yaxis()
    tokens = [a if a == b else "?" for a, b in zip(*found.example, strict=True)][:-1]
    shares, label = np.array(list(found.patched.values())), "share of the change carried"
    plots.heat_map(right, shares, list(found.patched), tokens, label, vmin=0, vmax=1)
    right.set(xlabel="token, of one example (?: the operand that differs)", ylabel="patched")
    return drawn
