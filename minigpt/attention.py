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

SPAN = 64  # queries at a time. In a long sequence that skips most of the scores that are masked.


class Past(NamedTuple):
    """The key-value cache of one layer."""

    k: Array  # (R, H, B, D, S)
    v: Array


class Attended(NamedTuple):
    q: Array  # (R, H, B, D, T), already divided by √D
    k: Array  # (R, H, B, D, S)
    v: Array  # (R, H, B, D, S)
    spans: list[tuple[slice, Array]]  # some of the queries, and their p
    y: Array  # (R, H, D, N)


def per_sequence(x: Array, B: int) -> Array:
    """A view of (..., rows, B·T) as B matrices, (..., B, rows, T). Writing to it writes to x."""
    return x.reshape(*x.shape[:-1], B, -1).swapaxes(-3, -2)


def attention_forward(
    qkv: Array,
    H: int,
    B: int,
    past: Past | None = None,
    tap_weights: Callable[[Array], Array] | None = None,
) -> tuple[Array, Attended]:
    """y = v p, where p = softmax(kᵀ q / √D) down each column, with no weight on later tokens."""
    R, _, N = qkv.shape
    parts = per_sequence(qkv.reshape(R, 3, H, -1, N), B)  # (R, 3C, N) -> (R, 3, H, B, D, T)
    D, T = parts.shape[-2:]
    q, k, v = parts[:, 0] * D**-0.5, parts[:, 1], parts[:, 2]
    if past is not None:
        k, v = np.concatenate([past.k, k], axis=-1), np.concatenate([past.v, v], axis=-1)

    y = np.empty_like(qkv, shape=(R, H, D, N), order="C")
    spans, size = [], T if tap_weights else SPAN  # a tap gets all the weights at once
    for start in range(0, T, size):
        span = slice(start, min(start + size, T))
        seen = k.shape[-1] - T + span.stop  # these queries see no key after their last
        p = softmax(masked_scores(k[..., :seen], q[..., span]))
        p = tap_weights(p) if tap_weights else p
        np.matmul(v[..., :seen], per_sequence(p, B), out=per_sequence(y, B)[..., span])
        spans.append((span, p))
    return y.reshape(R, H * D, N), Attended(q, k, v, spans, y)


def attention_backward(dy: Array, attended: Attended) -> Array:
    """dp = vᵀ dy; dscores = p · (dp - Σ p · dp); dq = k dscores; dk = q dscoresᵀ; dv = dy pᵀ."""
    q, k, v, spans, y = attended
    R, H, B, D, T = q.shape
    dy = dy.reshape(y.shape)
    # Σ p · dp = Σ y · dy, which has D terms and not S.
    total = sum_rows(y * dy).reshape(R, H, B, T)
    dy = per_sequence(dy, B)
    dqkv = np.empty_like(dy, shape=(R, 3, H, D, B * T), order="C")
    dq, dk, dv = per_sequence(dqkv, B).swapaxes(0, 1)

    for span, p in reversed(spans):
        seen = span.stop
        flat = np.empty_like(p, order="C")
        dscores = per_sequence(flat, B)
        np.matmul(v[..., :seen].swapaxes(-1, -2), dy[..., span], out=dscores)  # dp
        flat -= total[..., span].reshape(R, H, 1, -1)
        flat *= p
        np.matmul(k[..., :seen], dscores, out=dq[..., span])
        for dx, left, right in (dk, q, dscores), (dv, dy, per_sequence(p, B)):
            if seen == T:  # the last span sees every key, so the others can add to its part
                np.matmul(left[..., span], right.swapaxes(-1, -2), out=dx)
            else:
                dx[..., :seen] += left[..., span] @ right.swapaxes(-1, -2)
    dqkv[:, 0] *= D**-0.5
    return dqkv.reshape(R, 3 * H * D, B * T)


def masked_scores(k: Array, q: Array) -> Array:
    """kᵀ q, as (R, H, S, B·T), with -∞ where the key comes after the query."""
    R, H, B, _, T = q.shape
    scores = np.empty_like(q, shape=(R, H, k.shape[-1], B * T), order="C")
    np.matmul(k.swapaxes(-1, -2), q, out=per_sequence(scores, B))  # (S, D) @ (D, T)
    scores[:, :, -T:] += _hide_future(B, T, q.dtype, device_of(q))
    return scores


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
