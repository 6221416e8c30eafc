"""Causal attention: each token takes a weighted mean of the values at and before it.

S counts keys and T queries. They are equal, except in decoding, where the queries are the last
T of S positions. The weights p are (R, H, S, N): like any activation, a column for each token.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from minigpt.backend import Array, device_of, to_device
from minigpt.layers import sum_rows


class Past(NamedTuple):
    """The key-value cache of one layer."""

    k: Array  # (R, H, B, D, S)
    v: Array


class Attended(NamedTuple):
    q: Array  # (R, H, B, D, T), already divided by √D
    k: Array  # (R, H, B, D, S)
    v: Array  # (R, H, B, D, S)
    p: Array  # (R, H, S, N)
    y: Array  # (R, H, D, N)


def per_sequence(x: Array, B: int) -> Array:
    """A view of (..., rows, B·T) as B matrices, (..., B, rows, T). Writing to it writes to x."""
    return x.reshape(*x.shape[:-1], B, -1).swapaxes(-3, -2)


def attention_forward(
    qkv: Array,
    H: int,
    B: int,
    past: Past | None = None,
    tap_weights: Callable[[Array], Array] = lambda p: p,
) -> tuple[Array, Attended]:
    """y = v p, where p = softmax(kᵀ q / √D) down each column, with no weight on later tokens."""
    R, _, N = qkv.shape
    parts = qkv.reshape(R, 3, H, -1, N)  # (R, 3C, N) -> (R, 3, H, D, N)
    D, T = parts.shape[3], N // B
    q = per_sequence(parts[:, 0] * D**-0.5, B)
    k, v = per_sequence(parts[:, 1], B), per_sequence(parts[:, 2], B)
    if past is not None:
        k, v = np.concatenate([past.k, k], axis=-1), np.concatenate([past.v, v], axis=-1)
    S = k.shape[-1]

    scores = np.empty_like(qkv, shape=(R, H, S, N), order="C")
    np.matmul(k.swapaxes(-1, -2), q, out=per_sequence(scores, B))  # (S, D) @ (D, T)
    scores[:, :, S - T :] += _hide_future(B, T, qkv.dtype, device_of(qkv))
    p = tap_weights(softmax(scores))

    y = np.empty_like(qkv, shape=(R, H, D, N), order="C")
    np.matmul(v, per_sequence(p, B), out=per_sequence(y, B))  # (D, S) @ (S, T)
    return y.reshape(R, H * D, N), Attended(q, k, v, p, y)


def attention_backward(dy: Array, attended: Attended) -> Array:
    """dv = dy pᵀ; dp = vᵀ dy; dscores = p · (dp - Σ p · dp); dq = k dscores; dk = q dscoresᵀ."""
    q, k, v, p, y = attended
    R, H, B, D, T = q.shape
    dy = dy.reshape(y.shape)
    dparts = np.empty_like(dy, shape=(R, 3, H, D, B * T), order="C")
    dq, dk, dv = (per_sequence(dparts[:, part], B) for part in range(3))

    np.matmul(per_sequence(dy, B), per_sequence(p, B).swapaxes(-1, -2), out=dv)
    dscores = np.empty_like(p, order="C")
    np.matmul(v.swapaxes(-1, -2), per_sequence(dy, B), out=per_sequence(dscores, B))  # dp
    dscores -= sum_rows(y * dy)  # Σ p · dp = Σ y · dy, which has D terms and not S
    dscores *= p

    np.matmul(k, per_sequence(dscores, B), out=dq)
    dparts[:, 0] *= D**-0.5
    np.matmul(q, per_sequence(dscores, B).swapaxes(-1, -2), out=dk)
    return dparts.reshape(R, 3 * H * D, B * T)


def softmax(scores: Array) -> Array:
    """p = exp(scores) / Σ exp(scores) down each column, written over scores."""
    scores -= scores.max(axis=-2, keepdims=True)  # the same softmax, and no overflow
    p = np.exp(scores, out=scores)
    p *= 1 / sum_rows(p)
    return p


@lru_cache(maxsize=64)
def _hide_future(B: int, T: int, dtype: np.dtype[Any], device: str) -> Array:
    """(T, B·T): -∞ where the row's key comes after the column's query, else 0."""
    return to_device(np.tile(np.tril(np.full((T, T), -np.inf, dtype), -1), B), device)
