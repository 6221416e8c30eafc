"""Causal attention: each token takes a weighted mean of the values at and before it.

There is one matrix for each run, head and sequence, so every shape here starts with (R, H, B).
The T queries are the last of the S positions that have keys. heads.py calls these two functions.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from minigpt.backend import Array, device_of, to_device
from minigpt.layers import sum_rows


def attention_forward(q: Array, k: Array, v: Array) -> tuple[Array, Array]:
    """y = v p, where p = softmax(kᵀ q + mask) down each column. q is already divided by √D."""
    scores = product(k.swapaxes(-1, -2), q)  # (S, D) @ (D, T) -> (S, T)
    p = softmax_forward(scores)
    return v @ p, p  # (D, S) @ (S, T) -> (D, T)


def attention_backward(
    dy: Array, q: Array, k: Array, v: Array, p: Array, y_dy: Array
) -> tuple[Array, Array, Array]:
    """dq, dk and dv. The softmax needs Σ p · dp, which equals y_dy = Σ y · dy, (1, T)."""
    dv = dy @ p.swapaxes(-1, -2)  # (D, T) @ (T, S) -> (D, S)
    dp = product(v.swapaxes(-1, -2), dy)  # (S, D) @ (D, T) -> (S, T)
    dscores = softmax_backward(dp, p, y_dy)
    dq = k @ dscores  # (D, S) @ (S, T) -> (D, T)
    dk = q @ dscores.swapaxes(-1, -2)  # (D, T) @ (T, S) -> (D, S)
    return dq, dk, dv


def softmax_forward(scores: Array) -> Array:
    """p = exp(scores) / Σ exp(scores), and 0 where the key comes later. Written over scores."""
    B, _, T = scores.shape[-3:]
    x = per_token(scores)
    x[..., -T:, :] += _mask(B, T, x.dtype, device_of(x))
    x -= x.max(axis=-2, keepdims=True)  # the same softmax, and no overflow
    np.exp(x, out=x)
    x *= 1 / sum_rows(x)
    return per_sequence(x, B)


def softmax_backward(dp: Array, p: Array, p_dp: Array) -> Array:
    """dscores = p · (dp - Σ p · dp), written over dp."""
    dscores = per_token(dp)
    dscores -= per_token(p_dp)
    dscores *= per_token(p)
    return per_sequence(dscores, dp.shape[-3])


def per_sequence(x: Array, B: int) -> Array:
    """(..., rows, B·T) -> (..., B, rows, T): a view of an activation as B matrices."""
    return x.reshape(*x.shape[:-1], B, -1).swapaxes(-3, -2)


def per_token(x: Array) -> Array:
    """(..., B, rows, T) -> (..., rows, B·T): the way back. NumPy is faster on these long rows."""
    return x.swapaxes(-3, -2).reshape(*x.shape[:-3], x.shape[-2], -1)


def product(a: Array, b: Array) -> Array:
    """a @ b, laid out in memory so that `per_token` has nothing to copy."""
    R, H, B, _, T = b.shape
    out = per_sequence(np.empty_like(b, shape=(R, H, a.shape[-2], B * T), order="C"), B)
    np.matmul(a, b, out=out)
    return out


@lru_cache(maxsize=64)
def _mask(B: int, T: int, dtype: np.dtype[Any], device: str) -> Array:
    """(T, B·T): -∞ where the row's key comes after the column's query, else 0."""
    return to_device(np.tile(np.tril(np.full((T, T), -np.inf, dtype), -1), B), device)
