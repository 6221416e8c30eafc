"""Gradients by central differences, to hold the backward pass against."""

from collections.abc import Callable

from minigpt.backend import Array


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
