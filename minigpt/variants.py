"""What `activation="gelu"`, `tied` and `recurrent` change. The plain model needs none of it.

docs/model.md derives these formulas too.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from minigpt.backend import Array
from minigpt.config import Config, tensor_shapes
from minigpt.layers import Hook, affine_backward, affine_forward

LINEAR = math.sqrt(2 / math.pi)
CUBIC = 0.044715 * LINEAR
SATURATED = 10.0  # beyond ± this, the gate is exactly 0 or 1 even in float64


class Gated(NamedTuple):
    x: Array  # clipped to ±SATURATED, which changes no result and keeps x³ from overflowing
    gate: Array


def gelu_forward(x: Array) -> tuple[Array, Gated]:
    """y = x · gate, where gate = (1 + tanh u) / 2 and u = LINEAR x + CUBIC x³. Written over x."""
    clipped = np.clip(x, -SATURATED, SATURATED)
    u = clipped * clipped  # products in place, because a power is many times slower
    u *= CUBIC
    u += LINEAR
    u *= clipped
    gate = np.tanh(u, out=u)
    gate += 1
    gate *= 0.5
    x *= gate
    return x, Gated(clipped, gate)


def gelu_backward(dy: Array, gated: Gated) -> Array:
    """dx = dy · gate · (1 + (1 - gate) · 2 x u′), with u′ = LINEAR + 3 CUBIC x². In place."""
    x, gate = gated
    factor = x * x
    factor *= 6 * CUBIC
    factor += 2 * LINEAR
    factor *= x  # 2 x u′
    factor *= 1 - gate
    factor += 1
    dy *= gate
    dy *= factor
    return dy


def gelu_ffn_forward(
    x: Array, weights: Sequence[Array], tap_hidden: Hook
) -> tuple[Array, Array, Gated]:
    """`ffn_forward` with a GELU in the place of the ReLU."""
    up, up_bias, down, down_bias = weights
    hidden, gated = gelu_forward(affine_forward(x, up, up_bias))
    hidden = tap_hidden(hidden)
    return affine_forward(hidden, down, down_bias), hidden, gated


def gelu_ffn_backward(
    dy: Array, x: Array, hidden: Array, weights: Sequence[Array], gated: Gated
) -> tuple[Array, ...]:
    """`ffn_backward` with a GELU in the place of the ReLU."""
    up, _, down, _ = weights
    dhidden, ddown, ddown_bias = affine_backward(dy, hidden, down)
    dx, dup, dup_bias = affine_backward(gelu_backward(dhidden, gated), x, up)
    return dx, dup, dup_bias, ddown, ddown_bias


def sharing_forward(w: Mapping[str, Array], config: Config) -> Mapping[str, Array]:
    """The tensors under all of the plain model's names. A shared one has several, and no copy."""
    aliases = _aliases(config)
    return {**w, **{alias: w[name] for alias, name in aliases.items()}} if aliases else w


def sharing_backward(dw: dict[str, Array], config: Config) -> dict[str, Array]:
    """A tensor that is used under several names gets the sum of their gradients. In place."""
    for alias, name in _aliases(config).items():
        dw[name] += dw.pop(alias)
    return dw


@lru_cache(maxsize=64)
def _aliases(config: Config) -> dict[str, str]:
    """A name that only the plain model has -> the tensor that is used in its place."""
    aliases = {"head.weight": "token_embedding"} if config.tied else {}
    if config.recurrent:
        block = [name for name in tensor_shapes(config) if name.startswith("blocks.0.")]
        for layer in range(1, config.layers):
            aliases |= {name.replace("blocks.0.", f"blocks.{layer}."): name for name in block}
    return aliases
