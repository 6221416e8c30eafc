"""Adam as its users see it: checked settings, frozen tensors, and the means for a whole stack.

adam.py has the formulas. Here they act on the flat (R, P) buffer, all tensors at once.
"""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Protocol

import numpy as np

from minigpt import adam, backend
from minigpt.backend import Array
from minigpt.config import tensor_shapes
from minigpt.errors import BadInput
from minigpt.stack import Stack, split


class Model(Protocol):
    stack: Stack  # as a GPT has


class Adam:
    def __init__(
        self,
        model: Model | Stack,
        learning_rate: float | Callable[[int], float] = 5e-4,
        weight_decay: float = 0.0,
        *,
        clip: float | None = None,
        frozen: Collection[str] = (),
    ) -> None:
        """The rate is a number, or a function of the steps taken. Frozen tensors never change, and
        do not count toward the clipped length."""
        if not callable(learning_rate) and not 0 <= learning_rate < math.inf:
            raise BadInput(f"the learning rate must be at least 0, not {learning_rate}")
        if not 0 <= weight_decay < math.inf:
            raise BadInput(f"weight decay must be at least 0, not {weight_decay}")
        if clip is not None and not clip > 0:
            raise BadInput(f"clip must be above 0, not {clip}")
        self.stack = model if isinstance(model, Stack) else model.stack
        self.learning_rate, self.weight_decay, self.clip = learning_rate, weight_decay, clip
        buffer, config = self.stack.buffer, self.stack.config
        if unknown := set(frozen) - set(self.stack.weights):
            raise BadInput(f"cannot freeze {min(unknown)!r}: the model has no such tensor")

        self.steps = 0
        self.mean = np.zeros_like(buffer)  # of the gradient
        self.square = np.zeros_like(buffer)  # the mean of its square
        self.trainable = np.zeros_like(buffer[0])  # (P,): 1 or 0
        self.decay_mask = np.zeros_like(buffer[0])
        for name, mask in split(self.trainable, config).items():
            mask.fill(name not in frozen)
        for name, mask in split(self.decay_mask, config).items():
            mask.fill(name not in frozen and mask.ndim == 2)

    def step(self, gradients: Mapping[str, Array]) -> None:
        """One update, from gradients keyed like the model's parameters."""
        shapes = tensor_shapes(self.stack.config)
        for name, shape in shapes.items():
            if name not in gradients or gradients[name].shape != shape:
                raise BadInput(f"the gradients lack {name} with the shape {shape}")
        if unknown := set(gradients) - set(shapes):
            raise BadInput(f"a gradient for {min(unknown)!r}, but the model has no such tensor")
        device = backend.device_of(self.mean)
        flat = np.concatenate([backend.to_device(gradients[n], device).ravel() for n in shapes])
        self.update(flat[None].astype(self.mean.dtype, copy=False))

    def update(self, gradient: Array) -> None:
        """One update, from a flat (R, P) gradient."""
        rate = (
            self.learning_rate(self.steps) if callable(self.learning_rate) else self.learning_rate
        )
        self.steps += 1
        self.move(gradient, rate)

    def move(self, gradient: Array, rate: float) -> None:
        """The arithmetic of an update, which on a GPU has a stand-in."""
        gradient = gradient * self.trainable
        if self.clip is not None:
            gradient = adam.clipped(gradient, float(self.clip))
        weights = self.stack.buffer
        decay = float(self.weight_decay) * self.decay_mask if self.weight_decay else 0.0
        weights[...], self.mean, self.square = adam.update(
            weights, gradient, self.mean, self.square, self.steps, float(rate), decay
        )
