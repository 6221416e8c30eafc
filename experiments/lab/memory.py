"""How much memory a run takes, so that one that could never fit is refused before it starts."""

from functools import lru_cache
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np

import listops
from experiments.lab import data, data_files
from experiments.lab.encoded import LOSS_TOKENS
from experiments.lab.settings import Settings
from minigpt import Config, backend
from minigpt.kernels import c_step
from minigpt.micro_batches import GROUP_SIZE, micro_batches

SAMPLE = 200  # expressions


class Lengths(NamedTuple):
    """The lengths of equations, in tokens."""

    mean: float
    longest: int


def require_room(s: Settings, sets: data.Data | None = None, at_once: int = 1) -> None:
    """Before the sets are drawn, their lengths are those of a sample."""
    lengths = lengths_of(s, sets)
    arrays, text = training_bytes(s, lengths), data_bytes(s, lengths)
    what = f"training {s.parameters():,} parameters on rows of up to {_row(s, lengths):,} tokens"
    backend.require_memory(arrays, s.device, what)
    backend.require_memory(_batch_bytes(s, lengths), "cpu", f"a batch of {s.batch:,}")
    count = s.train_equations + s.validation_equations + s.test_equations
    about = f"a set of {count:,} equations of about {lengths.mean:,.0f} tokens"
    backend.require_memory(text, "cpu", about)
    everything = at_once * (peak_bytes(s, lengths) - arrays * (s.device != "cpu"))
    backend.require_memory(everything, "cpu", what + f" in {at_once} --workers" * (at_once > 1))


def require_scoring_room(s: Settings, count: int) -> None:
    """Refuses too large a set of equations like the run's own."""
    length = sampled(s.depth, s.operands, s.no_steps).mean
    what = f"a set of {count:,} equations of about {length:,.0f} tokens"
    backend.require_memory(scoring_bytes(s.config, count, length), "cpu", what)


def peak_bytes(s: Settings, lengths: Lengths) -> int:
    """One run's memory, without Python's own. A test holds it within a factor of two."""
    return training_bytes(s, lengths) + _batch_bytes(s, lengths) + data_bytes(s, lengths)


def training_bytes(s: Settings, lengths: Lengths | None = None) -> int:
    """The device holds copies of the weights, and the activations of one pass."""
    T = _row(s, lengths or lengths_of(s))
    rows = max(s.batch, min(LOSS_TOKENS // T, s.validation_equations))
    if s.compiled and s.device == "cpu" and c_step.suits(s.config, s.dtype, s.batch):
        fitting = c_step.MOST_KEPT // (T * _per_token(s.config, T))
        rows = max(1, min(c_step.MOST_LANES, s.batch, fitting)) * (s.threads or 1)
    elif s.device != "gpu":
        rows = min(rows, micro_batches(rows, T, s.config, "cpu")[0].stop * (s.threads or 1))
    numbers = 12 * s.config.parameter_count + rows * T * _per_token(s.config, T)
    return np.dtype(s.dtype).itemsize * numbers


def data_bytes(s: Settings, lengths: Lengths) -> int:
    """The equations as text, and what scoring makes of them."""
    tasks = len({s.ops, *s.operations})
    count = s.train_equations * (tasks if s.study_validation else len(s.plan.tasks))
    kept = min(lengths.mean, s.context) if s.batching == "rows" else lengths.mean
    if s.data_digest:  # a fifth of it is scored
        count, kept = len(own := data_files.equations(s)), 4 * fmean(map(len, own))
    scored = s.validation_equations + tasks * s.test_equations * (2 if s.study_validation else 1)
    return int(count * (200 + 3 * kept)) + scoring_bytes(s.config, scored, lengths.mean)


def scoring_bytes(config: Config, count: int, length: float) -> int:
    """The keys, values and tokens of so many equations of that mean length."""
    cached = count * min(length, config.context) * config.width * config.layers
    return int(24 * min(cached, GROUP_SIZE["cpu"] / 2) + count * (400 + 40 * length))


def _per_token(config: Config, T: int) -> int:
    """What each layer keeps for the backward pass, and what one of them needs on the way."""
    keys = config.heads * T
    on_the_way = (14 + 12 * (config.activation == "gelu")) * config.width
    on_the_way += 5 * config.vocab + 2 * keys
    return config.layers * (16 * config.width + keys) + on_the_way


def _batch_bytes(s: Settings, lengths: Lengths) -> int:
    """The rows of 100 steps are drawn together."""
    return s.batch * (7_000 + 24 * _row(s, lengths))


def _row(s: Settings, lengths: Lengths) -> int:
    return s.context if s.batching == "windows" else min(s.context, lengths.longest)


def lengths_of(s: Settings, sets: data.Data | None = None) -> Lengths:
    if sets is not None:
        every = sets.train, sets.validation, sets.history, sets.others
        longest = max(len(line) for each in every for line in chain(*each.values()))
        return Lengths(fmean(map(len, sets.validation[s.ops])), longest)
    own = [*map(len, data_files.equations(s))] if s.data_digest else []
    drawn = Lengths(fmean(own), 0) if s.examples else sampled(s.depth, s.operands, s.no_steps)
    return drawn._replace(longest=max([drawn.longest, *own]))


@lru_cache(maxsize=64)
def sampled(depth: int, operands: int, no_steps: bool) -> Lengths:
    """Estimates lengths without solving: each step is shorter than the last by about as much."""
    texts = list(listops.generate("max", SAMPLE, depth=depth, operands=operands))
    nested = [text for text in texts if text.count("(") > 1] or texts
    lengths = [len(t) * (2 if no_steps else t.count("(") + 1) // 2 + 7 for t in nested]
    return Lengths(fmean(lengths), max(lengths))
