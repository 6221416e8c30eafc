"""Adam: each weight moves against its recent mean gradient, in units of that gradient's size.

minimal.py calls only `update`. A full run first clips the gradient, and may decay the matrices.
"""

import numpy as np

from minigpt.layers import Array

BETA1 = 0.9  # the mean remembers about 10 steps
BETA2 = 0.999  # and the mean square about 1,000
EPSILON = 1e-8


def clipped(gradient: Array, limit: float) -> Array:
    """Shortens `gradient`, which is all of `dw` as one vector, to at most the length `limit`."""
    length = np.sqrt((gradient**2).sum(axis=-1, keepdims=True))
    return gradient * (limit / np.maximum(length, limit))


def update(
    weight: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    step: int,
    rate: float,
    decay: Array | float = 0.0,
) -> tuple[Array, Array, Array]:
    """The new weight, and the new running means of the gradient and of its square.

    Both means start at 0, and `step` counts from 1. Weight decay pulls the weight toward 0.
    """
    mean = BETA1 * mean + (1 - BETA1) * gradient
    square = BETA2 * square + (1 - BETA2) * gradient**2
    # Since they started at 0, both means are too small by the factor 1 - βˢᵗᵉᵖ.
    unbiased_mean = mean / (1 - BETA1**step)
    unbiased_square = square / (1 - BETA2**step)
    direction = unbiased_mean / (np.sqrt(unbiased_square) + EPSILON)
    return weight - rate * (direction + decay * weight), mean, square
