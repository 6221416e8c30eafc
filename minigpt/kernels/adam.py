"""Adam in one kernel. The function equals its namesake in minigpt/adam.py."""

from typing import Any

from minigpt.adam import BETA1, BETA2, EPSILON
from minigpt.backend import Array
from minigpt.kernels.launch import dense, for_each, kernel


def descend(
    weights: Array, mean: Array, square: Array, gradient: Array, rate: float, steps: int
) -> Any:
    if not all(x.flags.c_contiguous for x in (weights, mean, square)):  # they change in place
        return NotImplemented
    arrays = weights, mean, square, dense(gradient, weights.dtype)
    numbers = 1 - BETA1, 1 - BETA2, 1 - BETA2**steps, EPSILON, float(rate / (1 - BETA1**steps))
    adam = kernel("weights.cu", "adam", weights.dtype)
    for_each(adam, 1, weights.size, *arrays, *numbers, weights.size)
    return None
