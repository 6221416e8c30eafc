"""Whole batches through step.c, in the place of the formulas. Float32 only."""

import ctypes
import math
from functools import lru_cache
from typing import Any

import numpy as np

from minigpt.backend import Array
from minigpt.config import SIZES, Config
from minigpt.decode import Decoded, Tick
from minigpt.errors import BadInput
from minigpt.kernels.compiler import library
from minigpt.layers import NO_TARGET
from minigpt.stack import Map, Move, Part, Stack, accumulate

MOST_LANES = 16  # sequences in a vector, on any processor
MOST_KEPT = 12 * 2**20  # floats that sequences taken together may keep, as in step.c's `lanes_each`
TOKENS = 2048  # in a micro-batch, at least: that is what a thread takes at a time
DECODED = 128  # rows in one call, between two reports of progress
BAD_INPUT, NO_MEMORY = 1, 2  # as in step.c


def suits(config: Config, dtype: str, rows: int) -> bool:
    """Whether step.c can take such batches, and is faster than NumPy on them. It is not where a
    very wide model has so few tokens that `_folded` costs more than it saves."""
    return dtype == "float32" and config.width <= 128 * rows


class CStep(Stack):
    """A stack whose runs go through step.c, one at a time."""

    def token_losses(self, tokens: Array, targets: Array) -> Array:
        runs = zip(self.buffer, tokens, targets, strict=True)
        return np.stack([_step(self.config, _folded(self.config, w), x, y) for w, x, y in runs])

    def loss_and_gradient(self, tokens: Array, targets: Array, map: Map = map) -> Part:
        runs = zip(self.buffer, tokens, targets, strict=True)
        losses, gradients = zip(*(_run(self.config, *run, map) for run in runs), strict=True)
        if len(gradients) == 1:  # as always in training on a CPU, and without a copy
            return losses[0][None], gradients[0][None]
        return np.stack(losses), np.stack(gradients)

    def decode(self, text: Array, starts: Array, ends: Array, stop: int, tick: Tick) -> Decoded:
        text, starts, ends = (np.ascontiguousarray(x, np.int64) for x in (text, starts, ends))
        weights, limits = _folded(self.config, self.buffer[0]), ends - starts
        for rows in (np.s_[at : at + DECODED] for at in range(0, len(text), DECODED)):
            arrays = text[rows], starts[rows], ends[rows]
            _call("decode", self.config, weights, arrays, ctypes.c_long(stop))
            tick(int(limits[rows].sum()))
        return text, ends

    def move(self, m: Move) -> None:
        constants, (R, P) = (ctypes.c_float * 7)(*m.constants()), self.buffer.shape
        for run in range(R):
            own = self.buffer[run], m.mean[run], m.square[run], m.gradient[run]
            arrays = *own, m.trainable, m.decay_mask
            if not all(x.dtype == np.float32 and x.size == P for x in arrays):
                raise BadInput(f"the compiled step of Adam takes {P:,} numbers in float32")
            pointers = (ctypes.c_void_p * 6)(*map(_address, arrays))
            library().adam(constants, pointers, ctypes.c_long(P))


def _run(config: Config, weights: Array, tokens: Array, targets: Array, map: Map) -> Part:
    (B, T), counted, folded = tokens.shape, targets != NO_TARGET, _folded(config, weights)
    share = 1 / max(int(np.count_nonzero(counted)), 1)
    # Sequences that share a vector are taken as far as the longest, so like lengths go together.
    order = np.argsort(counted[:, ::-1].argmax(axis=1), kind="stable")
    size = MOST_LANES * math.ceil(TOKENS / (MOST_LANES * T))

    def micro_batch(rows: Array) -> Part:
        gradient = np.zeros(folded.shape, np.float32)
        losses = _step(config, folded, tokens[rows], targets[rows], gradient, share)
        return share * losses.sum(), gradient

    loss, gradient = accumulate(
        map(micro_batch, (order[at : at + size] for at in range(0, B, size)))
    )
    return loss, _unfolded(config, weights, gradient)


def _step(
    config: Config,
    weights: Array,
    tokens: Array,
    targets: Array,
    gradient: Array | None = None,
    share: float = 0.0,
) -> Array:
    """Each token's loss, (B, T). The gradient of share · Σ losses is added to `gradient`."""
    if tokens.shape != targets.shape:
        raise BadInput("the compiled step takes a target for each token")
    tokens, targets = (np.ascontiguousarray(x, np.int64) for x in (tokens, targets))
    losses = np.zeros(tokens.shape, np.float32)
    _call("step", config, weights, (tokens, targets, losses, gradient), ctypes.c_float(share))
    return losses


def _call(name: str, config: Config, weights: Array, arrays: tuple[Any, ...], last: Any) -> None:
    """Calls a function of step.c. The first of `arrays` has the tokens, (B, T)."""
    if weights.dtype != np.float32:
        raise BadInput("the compiled step takes float32 weights")
    B, T = arrays[0].shape
    every = _as_struct(config), weights, *arrays
    pointers = (None if x is None else ctypes.c_void_p(x.ctypes.data) for x in every)
    status = getattr(library(), name)(*pointers, *map(ctypes.c_long, (weights.size, B, T)), last)
    if status == NO_MEMORY:
        raise MemoryError(f"no memory is left for sequences of {T:,} tokens")
    if status == BAD_INPUT:
        raise BadInput(f"the weights, tokens or targets do not fit {config}")


def _address(x: Array) -> int:
    """Unlike `x.ctypes.data`, this refuses an array that has gaps or is read-only."""
    return ctypes.addressof(ctypes.c_char.from_buffer(x.data))


@lru_cache(maxsize=256)
def _as_struct(config: Config) -> Array:
    switches = config.activation == "gelu", config.tied, config.recurrent
    return np.array([*(getattr(config, name) for name in SIZES), *switches], np.int64)


def _folded(config: Config, weights: Array) -> Array:
    """A copy in which Wq holds the 1/√D. With one head, it also takes in Wk, and Wo takes in Wv:

    kᵀ q = xᵀ (Wkᵀ Wq) x and Wo v p = (Wo Wv) x p, which saves a sixth of a block's linear layers.
    """
    q, k, v, o = _attention(config, folded := weights.copy())
    q *= (config.width // config.heads) ** -0.5
    if config.heads == 1:
        q[...], o[...] = k.mT @ q, o @ v
    return folded


def _unfolded(config: Config, weights: Array, gradient: Array) -> Array:
    """The backward pass of `_folded`, written over the gradient."""
    (q, k, v, o), (dq, dk, dv, do) = _attention(config, weights), _attention(config, gradient)
    dq *= (config.width // config.heads) ** -0.5
    if config.heads == 1:
        dq[...], dk[...], dv[...], do[...] = k @ dq, q @ dq.mT, o.mT @ do, do @ v.mT
    return gradient


def _attention(config: Config, flat: Array) -> Array:
    """Views of Wq, Wk, Wv and Wo, which follow the first norm in each block: (4, blocks, C, C)."""
    C, L = config.width, config.blocks
    blocks = flat[(config.vocab + config.context) * C :][: L * (12 * C + 10) * C].reshape(L, -1, C)
    return blocks[:, 2 : 2 + 4 * C].reshape(L, 4, C, C).swapaxes(0, 1)
