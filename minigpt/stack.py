"""The weights of R runs of one shape in one buffer, and whole batches run through them."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from minigpt import adam, decode, layers, transformer
from minigpt.backend import Array, device_of
from minigpt.config import Config, tensor_shapes
from minigpt.decode import Decoded, Tick
from minigpt.micro_batches import micro_batches
from minigpt.transformer import Tensors

Part = tuple[Array, Array]  # a loss and a gradient
Map = Callable[[Callable[[Any], Part], Iterable[Any]], Iterator[Part]]


def split(buffer: Array, config: Config) -> dict[str, Array]:
    """Views of a flat (..., P) buffer: name -> (..., *shape)."""
    views, start = {}, 0
    for name, shape in tensor_shapes(config).items():
        end = start + math.prod(shape)
        views[name] = buffer[..., start:end].reshape(*buffer.shape[:-1], *shape)
        start = end
    return views


def accumulate(parts: Iterator[Part]) -> Part:
    loss, gradient = next(parts)
    for more_loss, more_gradient in parts:
        loss += more_loss
        gradient += more_gradient
    return loss, gradient


class Move(NamedTuple):
    """All that one step of Adam takes. It changes the two running means in place."""

    gradient: Array  # (R, P), like the buffer
    mean: Array
    square: Array
    trainable: Array  # (P,): 1 or 0
    decay_mask: Array
    step: int
    rate: float
    weight_decay: float
    clip: float  # or 0 for none

    def constants(self) -> tuple[float, ...]:
        """What the kernels in C and CUDA take. The rate has the mean's correction in it."""
        gains = 1 - adam.BETA1, 1 - adam.BETA2
        mean_share, square_share = 1 - adam.BETA1**self.step, 1 - adam.BETA2**self.step
        rates = self.rate * self.weight_decay, self.rate / mean_share
        return tuple(map(float, (self.clip, *gains, square_share, adam.EPSILON, *rates)))


class Stack:
    """R models of one shape. Tokens and targets are (R, B, T), on the device, and checked."""

    def __init__(self, config: Config, buffer: Array) -> None:
        self.config = config
        self.buffer = buffer  # (R, P)

    @property
    def weights(self) -> Tensors:
        """Views, made anew each time: in a deep copy, kept ones would part from the buffer."""
        return split(self.buffer, self.config)

    def token_losses(self, tokens: Array, targets: Array) -> Array:
        """Each token's loss, (R, B, T), with 0 where there is no target."""
        w, runs = self._for_formulas()
        parts = []
        for rows in self._micro_batches(tokens):
            logits = transformer.forward(tokens[runs, rows], w, self.config)[0]
            parts.append(layers.cross_entropy_forward(logits, targets[runs, rows])[0])
        return np.concatenate(parts, axis=-1).reshape(tokens.shape)

    def loss_and_gradient(self, tokens: Array, targets: Array, map: Map = map) -> Part:
        """Each run's mean loss over its targets, (R,), and its gradient, flat like the buffer.

        A thread pool's `map` gives the same bits: the cut and the order of the sum stay the same.
        """
        w, runs = self._for_formulas()
        counts = (targets != layers.NO_TARGET).sum(axis=2).astype(self.buffer.dtype)  # (R, B)
        total = np.maximum(counts.sum(axis=1), 1)

        def micro_batch(rows: slice) -> Part:
            batch = tokens[runs, rows], targets[runs, rows]
            loss, dw = transformer.loss_and_gradients(*batch, w, self.config)
            flat = [dw[name].reshape(len(tokens), -1) for name in w]
            gradient = np.concatenate(flat, axis=1).astype(self.buffer.dtype, copy=False)
            share = counts[:, rows].sum(axis=1) / total  # of the whole batch's mean
            return share * loss, share[:, None] * gradient

        return accumulate(map(micro_batch, self._micro_batches(tokens)))

    def decode(self, text: Array, starts: Array, ends: Array, stop: int, tick: Tick) -> Decoded:
        """`greedy`, for a stack of one run. The three arrays are on the host, and may change."""
        w, _ = self._for_formulas()
        return decode.greedy(w, self.config, text, starts, ends, stop, tick)

    def move(self, m: Move) -> None:
        """One step of Adam, on all tensors at once."""
        gradient = m.gradient * m.trainable
        if m.clip:
            gradient = adam.clipped(gradient, m.clip)
        decay = m.weight_decay * m.decay_mask if m.weight_decay else 0.0
        moved = adam.update(self.buffer, gradient, m.mean, m.square, m.step, m.rate, decay)
        self.buffer[...], m.mean[...], m.square[...] = moved

    def _micro_batches(self, tokens: Array) -> list[slice]:
        _, B, T = tokens.shape
        return micro_batches(B, T, self.config, device_of(tokens))

    def _for_formulas(self) -> tuple[Tensors, int | slice]:
        """The weights, and the index of their runs in a batch. One run has no axis R at all.
        Several have it in front, and their vectors are (R, 1, C), to broadcast over the tokens."""
        if len(self.buffer) == 1:
            return split(self.buffer[0], self.config), 0
        w = {name: x[:, None] if x.ndim == 2 else x for name, x in self.weights.items()}
        return w, slice(None)
