"""Each layer's forward pass, with its backward pass directly under it.

    B  sequences in a batch      C  features of a token (the width)      V  tokens in the vocabulary
    T  tokens in a sequence      H  attention heads
    N  B·T, tokens in a batch    D  C / H, features in a head

An activation is a matrix (N, C) with a row for each token, one sequence after another.
`dx` is the gradient of the loss with respect to `x`, and has the shape of `x`. A backward pass is
given `dy` for the layer's output, and returns the gradients of the layer's inputs, in their order.

Axes are counted from the end, and `x.mT` swaps the last two, so that any axes in front just ride
along. docs/model.md derives each formula.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # or CuPy's, to which NumPy's functions hand their work

EPSILON = 1e-5
NO_TARGET = -1  # a target that does not count toward the loss, as for padding


def row_sums(x: Array) -> Array:
    return np.einsum("...ij->...i", x)[..., None]  # (N, C) -> (N, 1)


def row_means(x: Array) -> Array:
    return row_sums(x) / x.shape[-1]


def column_sums(x: Array) -> Array:
    return np.einsum("...ij->...j", x)  # (N, C) -> (C,), the sum over all tokens


def one_hot(tokens: Array, V: int) -> Array:
    """A row for each token, which is 1 (True) in the token's column. NO_TARGET gets no 1."""
    column = tokens.reshape(*tokens.shape[:-2], -1, 1)  # (B, T) -> (N, 1)
    return column == np.arange(V, like=tokens)  # (N, V), on the same device as the tokens


def embedding_forward(tokens: Array, table: Array, positions: Array) -> Array:
    """Each token's row of the table (V, C), plus the row of `positions` for where it stands."""
    B, T = tokens.shape[-2:]
    V = table.shape[-2]
    return one_hot(tokens, V) @ table + np.tile(positions[..., :T, :], (B, 1))  # (N, C)


def embedding_backward(
    dy: Array, tokens: Array, table: Array, positions: Array
) -> tuple[Array, Array]:
    """A row of either table collects dy from every token that used it. Tokens have no gradient."""
    B, T = tokens.shape[-2:]
    V, C = table.shape[-2:]
    dtable = one_hot(tokens, V).mT @ dy  # (V, N) @ (N, C)
    dpositions = np.zeros_like(positions)
    dpositions[..., :T, :] = dy.reshape(*dy.shape[:-2], B, T, C).sum(axis=-3)
    return dtable, dpositions


def linear_forward(x: Array, weight: Array, bias: Array | float = 0.0) -> Array:
    return x @ weight.mT + bias  # (N, in) @ (in, out)


def linear_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array, Array]:
    dx = dy @ weight  # (N, out) @ (out, in)
    dweight = dy.mT @ x  # (out, N) @ (N, in)
    dbias = column_sums(dy)
    return dx, dweight, dbias


def norm_forward(x: Array, weight: Array, bias: Array) -> tuple[Array, Any]:
    """Layer norm. It also returns what its backward pass will need."""
    centred = x - row_means(x)
    scale = 1 / np.sqrt(row_means(centred**2) + EPSILON)  # (N, 1)
    unit = centred * scale  # each row has mean 0 and variance 1
    return unit * weight + bias, (unit, scale)


def norm_backward(dy: Array, kept: Any, weight: Array) -> tuple[Array, Array, Array]:
    """x reaches `unit` directly, through the mean, and through the scale: a term for each."""
    unit, scale = kept
    dunit = dy * weight
    dx = scale * (dunit - row_means(dunit) - unit * row_means(dunit * unit))
    dweight = column_sums(dy * unit)
    dbias = column_sums(dy)
    return dx, dweight, dbias


def relu_forward(x: Array) -> Array:
    return np.maximum(x, 0)


def relu_backward(dy: Array, x: Array) -> Array:
    return dy * (x > 0)


def softmax_forward(x: Array) -> Array:
    e = np.exp(x - x.max(axis=-1, keepdims=True))  # the shift cancels, and prevents overflow
    return e / row_sums(e)


def softmax_backward(dp: Array, p: Array) -> Array:
    return p * (dp - row_sums(p * dp))


def split_heads(x: Array, B: int, H: int) -> Array:
    """(N, C) -> (B, H, T, D): a matrix for each sequence and head. `join_heads` is its backward."""
    *front, N, C = x.shape
    return x.reshape(*front, B, N // B, H, C // H).swapaxes(-3, -2)


def join_heads(x: Array) -> Array:
    """(B, H, T, D) -> (N, C). `split_heads` is its backward."""
    *front, B, H, T, D = x.shape
    return x.swapaxes(-3, -2).reshape(*front, B * T, H * D)


def attention_forward(
    q: Array, k: Array, v: Array, tap: Callable[[Array], Array] = lambda p: p
) -> tuple[Array, Array]:
    """y = softmax(q kᵀ / √D) v, where no token sees a later one. `tap` may replace the weights p.

    There are T queries and S keys. In training S = T; in decoding the queries are the last T.
    """
    T, D = q.shape[-2:]
    S = k.shape[-2]
    scores = (q / D**0.5) @ k.mT  # (T, D) @ (D, S)
    visible = np.tri(T, S, S - T, dtype=bool, like=q)  # a query sees the keys up to its own
    np.copyto(scores, -np.inf, where=~visible)
    p = tap(softmax_forward(scores))
    return p @ v, p  # (T, S) @ (S, D)


def attention_backward(
    dy: Array, q: Array, k: Array, v: Array, p: Array
) -> tuple[Array, Array, Array]:
    D = q.shape[-1]
    dv = p.mT @ dy
    dp = dy @ v.mT
    dscores = softmax_backward(dp, p)  # 0 for a later key, since p is 0 there
    dq = dscores @ k / D**0.5
    dk = dscores.mT @ q / D**0.5
    return dq, dk, dv


def cross_entropy_forward(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Each token's loss -log p[target], (N,), and the probabilities p = softmax(logits), (N, V)."""
    V = logits.shape[-1]
    shifted = logits - logits.max(axis=-1, keepdims=True)
    log_p = shifted - np.log(row_sums(np.exp(shifted)))  # p may round to 0
    losses = -(one_hot(targets, V) * log_p).sum(axis=-1)
    return losses, np.exp(log_p)


def cross_entropy_backward(dlosses: Array, p: Array, targets: Array) -> Array:
    """dlogits. For a token without a target, `dlosses` must be 0."""
    V = p.shape[-1]
    return (p - one_hot(targets, V)) * dlosses[..., None]
