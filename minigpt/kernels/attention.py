"""Attention, on attention.cu. Each function equals its namesake in heads.py."""

from typing import Any, NamedTuple

import numpy as np

from minigpt.attention import per_sequence
from minigpt.backend import Array
from minigpt.heads import KVCache
from minigpt.kernels.launch import blocks, dense, empty, kernel
from minigpt.layers import Hook

SPAN = 32  # as in attention.cu
WIDEST = 512  # bytes in a head's vector: two spans of wider ones outgrow a block's shared memory


class Kept(NamedTuple):
    k: Array  # (R, H, B, D, S)
    v: Array
    qkv: Array
    y: Array
    log_totals: Array  # (R, H, N)


def heads_forward(
    qkv: Array, H: int, B: int, cache: KVCache | None = None, tap_weights: Hook | None = None
) -> Any:
    R, rows, N = qkv.shape
    D, T = rows // (3 * H), N // B
    if tap_weights or D * qkv.itemsize > WIDEST:  # the kernels have no weights to show a tap
        return NotImplemented
    qkv = dense(qkv)
    parts = per_sequence(qkv.reshape(R, 3, H, D, N), B)
    k, v = parts[:, 1], parts[:, 2]
    if cache is not None:
        k, v = np.concatenate([cache.k, k], axis=-1), np.concatenate([cache.v, v], axis=-1)
    y, log_totals = empty(qkv, R, H * D, N), empty(qkv, R, H, N)
    kept = Kept(k, v, qkv, y, log_totals)
    steps = (stride // k.itemsize for stride in k.strides[:4])
    _launch("attend", kept, y, log_totals, qkv, k, v, *steps, H, B, T, k.shape[-1], D**-0.5)
    return y, kept


def heads_backward(dy: Array, attended: Any) -> Any:
    if not isinstance(attended, Kept):
        return NotImplemented
    k, _, qkv, y, log_totals = attended
    _, H, B, D, T = k.shape
    dy, dqkv, y_dy = dense(dy), empty(qkv, *qkv.shape), empty(qkv, *log_totals.shape)
    _launch("to_queries", attended, dqkv, y_dy, dy, y, log_totals, qkv, H, B, T, D**-0.5)
    _launch("to_keys", attended, dqkv, y_dy, dy, log_totals, qkv, H, B, T, D**-0.5)
    return dqkv


def thread_layout(name: str, D: int) -> tuple[int, int]:
    """G and Q of attention.cu, for heads up to each width: the fastest on an H100."""
    layouts = {16: (1, 1), 48: (2, 1), 128: (8, 2)}
    if name == "to_keys":  # it holds four vectors of each token, and so needs more registers
        layouts = {8: (1, 1), 32: (2, 1), 48: (4, 1), 64: (8, 2), 128: (8, 1)}
    return next(layout for widest, layout in layouts.items() if widest >= D)


def _launch(name: str, kept: Kept, *arguments: Any) -> None:
    R, H, B, D, _ = kept.k.shape
    G, Q = thread_layout(name, D)
    compiled = kernel("attention.cu", name, kept.y.dtype, D=D, G=G, Q=Q)
    compiled((R * H * B * blocks(kept.y.shape[2] // B, SPAN),), (SPAN * G // Q,), arguments)
