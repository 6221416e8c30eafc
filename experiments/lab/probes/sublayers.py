"""How much each sublayer adds to the residual stream, and how two groups of models differ in it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import spatial, stats

import listops
from experiments.lab.figures import plots
from experiments.lab.training import progress
from listops.errors import BadInput
from minigpt import GPT
from minigpt.backend import Array

SUBLAYERS = ("attn", "ffn")
BINS = 60
BATCH = 16  # equations
Norms = dict[str, tuple[Array, Array]]


class Sample(NamedTuple):
    """One value for each token, and the equation that the token belongs to."""

    values: Array
    equations: Array


def activations(model: GPT, equations: Sequence[str]) -> Iterator[dict[str, Array]]:
    """For each equation, name -> (T, ...), at every token that predicts another."""
    for start in progress.over(range(0, len(equations), BATCH), "probing", " batches"):
        texts = [equation[:-1] for equation in equations[start : start + BATCH]]
        longest = max(map(len, texts))  # no token sees the padding, which comes after it
        found = model.activations([listops.encode(text.ljust(longest, "e")) for text in texts])
        for row, T in enumerate(map(len, texts)):
            yield {
                name: x[row, :T, :, :T] if name.endswith(".weights") else x[row, :T]
                for name, x in found.items()
            }


def layer_of(model: GPT, layer: int | None) -> int:
    """Counted from 0; the last one by default."""
    if layer is not None and not 0 <= layer < model.config.layers:
        raise BadInput(f"--layer must be from 0 to {model.config.layers - 1}, not {layer}")
    return model.config.layers - 1 if layer is None else layer


def norms(seen: dict[str, Array], layer: int) -> Norms:
    """For each sublayer, each token's (‖output‖, ‖the stream that it is added to‖)."""
    before = {"attn": f"blocks.{layer - 1}.output" if layer else "embedding"}
    before["ffn"] = f"blocks.{layer}.middle"
    return {
        name: (
            np.linalg.norm(seen[f"blocks.{layer}.{name}"], axis=1),
            np.linalg.norm(seen[before[name]], axis=1),
        )
        for name in SUBLAYERS
    }


def log_ratios(found: Sequence[Norms]) -> dict[str, Sample]:
    """log(‖output‖ / ‖stream‖) of each sublayer, from one model's norms on each equation."""
    owners = np.repeat(np.arange(len(found)), [len(each["attn"][0]) for each in found])
    samples = {}
    for name in SUBLAYERS:
        output, stream = np.concatenate([each[name] for each in found], axis=1).astype(float)
        if not (output.all() and stream.all()):
            raise BadInput(f"{name} has an output or an input of 0, which has no logarithm")
        samples[name] = Sample(np.log(output / stream), owners)
    return samples


def pooled(models: Sequence[dict[str, Sample]]) -> dict[str, Sample]:
    """Of models that were measured on the same equations."""
    return {name: Sample(*np.concatenate([m[name] for m in models], axis=1)) for name in SUBLAYERS}


def densities(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Shared bin edges, and both histograms."""
    edges = np.histogram_bin_edges(np.concatenate([first, second]), BINS)
    a, b = (np.histogram(each, edges, density=True)[0] for each in (first, second))
    return edges, a, b


def compare(first: Sample, second: Sample, resamples: int = 2_000) -> dict[str, Any]:
    """Differences are first minus second. Both samples come from the same equations."""
    a, b = first.values, second.values
    variance = (a.var() * len(a) + b.var() * len(b)) / (len(a) + len(b) - 2)

    def difference(*totals: Array, axis: int) -> Array:
        sum_a, count_a, sum_b, count_b = (each.sum(axis) for each in totals)
        result: Array = sum_a / count_a - sum_b / count_b
        return result

    # The tokens of one equation go together, so whole equations are resampled.
    totals = [
        np.bincount(s.equations.astype(int), x) for s in (first, second) for x in (s.values, None)
    ]
    interval = stats.bootstrap(
        totals,
        difference,
        paired=True,
        n_resamples=resamples,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return {
        "difference": float(a.mean() - b.mean()),
        "low": float(interval.low),
        "high": float(interval.high),
        "cohens_d": float((a.mean() - b.mean()) / np.sqrt(variance)),
        "kolmogorov_smirnov": float(stats.ks_2samp(a, b, method="asymp").statistic),
        "jensen_shannon": float(spatial.distance.jensenshannon(*densities(a, b)[1:], base=2) ** 2),
        "wasserstein": float(stats.wasserstein_distance(a, b)),
    }


def figure(first: dict[str, Sample], second: dict[str, Sample], *tasks: str) -> Figure:
    drawn, axes = plots.panels(4, columns=2, size=(5.5, 3.3))
    tints = plots.colour(tasks[0]), "0.4" if tasks[0] == tasks[1] else plots.colour(tasks[1])
    labels = f"first: {tasks[0]}", f"second: {tasks[1]}"
    for name, top, bottom in zip(first, axes[:2], axes[2:], strict=True):
        sides = first[name].values, second[name].values
        edges, *heights = densities(*sides)
        for values, height, tint, label in zip(sides, heights, tints, labels, strict=True):
            top.stairs(height, edges, fill=True, color=tint, alpha=0.35, label=label)
            top.plot(edges, stats.gaussian_kde(values)(edges), color=tint)
        bottom.stairs(heights[0] - heights[1], edges, fill=True, color="0.4")
        top.set(title=name, ylabel="density over tokens")
        bottom.set(xlabel=f"log(‖{name} output‖ / ‖stream‖)", ylabel="first minus second")
        plots.legend(top)
    return drawn
