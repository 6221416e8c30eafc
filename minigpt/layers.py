"""Each layer's forward pass, with its backward pass directly under it.

Activations are (R, C, N): a column for each token. Tokens come last so that every inner loop
is long, even at width 4. docs/model.md derives the formulas.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minigpt.backend import Array, device_of, filled, module

EPSILON = 1e-5
NO_TARGET = -1
Hook = Callable[[Array], Array]  # sees one activation, and returns it or another


def sum_rows(x: Array, scale: float = 1.0) -> Array:
    """scale × Σ over rows, as a matrix product, which is several times faster than `sum`."""
    return filled(x, (1, x.shape[-2]), scale) @ x  # (..., C, N) -> (..., 1, N)


def sum_tokens(x: Array) -> Array:
    return x @ filled(x, (x.shape[-1],), 1.0)  # (R, C, N) -> (R, C)


def one_hot(tokens: Array, vocab: int, like: Array) -> Array:
    """A 1 in each token's row. NO_TARGET gets a column of zeros."""
    rows = module(device_of(tokens)).arange(vocab)[:, None]
    result: Array = (tokens[:, None, :] == rows).astype(like.dtype)  # (R, N) -> (R, V, N)
    return result


def embedding_forward(tokens: Array, table: Array, positions: Array) -> tuple[Array, Array]:
    """y = tableᵀ onehot(token) + position. Also returns the one-hot tokens, for backward."""
    R, B, T = tokens.shape
    one_hot_tokens = one_hot(tokens.reshape(R, B * T), table.shape[1], table)
    y = (table.swapaxes(1, 2) @ one_hot_tokens).reshape(R, -1, B, T)  # (R, C, V) @ (R, V, N)
    y += positions.swapaxes(1, 2)[:, :, None]  # (R, T, C) -> (R, C, 1, T)
    return y.reshape(R, -1, B * T), one_hot_tokens


def embedding_backward(
    dy: Array, one_hot_tokens: Array, B: int, context: int
) -> tuple[Array, Array]:
    """A row of either table collects dy from every token that used it."""
    R, C, N = dy.shape
    dtable = one_hot_tokens @ dy.swapaxes(1, 2)  # (R, V, N) @ (R, N, C) -> (R, V, C)
    by_position = sum_rows(dy.reshape(R, C, B, -1))[:, :, 0]  # (R, C, B, T) -> (R, C, T)
    dpositions = np.zeros_like(dy, shape=(R, context, C))
    dpositions[:, : N // B] = by_position.swapaxes(1, 2)
    return dtable, dpositions


def linear_forward(x: Array, weight: Array) -> Array:
    """y = W x, for every token."""
    return weight @ x  # (R, out, in) @ (R, in, N) -> (R, out, N)


def linear_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    """dx = Wᵀ dy and dW = dy xᵀ: the sum over tokens happens inside the product."""
    dx = weight.swapaxes(1, 2) @ dy
    if dy.shape[1] < x.shape[1]:  # the same product is faster with its taller factor on the left
        return dx, (x @ dy.swapaxes(1, 2)).swapaxes(1, 2)
    return dx, dy @ x.swapaxes(1, 2)


def affine_forward(x: Array, weight: Array, bias: Array) -> Array:
    """y = W x + b, for every token."""
    y = linear_forward(x, weight)
    y += bias[..., None]
    return y


def affine_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array, Array]:
    """dx and dW as without a bias, and db = Σ dy over the tokens."""
    return *linear_backward(dy, x, weight), sum_tokens(dy)


class Normed(NamedTuple):
    unit: Array  # (R, C, N): each column has mean 0 and variance 1
    scale: Array  # (R, 1, N): 1 / √(variance + ε)


def norm_forward(x: Array, weight: Array, bias: Array) -> tuple[Array, Normed]:
    """y = weight · unit + bias, where unit = (x - mean) · scale over each token's features."""
    C = x.shape[1]
    unit = x - sum_rows(x, 1 / C)
    scale = 1 / np.sqrt(sum_rows(unit * unit, 1 / C) + EPSILON)
    unit *= scale
    y = unit * weight[..., None]
    y += bias[..., None]
    return y, Normed(unit, scale)


def norm_backward(dy: Array, normed: Normed, weight: Array) -> tuple[Array, Array, Array]:
    """dx = scale · (dunit - mean(dunit) - unit · mean(dunit · unit)), with dunit = weight · dy."""
    unit, scale = normed
    product = dy * unit
    weighted_mean = weight[:, None, :] / dy.shape[1]  # (R, 1, C): mean(weight · z) is this @ z
    dx = dy * weight[..., None]
    dx -= weighted_mean @ dy
    dx -= unit * (weighted_mean @ product)
    dx *= scale
    return dx, sum_tokens(product), sum_tokens(dy)


def relu_forward(x: Array) -> Array:
    """y = max(x, 0), written over x."""
    # A row of zeros, because NumPy's maximum with a single number is not vectorised.
    return np.maximum(x, filled(x, x.shape[-1:], 0.0), out=x)


def relu_backward(dy: Array, y: Array) -> Array:
    """dx = dy where y > 0, else 0, written over dy."""
    dy *= y > 0
    return dy


def ffn_forward(x: Array, weights: Sequence[Array], tap_hidden: Hook) -> tuple[Array, Array]:
    """y = down hidden + b, where hidden = relu(up x + b). Also returns hidden, for backward."""
    up, up_bias, down, down_bias = weights
    hidden = tap_hidden(relu_forward(affine_forward(x, up, up_bias)))  # (R, 4C, N)
    return affine_forward(hidden, down, down_bias), hidden


def ffn_backward(dy: Array, x: Array, hidden: Array, weights: Sequence[Array]) -> tuple[Array, ...]:
    """dx and the gradients of the four weights: back through down, the ReLU and up."""
    up, _, down, _ = weights
    dhidden, ddown, ddown_bias = affine_backward(dy, hidden, down)
    dx, dup, dup_bias = affine_backward(relu_backward(dhidden, hidden), x, up)
    return dx, dup, dup_bias, ddown, ddown_bias


def cross_entropy_forward(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Each token's -log p(target), and p = softmax(logits). The targets are one-hot."""
    shifted = logits - logits.max(axis=1, keepdims=True)  # the same softmax, and no overflow
    p = np.exp(shifted)
    total = sum_rows(p)
    p /= total
    shifted -= np.log(total)  # log p
    shifted *= targets
    return sum_rows(shifted, -1.0)[:, 0], p  # (R, N), (R, V, N)


def cross_entropy_backward(dlosses: Array, p: Array, targets: Array) -> Array:
    """dlogits = (p - targets) · dloss, where dloss must be 0 for a token without a target."""
    dlogits = p - targets
    dlogits *= dlosses[:, None]
    return dlogits
