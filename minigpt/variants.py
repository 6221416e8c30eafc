"""What `activation="gelu"`, `tied` and `recurrent` change. The plain model needs none of it."""

import math

import numpy as np

from minigpt.config import Config, tensor_shapes
from minigpt.layers import Array

LINEAR = math.sqrt(2 / math.pi)
CUBIC = 0.044715 * LINEAR
SATURATED = 10.0  # beyond ± this the gate is exactly 0 or 1, so clipping only keeps x³ finite


def gelu_gate(x: Array) -> Array:
    """A smooth step from 0 to 1, where the ReLU has x > 0."""
    x = np.clip(x, -SATURATED, SATURATED)
    return (1 + np.tanh(x * (LINEAR + CUBIC * x**2))) / 2


def gelu_forward(x: Array) -> Array:
    return x * gelu_gate(x)


def gelu_backward(dy: Array, x: Array) -> Array:
    """The product rule on x · gate. docs/model.md derives dgate/dx."""
    gate = gelu_gate(x)
    x = np.clip(x, -SATURATED, SATURATED)
    slope_of_gate = 2 * gate * (1 - gate) * (LINEAR + 3 * CUBIC * x**2)
    return dy * (gate + x * slope_of_gate)


def sharing_forward(w: dict[str, Array], config: Config) -> dict[str, Array]:
    """The tensors under all of the plain model's names. A shared one has several, and no copy."""
    return w | {alias: w[name] for alias, name in aliases(config).items()}


def sharing_backward(dw: dict[str, Array], config: Config) -> dict[str, Array]:
    """A tensor that is used under several names gets the sum of their gradients."""
    dw = dict(dw)
    for alias, name in aliases(config).items():
        dw[name] = dw[name] + dw.pop(alias)
    return dw


def aliases(config: Config) -> dict[str, str]:
    """A name that only the plain model has -> the tensor that is used in its place."""
    found = {"head.weight": "token_embedding"} if config.tied else {}
    if config.recurrent:
        block = [name for name in tensor_shapes(config) if name.startswith("blocks.0.")]
        for layer in range(1, config.layers):
            found |= {name.replace("blocks.0.", f"blocks.{layer}."): name for name in block}
    return found
