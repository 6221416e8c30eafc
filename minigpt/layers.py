"""Each layer's forward pass, with its backward pass directly under it.

    B  sequences in a batch      C  features of a token (the width)      V  tokens in the vocabulary
    T  tokens in a sequence      H  attention heads
    N  B·T, tokens in a batch    D  C / H, features in a head

An activation is a matrix (N, C) with a row for each token, one sequence after another.
`dx` is the gradient of the loss with respect to `x`, and has the shape of `x`. A backward pass is
given `dy` for the layer's output, and returns the gradients of the layer's input and its weights.
`x.mT` is x transposed, and [i = j] is 1 if i = j, else 0. docs/model.md derives each formula.

The same lines can train many models at once, with one more axis in front. Read them for one model,
where `*front` and `*x.shape[:-2]` are empty.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # or CuPy's, to which NumPy's functions hand their work

EPSILON = 1e-5
NO_TARGET = -1  # a target that does not count toward the loss, as for padding


def row_sums(x: Array) -> Array:
    """Σⱼ x[i, j], as a column. On short rows, `einsum` is several times faster than `sum`."""
    return np.einsum("...ij->...i", x)[..., None]  # (N, C) -> (N, 1)


def row_means(x: Array) -> Array:
    return row_sums(x) / x.shape[-1]


def column_sums(x: Array) -> Array:
    return np.einsum("...ij->...j", x)  # Σᵢ x[i, j], over all tokens: (N, C) -> (C,)


def one_hot(tokens: Array, V: int) -> Array:
    """A row for each token, which is 1 (True) in the token's column. NO_TARGET gets no 1."""
    column = tokens.reshape(*tokens.shape[:-2], -1, 1)  # (B, T) -> (N, 1)
    return column == np.arange(V, like=tokens)  # (N, V); `like` picks the tokens' CPU or GPU


def embedding_forward(tokens: Array, table: Array, positions: Array) -> Array:
    """Each token's row of the table (V, C), which its one-hot row picks, plus its position's."""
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
    """In a row, ∂unit[i]/∂x[j] = scale · ([i = j] - 1/C - unit[i] unit[j] / C): a term each for
    x itself, the mean and the scale. dx[j] is that times dunit[i], summed over i."""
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
    """In a row, ∂p[i]/∂x[j] = p[i] ([i = j] - p[j]). dx[j] is that times dp[i], summed over i."""
    return p * (dp - row_sums(p * dp))


def attention_forward(
    q: Array, k: Array, v: Array, tap: Callable[[Array], Array] = lambda p: p
) -> tuple[Array, Array]:
    """y = softmax(q kᵀ / √D) v. Each token takes a weighted mean of the values v up to its own,
    and most from those whose keys k match its query q. Without √D, scores would grow with D.

    q, k and v are (B, H, T, D). `tap` does nothing, unless someone passes one to see or change p.
    """
    T, D = q.shape[-2:]
    key_at = np.arange(k.shape[-2], like=k)  # 0 to T - 1, or more with cached keys
    query_at = key_at[-T:, None]  # the last T of those, as a column
    scores = (q / D**0.5) @ k.mT  # a row for each query, and a column for each key
    np.copyto(scores, -np.inf, where=key_at > query_at)  # a later token gets the weight 0
    p = tap(softmax_forward(scores))
    return p @ v, p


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


def split_heads(x: Array, B: int, H: int) -> Array:
    """(N, C) -> (B, H, T, D). In each sequence, each head attends with its own D features."""
    *front, N, C = x.shape
    return x.reshape(*front, B, N // B, H, C // H).swapaxes(-3, -2)


def join_heads(x: Array) -> Array:
    """(B, H, T, D) -> (N, C). Each of these two is the other's backward pass."""
    *front, B, H, T, D = x.shape
    return x.swapaxes(-3, -2).reshape(*front, B * T, H * D)


def cross_entropy_forward(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Each token's loss -log p[target], (N,), and the probabilities p = softmax(logits), (N, V)."""
    V = logits.shape[-1]
    shifted = logits - logits.max(axis=-1, keepdims=True)
    log_p = shifted - np.log(row_sums(np.exp(shifted)))  # as log(softmax), but never log 0
    losses = -(one_hot(targets, V) * log_p).sum(axis=-1)  # 0 for NO_TARGET
    return losses, np.exp(log_p)


def cross_entropy_backward(dlosses: Array, p: Array, targets: Array) -> Array:
    """dlogits. For a token without a target, `dlosses` must be 0."""
    V = p.shape[-1]
    return (p - one_hot(targets, V)) * dlosses[..., None]
