"""All that the claims and the study's figures need of a model's weights, in a few kB. Internal.

A file of these measures stands in for the weights. To change one, raise `records.MEASURES_FORMAT`.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import spatial, stats

import minigpt
from experiments.lab import records
from experiments.lab.analysis import ALL3
from experiments.lab.probes import attention, sublayers
from experiments.lab.probes.stored import StoredModel, can_measure, fault_in, is_sound, scored_model
from experiments.lab.records import Record
from experiments.lab.training.digits import cosines
from minigpt.backend import Array

COMPARED, EQUATIONS = (ALL3, "sum"), 1_000  # whose sublayers are measured, on the sum test set
BIN = 0.05  # of a log ratio. Bin n starts at n · BIN, so that models' histograms can be added.


class Ratios(NamedTuple):
    """One sublayer's log ratios, over the tokens of one model or of several."""

    mean: float
    variance: float
    first_bin: int
    counts: Sequence[int]

    @property
    def tokens(self) -> int:
        return sum(self.counts)


class Measures(NamedTuple):
    token_cosines: Array  # (V, V)
    log_ratios: list[dict[str, Ratios]]  # for each layer, by sublayer
    operand_share: Array  # (layers,)


def available(run: Record) -> bool:
    return _has_file(run) or can_measure(run)


def _has_file(run: Record) -> bool:
    return is_sound(run["folder"] / records.MEASURES, lambda path: _from_file(run))


def faults(run: Record) -> Iterator[str]:
    """Why its model or its file of measures cannot be used, of those that are there."""
    for name in records.MODEL, records.BEST:
        yield from fault_in(run["folder"] / name, minigpt.load)
    yield from fault_in(run["folder"] / records.MEASURES, lambda path: _from_file(run))


def of(run: Record) -> Measures:
    """From the run's file of measures, or else from its weights."""
    return _from_file(run) if _has_file(run) else _unpacked(_remembered(run["folder"]))


def _from_file(run: Record) -> Measures:
    found = records.read_measures(run["folder"], run["identity"])
    with records.damage(run["folder"] / records.MEASURES):
        return _unpacked(found)


def _unpacked(found: Record) -> Measures:
    layers = [{n: Ratios(**each[n]) for n in sublayers.SUBLAYERS} for each in found["layers"]]
    shares = np.array([each["operand_share"] for each in found["layers"]], float)
    pairs = spatial.distance.squareform(np.array(found["token_cosines"], float), "tomatrix")
    return Measures(pairs + np.eye(len(pairs)), layers, shares)


def fresh(folder: Path) -> Record:
    """From the weights, as they are stored."""
    stored = StoredModel.of(path := scored_model(folder))
    matrix = cosines(stored.model.parameters["token_embedding"])
    compared = stored.settings.ops in COMPARED and not stored.settings.no_steps
    return {
        "weights": path.name,
        "token_cosines": matrix[np.triu_indices_from(matrix, 1)].round(3).tolist(),
        "layers": _layers(stored) if compared else [],
    }


_remembered = lru_cache(maxsize=256)(fresh)


def _layers(stored: StoredModel) -> list[Record]:
    equations = stored.probe_set("sum", min(EQUATIONS, stored.settings.test_equations))
    norms, weights = [], []
    for seen in sublayers.activations(stored.model, equations):
        norms.append([sublayers.norms(seen, layer) for layer in range(stored.config.layers)])
        weights.append(attention.all_weights(seen))
    shares, _ = attention.operand_share(weights, equations)  # (layers, heads)
    return [
        {name: summarised(sample.values)._asdict() for name, sample in layer.items()}
        | {"operand_share": float(share.mean())}
        for layer, share in zip(
            map(sublayers.log_ratios, zip(*norms, strict=True)), shares, strict=True
        )
    ]


def summarised(values: Array) -> Ratios:
    bins = np.floor(values / BIN).astype(int)
    counts = np.bincount(bins - bins.min()).tolist()
    return Ratios(float(values.mean()), float(values.var()), int(bins.min()), counts)


def aligned(samples: Sequence[Ratios], most_bins: int | None = None) -> tuple[Array, Array]:
    """Shared bin edges, and the counts between them, (samples, bins)."""
    first = min(each.first_bin for each in samples)
    span = max(each.first_bin + len(each.counts) for each in samples) - first
    merged = math.ceil(span / (most_bins or span))
    counts = np.zeros((len(samples), math.ceil(span / merged)), int)
    for row, each in zip(counts, samples, strict=True):
        np.add.at(
            row, (each.first_bin - first + np.arange(len(each.counts))) // merged, each.counts
        )
    return (first + merged * np.arange(counts.shape[1] + 1)) * BIN, counts


def pooled(samples: Sequence[Ratios]) -> Ratios:
    """What `summarised` gives for all their tokens together."""
    means, variances, tokens = np.transpose([(s.mean, s.variance, s.tokens) for s in samples])
    mean = np.average(means, weights=tokens)
    variance = np.average(variances + (means - mean) ** 2, weights=tokens)
    counts = aligned(samples)[1].sum(axis=0).tolist()
    return Ratios(float(mean), float(variance), min(s.first_bin for s in samples), counts)


def compare(a: Ratios, b: Ratios) -> dict[str, float]:
    """As `sublayers.compare`, without its interval. The three distances are of the histograms."""
    variance = (a.variance * a.tokens + b.variance * b.tokens) / (a.tokens + b.tokens - 2)
    edges, counts = aligned([a, b])
    p, q = counts / counts.sum(axis=1, keepdims=True)
    return {
        "difference": a.mean - b.mean,
        "cohens_d": (a.mean - b.mean) / variance**0.5,
        "kolmogorov_smirnov": float(np.abs(np.cumsum(p - q)).max()),
        "jensen_shannon": float(spatial.distance.jensenshannon(p, q, base=2) ** 2),
        "wasserstein": float(stats.wasserstein_distance(edges[1:], edges[1:], p, q)),
    }
