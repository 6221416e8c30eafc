"""Where attention goes while a model writes a result, and the picture of one equation."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Rectangle

from experiments.lab.figures import plots
from experiments.lab.probes.sublayers import norms
from listops.errors import BadInput
from minigpt import Config
from minigpt.backend import Array

FAINTEST_ARC = 0.05


class Result(NamedTuple):
    """Places in an equation."""

    writer: int  # the token whose prediction is a step's result
    operands: range  # the digits that the step combines, in the text before it


def results(equation: str) -> list[Result]:
    """One for each step. An equation without steps shows none."""
    found, start = [], 1
    for before, _ in pairwise(equation[1:-3].split(">")):
        end = before.index(")")
        opening = before.rindex("(", 0, end)
        following = start + len(before) + 1
        found.append(Result(following + opening - 1, range(start + opening + 2, start + end)))
        start = following
    return found


def results_or_answer(equation: str) -> list[Result]:
    """Without a chain of thought there is one, the answer, and all before it counts as operands."""
    return results(equation) or [Result(len(equation) - 3, range(len(equation) - 3))]


def all_weights(seen: dict[str, Array]) -> Array:
    """(layers, T, H, keys)"""
    return np.stack([x for name, x in seen.items() if name.endswith(".attn.weights")])


def operand_share(weights: Iterable[Array], equations: Sequence[str]) -> tuple[Array, float]:
    """From each equation's weights, (..., T, H, keys): the mean share that a result's writer gives
    to the operands, (..., H), and the share that even attention would give them."""
    shares, even = [], []
    for p, equation in zip(weights, equations, strict=True):
        for writer, operands in results(equation):
            shares.append(p[..., writer, :, operands.start : operands.stop].sum(axis=-1))
            even.append(len(operands) / (writer + 1))
    if not shares:
        raise BadInput("the share on operands needs equations with steps")
    return np.mean(shares, axis=0), float(np.mean(even))


def heads_of(config: Config, head: int | None) -> list[int]:
    """That one, counted from 0, or else all."""
    if head is not None and not 0 <= head < config.heads:
        raise BadInput(f"--head must be from 0 to {config.heads - 1}, not {head}")
    return list(range(config.heads)) if head is None else [head]


def heat_maps(equation: str, seen: dict[str, Array], heads: Sequence[int], title: str) -> Figure:
    """One for each layer and head. A box marks where a result's writer meets its operands."""
    weights, names = all_weights(seen), list(equation[:-1])
    cells = [(layer, head) for layer in range(len(weights)) for head in heads]
    drawn, axes = plots.panels(len(cells), min(max(len(heads), 2), 4), size=(5.2, 4.4))
    for ax, (layer, head) in zip(axes, cells, strict=True):
        plots.heat_map(ax, weights[layer, :, head], names, names, "attention", vmin=0, vmax=1)
        for writer, operands in results(equation):
            corner = operands.start - 0.5, writer - 0.5
            ax.add_patch(Rectangle(corner, len(operands), 1, fill=False, ec="#D55E00", lw=1.5))
        ax.set(title=f"layer {layer}, head {head}", xlabel="attends to (boxes: operands)")
        ax.set_ylabel("token")
        ax.tick_params(length=0, labelsize=min(9, 220 / len(names)))
    drawn.suptitle(title, parse_math=False)
    return drawn


def figure(
    equation: str, seen: dict[str, Array], layer: int, token: int, title: str,
    head: int | None = None,
) -> Figure:  # fmt: skip
    drawn, (arcs, sizes, ratio, relative) = plots.panels(4, columns=1, size=(10, 2), sharex=True)
    weights = seen[f"blocks.{layer}.attn.weights"]
    weights = weights.mean(axis=1) if head is None else weights[:, head]  # (T, keys)
    title += "" if head is None else f", head {head}"
    for query, key in np.argwhere(np.tril(weights, -1) >= FAINTEST_ARC):
        marked, span = query == token, query - key
        arc = Arc(((query + key) / 2, 0), span, span, theta1=0, theta2=180, zorder=1 + marked)
        arc.set(
            color="#D55E00" if marked else "0.6",
            alpha=1 if marked else 0.5,
            linewidth=4 * weights[query, key],
        )
        arcs.add_patch(arc)
    arcs.scatter(
        range(len(weights)), np.zeros(len(weights)), 150 * weights[token], "#D55E00", clip_on=False
    )
    arcs.set(ylim=(0, len(weights) / 2), yticks=[], ylabel=f"attention, layer {layer}")
    arcs.set_title(f"{title}; in orange, what token {token} attends to", parse_math=False)

    found = norms(seen, layer)
    for (name, (output, stream)), tint in zip(found.items(), ("#0072B2", "#E69F00"), strict=True):
        sizes.plot(output, "o-", color=tint, markersize=3, label=name)
        relative.plot(output / stream, "o-", color=tint, markersize=3)
    ratio.plot(found["attn"][0] / found["ffn"][0], "o-", color="0.3", markersize=3)
    sizes.legend(frameon=False)
    sizes.set(ylabel="‖output‖", yscale="log")
    ratio.set_ylabel("‖attn‖ / ‖ffn‖")
    relative.set(ylabel="‖output‖ / ‖input‖", xlabel="token", yscale="log")
    for ax in arcs, relative:
        ax.set_xticks(range(len(weights)), list(equation[:-1]))
        ax.tick_params(labelbottom=True)
    return drawn
