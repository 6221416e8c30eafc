"""Gradients by central differences, to hold the backward pass against."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from minigpt.backend import Array
from minigpt.layers import NO_TARGET
from minigpt.model import GPT

TOLERANCE = 1e-5
TRIES = 5
LONGEST = 66  # tokens in a row


def slope(loss: Callable[[], float], x: Array, direction: Array, step: float = 1e-6) -> float:
    """(loss(x + step·direction) - loss(x - step·direction)) / 2·step, moving x in place and back.

    In float64 this equals Σ dx · direction to about 8 digits, unless it crosses a ReLU's kink.
    """
    original = x.copy()
    x[...] = original + step * direction
    above = loss()
    x[...] = original - step * direction
    below = loss()
    x[...] = original
    return (above - below) / (2 * step)


@np.errstate(over="ignore", invalid="ignore")
def _relative_error(dx: Array, direction: Array, measured: float, size: float) -> float:
    """How far dx's slope along a direction, whose entries have that size, is from the measured."""
    usual = size * np.linalg.norm(dx) + abs(measured) + 0.01  # the last is for dx = 0
    if not np.isfinite(usual):  # dividing by it would hide any error
        return np.inf
    return float(abs(np.sum(dx * direction) - measured) / usual)


def check_gradients(model: GPT) -> dict[str, float]:
    """Each tensor's relative error along a random direction, from the output to the input.

    The first above TOLERANCE raises an AssertionError. The check is on a copy in float64 with
    random weights, since a bias of 0, a norm weight of 1 or a saturated softmax can hide a slip.
    """
    config, random = model.config, np.random.default_rng(0)
    size, twin = config.width**-0.5, copy(model)  # weights of this size keep activations near 1
    if config.recurrent and config.layers > 1:  # a slip would spoil all of an earlier application
        twin.config = replace(config, layers=1)
        check_gradients(twin)
    vars(twin).update(vars(GPT(config, dtype="float64", deviation=size)))  # keeps its class
    tokens, targets = random.integers(config.vocab, size=(2, 2, min(config.context, LONGEST)))
    targets[0, -1] = NO_TARGET

    def loss() -> float:
        return twin.loss_and_gradients(tokens, targets)[0]

    def gradients_after_moving(distance: float) -> dict[str, Array]:
        twin.stack.buffer += random.normal(0, distance, twin.stack.buffer.shape)
        return twin.loss_and_gradients(tokens, targets)[1]

    errors, gradients = {}, gradients_after_moving(size)
    for name, x in reversed([*twin.parameters.items()]):
        direction = random.normal(0, size, x.shape)
        for _ in range(TRIES):
            dx, measured = gradients[name], slope(loss, x, direction, 1e-7)
            errors[name] = _relative_error(dx, direction, measured, size)
            if errors[name] <= TOLERANCE:
                break
            gradients = gradients_after_moving(size / 1000)  # off any kink; a slip stays
        else:
            raise AssertionError(
                f"the gradient of {name} is wrong, with an error of {errors[name]:.2g}; the later "
                "tensors' gradients are right, so check the backward pass just after this tensor"
            )
    return errors
