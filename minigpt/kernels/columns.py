"""The layers that work on each token's column. Each function equals its namesake in layers.py."""

from typing import Any

import numpy as np

from minigpt.backend import Array
from minigpt.kernels.launch import by_run, dense, empty, for_each, kernel
from minigpt.kernels.linear import weight_gradients
from minigpt.layers import EPSILON, Normed


def one_hot(tokens: Array, vocab: int, like: Array) -> Array:
    out = empty(like, len(tokens), vocab, tokens.shape[1])
    _by_token("one_hot", out, out, dense(tokens, np.int64))
    return out


def embedding_forward(tokens: Array, table: Array, positions: Array) -> tuple[Array, Array]:
    (R, B, T), (_, V, C) = tokens.shape, table.shape
    y, one_hot_tokens = empty(table, R, C, B * T), empty(table, R, V, B * T)
    tables = *by_run(table), *by_run(positions)
    _by_token("embedding_forward", y, y, one_hot_tokens, dense(tokens, np.int64), *tables, V, T)
    return y, one_hot_tokens


def embedding_backward(
    dy: Array, one_hot_tokens: Array, B: int, context: int
) -> tuple[Array, Array]:
    R, C, N = dy.shape
    dpositions, sums = empty(dy, R, context, C), kernel("weights.cu", "position_sums", dy.dtype)
    for_each(sums, R, C * context, dpositions, dense(dy), C, B, N // B, context)
    return weight_gradients(one_hot_tokens, dy)[0], dpositions


def norm_forward(x: Array, weight: Array, bias: Array) -> tuple[Array, Normed]:
    R, C, N = x.shape
    y, normed = empty(x, R, C, N), Normed(empty(x, R, C, N), empty(x, R, 1, N))
    _by_token("norm_forward", x, y, *normed, dense(x), *by_run(weight), *by_run(bias), EPSILON)
    return y, normed


def norm_backward(dy: Array, normed: Normed, weight: Array) -> tuple[Array, Array, Array]:
    R, C, N = dy.shape
    dy, dx, dweight, dbias = dense(dy), empty(dy, R, C, N), empty(dy, R, C), empty(dy, R, C)
    _by_token("norm_backward", dy, dx, dy, *normed, *by_run(weight))
    threads = min(512, 1 << (N // 16).bit_length())
    sums = kernel("weights.cu", "norm_sums", dy.dtype)
    sums((R * C,), (threads,), (dweight, dbias, dy, normed.unit, N))
    return dx, dweight, dbias


def cross_entropy_forward(logits: Array, targets: Array) -> tuple[Array, Array]:
    R, V, N = logits.shape
    losses, p = empty(logits, R, N), empty(logits, R, V, N)
    _by_token("cross_entropy_forward", p, losses, p, dense(logits), dense(targets))
    return losses, p


def cross_entropy_backward(dlosses: Array, p: Array, targets: Array) -> Array:
    dlogits = empty(p, *p.shape)
    _by_token("cross_entropy_backward", p, dlogits, dense(dlosses), dense(p), dense(targets))
    return dlogits


def _by_token(name: str, like: Array, *arguments: Any) -> None:
    R, C, N = like.shape
    for_each(kernel("columns.cu", name, like.dtype, C=C), R, N, *arguments, N)
