"""The weights of R runs of one shape in one buffer, and whole batches run through them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from minigpt.backend import Array, short_buffers
from minigpt.config import Config, tensor_shapes
from minigpt.decode import Decoded, Tick, greedy
from minigpt.layers import NO_TARGET, cross_entropy_backward, cross_entropy_forward, one_hot
from minigpt.micro_batches import micro_batches, trimmed_micro_batches
from minigpt.transformer import backward, forward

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


class Stack:
    """R models of one shape. Tokens and targets are (R, B, T), on the device, and checked."""

    def __init__(self, config: Config, buffer: Array) -> None:
        self.config = config
        self.buffer = buffer  # (R, P)

    @cached_property
    def weights(self) -> dict[str, Array]:
        return split(self.buffer, self.config)

    def logits(self, tokens: Array) -> Array:
        """The logits, (R, V, B, T)."""
        R, B, T = tokens.shape
        cut = micro_batches(tokens, self.config.width)
        parts = [forward(tokens[rows], self.weights, self.config)[0] for rows in cut]
        return np.concatenate(parts, axis=2).reshape(R, -1, B, T)

    def token_losses(self, tokens: Array, targets: Array) -> Array:
        """Each token's loss, (R, B, T), with 0 where there is no target."""
        parts = []
        for rows in micro_batches(tokens, self.config.width):
            logits, _ = forward(tokens[rows], self.weights, self.config)
            parts.append(cross_entropy_forward(logits, self._one_hot(targets[rows]))[0])
        return np.concatenate(parts, axis=1).reshape(tokens.shape)

    def loss_and_gradient(self, tokens: Array, targets: Array, map: Map = map) -> Part:
        """Each run's mean loss over its targets, (R,), and its gradient, flat like the buffer.

        A thread pool's `map` gives the same bits: the cut and the order of the sum stay the same.
        """
        counted = (targets != NO_TARGET).astype(self.buffer.dtype)
        shares = counted / np.maximum(counted.sum(axis=(1, 2), keepdims=True), 1)  # ∂mean/∂loss
        cut = trimmed_micro_batches(counted, self.config.width)
        return accumulate(
            map(lambda at: self._micro_batch(tokens[at], targets[at], shares[at]), cut)
        )

    def decode(self, text: Array, starts: Array, ends: Array, stop: int, tick: Tick) -> Decoded:
        """`greedy`, for a stack of one run. The three arrays are on the host, and may change."""
        return greedy(self.weights, self.config, text, starts, ends, stop, tick)

    @short_buffers()
    def _micro_batch(self, tokens: Array, targets: Array, shares: Array) -> Part:
        """One micro-batch's loss and gradient. Its activations are freed on return."""
        R = len(tokens)
        one_hot_targets, dlosses = self._one_hot(targets), shares.reshape(R, -1)
        logits, kept = forward(tokens, self.weights, self.config)
        losses, p = cross_entropy_forward(logits, one_hot_targets)
        dlogits = cross_entropy_backward(dlosses, p, one_hot_targets)
        dw = backward(dlogits, self.weights, self.config, kept)
        gradient = np.empty_like(self.buffer)
        for name, part in split(gradient, self.config).items():
            part[...] = dw[name]
        return (losses * dlosses).sum(axis=1), gradient

    def _one_hot(self, targets: Array) -> Array:
        return one_hot(targets.reshape(len(targets), -1), self.config.vocab, self.buffer)
