"""Equations for a probe, and what a model's attention and sublayers do on them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import listops
from experiments.lab import asking, data, memory, plots, progress
from experiments.lab.run import Run
from listops.digits import wrapped
from listops.errors import BadInput, notice
from minigpt import GPT
from minigpt.backend import Array

SUBLAYERS = "attn", "ffn"
BATCH = 16  # equations
Seen = dict[str, Array]  # one equation's activations by name, (T, ...)


def usual_ops(run: Run) -> str:
    """What a probe tests by default: the run's sums, or else its task."""
    task = run.settings.task()
    return dict(zip(task.symbols, task.operations, strict=True)).get("%", task.name)


def test_set(run: Run, ops: str, count: int, split: str = "test") -> list[str]:
    """The first equations of the run's own kind of test set that fit its context."""
    s, task = run.settings, run.settings.task(ops)
    memory.require_scoring_room(s, size := max(count, getattr(s, f"{split}_equations")))
    every = data.held_out(s, task.name, split, size)
    _, unfit = asking.fitting(run, [f"({symbol}00)" for symbol in task.symbols], task)
    fitting = [each for each in every if len(each) <= run.model.config.context]
    if unfit or len(fitting) < 2:
        raise BadInput(min(unfit, default="too few equations fit the model's context"))
    if too_long := len(every) - len(fitting):
        notice(f"left out: {too_long:,} equations longer than the context")
    if causes := [cause for each in fitting[:count] if (cause := asking.outside(run, each, task))]:
        notice(f"{len(causes):,} equations are {asking.OUTSIDE}, such as {causes[0]}")
    return fitting[:count]


def example(run: Run, expression: str | None, usual: str, token: int | None) -> tuple[str, int]:
    """An equation for one pass, and a token in it: by default the first result's writer.
    The `usual` expression, such as (?12(?34)), gets an operator and digits that the model has."""
    symbol = run.settings.task(usual_ops(run)).symbols[0]
    usual = wrapped(usual, run.task.modulus).replace("?", symbol)
    equation = asking.equation(run, usual if expression is None else expression)
    if len(equation) > run.model.config.context + 1:
        raise BadInput(f"the equation has {len(equation):,} tokens, more than the model's context")
    return equation, within("--token", token, len(equation) - 1, results(equation)[0].writer)


def within(flag: str, given: int | None, count: int, default: int) -> int:
    if given is not None and not 0 <= given < count:
        raise BadInput(f"{flag} must be from 0 to {count - 1}, not {given}")
    return default if given is None else given


class Result(NamedTuple):
    """Places in an equation."""

    writer: int  # the token whose prediction is a step's result
    operands: range  # the digits that the step combines, in the text before it


def results(equation: str) -> list[Result]:
    """One result for each step. Without steps it is the answer, and all before it are operands."""
    found, start = [], 1
    for before, _ in pairwise(equation[1:-3].split(">")):
        end = before.index(")")
        opening = before.rindex("(", 0, end)
        following = start + len(before) + 1
        found.append(Result(following + opening - 1, range(start + opening + 2, start + end)))
        start = following
    return found or [Result(len(equation) - 3, range(len(equation) - 3))]


def activations(model: GPT, equations: Sequence[str]) -> Iterator[Seen]:
    """Each equation's activations, at every token that predicts another."""
    for start in progress.bar("probing", range(0, len(equations), BATCH)):
        texts = [equation[:-1] for equation in equations[start : start + BATCH]]
        longest = max(map(len, texts))  # no token sees the padding, which comes after it
        found = model.activations([listops.encode(text.ljust(longest, "e")) for text in texts])
        for row, T in enumerate(map(len, texts)):
            yield {
                name: x[row, :T, :, :T] if name.endswith(".weights") else x[row, :T]
                for name, x in found.items()
            }


def all_weights(seen: Seen) -> Array:
    """(layers, T, H, keys)"""
    return np.stack([x for name, x in seen.items() if name.endswith(".attn.weights")])


def operand_share(model: GPT, equations: Sequence[str]) -> tuple[Array, float]:
    """The mean share of attention that a result's writer gives to the operands, (layers, H), and
    the share that even attention would give them."""
    shares, even = [], []
    for equation, seen in zip(equations, activations(model, equations), strict=True):
        for writer, operands in results(equation):
            shares.append(all_weights(seen)[:, writer, :, operands].sum(axis=0))
            even.append(len(operands) / (writer + 1))
    return np.mean(shares, axis=0), float(np.mean(even))


def norms(seen: Seen, layer: int) -> Array:
    """(2, sublayers, T): the length of each output, and of the stream that it is added to."""
    at, before = f"blocks.{layer}.", f"blocks.{layer - 1}.output" if layer else "embedding"
    names = (at + "attn", at + "ffn"), (before, at + "middle")
    return np.array([[np.linalg.norm(seen[n], axis=1) for n in pair] for pair in names], float)


def log_ratios(model: GPT, equations: Sequence[str]) -> Array:
    """(layers, sublayers, tokens): log(‖output‖ / ‖stream‖)."""
    layers = range(model.config.layers)
    each = [[norms(seen, layer) for layer in layers] for seen in activations(model, equations)]
    found: Array = np.concatenate(each, axis=-1)
    if not found.all():
        raise BadInput("a sublayer has an output or an input of 0, which has no logarithm")
    ratios: Array = np.log(found[:, 0] / found[:, 1])
    return ratios


def heat_maps(run: Run, equation: str, head: int | None = None) -> Figure:
    """The attention of each layer and head. A box marks where a writer meets its operands."""
    config, (seen,) = run.model.config, activations(run.model, [equation])
    heads = range(config.heads) if head is None else [within("--head", head, config.heads, 0)]
    cells, names = list(product(range(config.layers), heads)), equation[:-1]
    figure, axes = plots.panels(len(cells), min(max(len(heads), 2), 4), size=(5.2, 4.4))
    for ax, (layer, head) in zip(axes, cells, strict=True):
        weights = all_weights(seen)[layer, :, head]
        plots.heat_map(ax, weights, names, names, "attention", vmin=0, vmax=1)
        for writer, operands in results(equation) if not run.settings.no_steps else ():
            corner = operands.start - 0.5, writer - 0.5
            ax.add_patch(Rectangle(corner, len(operands), 1, fill=False, ec="#D55E00", lw=1.5))
        ax.set(title=f"layer {layer}, head {head}", xlabel="attends to (boxes: operands)")
    figure.suptitle(run.name, parse_math=False)
    return figure
