"""Adam as its users see it, with checked settings and frozen tensors. adam.py has the formulas."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Protocol

import numpy as np

from minigpt import backend
from minigpt.backend import Array
from minigpt.config import tensor_shapes
from minigpt.errors import BadInput
from minigpt.kernels import fast
from minigpt.stack import Move, Stack, split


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
        if unknown := set(frozen) - set(tensor_shapes(config)):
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
        arrays = gradient, self.mean, self.square, self.trainable, self.decay_mask
        numbers = float(rate), float(self.weight_decay), float(self.clip or 0)
        fast.for_adam(self.stack).move(Move(*arrays, self.steps, *numbers))
