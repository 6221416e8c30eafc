"""Multi-head attention: the split into heads, the KV cache, spans of queries, and the tap."""

from typing import NamedTuple

import numpy as np

from minigpt.attention import attention_backward, attention_forward, per_sequence, per_token
from minigpt.backend import Array
from minigpt.layers import Hook, sum_rows

SPAN = 64  # queries at a time. In a long sequence that skips most of the scores that are masked.


class KVCache(NamedTuple):
    """One layer's keys and values of the tokens so far."""

    k: Array  # (R, H, B, D, S)
    v: Array


class Attended(NamedTuple):
    q: Array  # (R, H, B, D, T), already divided by √D
    k: Array  # (R, H, B, D, S)
    v: Array  # (R, H, B, D, S)
    spans: list[tuple[slice, Array]]  # some of the queries, and their p
    y: Array  # (R, H, D, N)


def heads_forward(
    qkv: Array, H: int, B: int, cache: KVCache | None = None, tap_weights: Hook | None = None
) -> tuple[Array, Attended]:
    """(R, 3C, N) -> (R, C, N): attention in each of the H heads."""
    R, _, N = qkv.shape
    parts = per_sequence(qkv.reshape(R, 3, H, -1, N), B)  # (R, 3C, N) -> (R, 3, H, B, D, T)
    D, T = parts.shape[-2:]
    q, k, v = parts[:, 0] * D**-0.5, parts[:, 1], parts[:, 2]
    if cache is not None:
        k, v = np.concatenate([cache.k, k], axis=-1), np.concatenate([cache.v, v], axis=-1)

    y = np.empty_like(qkv, shape=(R, H, D, N), order="C")
    spans, size = [], T if tap_weights else SPAN  # a tap gets all the weights at once
    for start in range(0, T, size):
        span = slice(start, min(start + size, T))
        seen = k.shape[-1] - T + span.stop  # these queries see no key after their last
        mixed, p = attention_forward(q[..., span], k[..., :seen], v[..., :seen])
        if tap_weights:
            mixed = v @ per_sequence(tap_weights(per_token(p)), B)
        per_sequence(y, B)[..., span] = mixed
        spans.append((span, p))
    return y.reshape(R, H * D, N), Attended(q, k, v, spans, y)


def heads_backward(dy: Array, attended: Attended) -> Array:
    """(R, C, N) -> (R, 3C, N). Keys and values get a gradient from each span that saw them."""
    q, k, v, spans, y = attended
    R, H, B, D, T = q.shape
    dy = dy.reshape(y.shape)
    dy, y_dy = per_sequence(dy, B), per_sequence(sum_rows(y * dy), B)
    dqkv = np.empty_like(y, shape=(R, 3, H, D, B * T), order="C")
    dq, dk, dv = per_sequence(dqkv, B).swapaxes(0, 1)
    for span, p in reversed(spans):
        seen = span.stop
        span_dq, span_dk, span_dv = attention_backward(
            dy[..., span], q[..., span], k[..., :seen], v[..., :seen], p, y_dy[..., span]
        )
        np.multiply(span_dq, D**-0.5, out=dq[..., span])
        if seen == T:  # the last span sees every key, so the others can add to its part
            dk[...], dv[...] = span_dk, span_dv
        else:
            dk[..., :seen] += span_dk
            dv[..., :seen] += span_dv
    return dqkv.reshape(R, 3 * H * D, B * T)
