"""The linear layers, on product.cu. Each function equals its namesake in layers.py."""

from collections.abc import Sequence
from typing import NamedTuple

from minigpt.backend import Array
from minigpt.kernels.launch import blocks, by_run, dense, empty, for_each, kernel
from minigpt.layers import Hook

# A gradient is a small matrix with a long sum. Cut into parts, it has work for the whole device.
MOST_PARTS, SHORTEST_PART = 64, 128


class Tiles(NamedTuple):
    """The sizes of a block's and a thread's tile in product.cu."""

    BM: int
    BN: int
    BK: int
    TM: int
    TN: int


def linear_forward(x: Array, weight: Array) -> Array:
    return _by_token(weight, x, "PLAIN", x)


def linear_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    return affine_backward(dy, x, weight)[:2]


def affine_forward(x: Array, weight: Array, bias: Array) -> Array:
    return _by_token(weight, x, "BIAS", bias)


def affine_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array, Array]:
    return _by_token(weight, dy, "PLAIN", dy, transposed=True), *weight_gradients(dy, x)


def ffn_forward(x: Array, weights: Sequence[Array], tap_hidden: Hook) -> tuple[Array, Array]:
    up, up_bias, down, down_bias = weights
    hidden = tap_hidden(_by_token(up, x, "BIAS_RELU", up_bias))
    return affine_forward(hidden, down, down_bias), hidden


def ffn_backward(dy: Array, x: Array, hidden: Array, weights: Sequence[Array]) -> tuple[Array, ...]:
    up, _, down, _ = weights
    through_relu = _by_token(down, dy, "WHERE_POSITIVE", dense(hidden), transposed=True)
    return *affine_backward(through_relu, x, up), *weight_gradients(dy, hidden)


def _by_token(
    weight: Array, x: Array, epilogue: str, extra: Array, transposed: bool = False
) -> Array:
    """W x or Wᵀ x, (R, M, N), with one of product.cu's epilogues."""
    R, K, N = x.shape
    M = weight.shape[2 if transposed else 1]
    (weight, weight_step), x, y = by_run(weight), dense(x), empty(x, R, M, N)
    tiles, pack = token_tiles(M, K), _vector_width(x, N)
    layout = {"A_ALONG_K": int(not transposed), "B_ALONG_K": 0, "VB": pack}
    layout["VA"] = _vector_width(weight, weight.shape[2], weight_step)
    layout["VOUT"] = _vector_width(extra if epilogue == "WHERE_POSITIVE" else y, N)
    operands = y, M * N, weight, weight_step, x, K * N, *by_run(extra)
    _product(tiles, layout, epilogue, operands, R, M, N, K, K)
    return y


def weight_gradients(dy: Array, x: Array) -> tuple[Array, Array]:
    """dy xᵀ and Σ dy: (R, M, K) and (R, N, K) -> (R, M, N) and (R, M)."""
    (R, M, K), N, dy, x = dy.shape, x.shape[1], dense(dy), dense(x)
    tiles, part_size = gradient_tiles(M, N), split_k_size(M, N, K)
    parts, step = blocks(K, part_size), M * N + M
    found, dweight, dbias = empty(x, R, parts, step), empty(x, R, M, N), empty(x, R, M)
    layout = {"A_ALONG_K": 1, "B_ALONG_K": 1, "VA": _vector_width(dy, K), "VB": _vector_width(x, K)}
    layout["VOUT"] = _vector_width(found, N, step)
    operands = found, step, dy, M * K, x, N * K, x, 0
    _product(tiles, layout, "ROW_SUMS", operands, R, M, N, K, part_size)
    add_parts = kernel("weights.cu", "add_parts", x.dtype)
    for_each(add_parts, R, step, dweight, dbias, found, parts, M * N, M)
    return dweight, dbias


def split_k_size(M: int, N: int, K: int) -> int:
    return SHORTEST_PART * blocks(K, SHORTEST_PART * MOST_PARTS)


def token_tiles(M: int, K: int) -> Tiles:
    """These and the gradients' tiles were among the fastest on an H100, at widths 8 to 128."""
    if K > 24:
        return Tiles(_tile_size(M, 64), 128, 16, 8, 4)
    return Tiles(_tile_size(M, 64), 128, 8, 8, 8 if M > 24 else 4)


def gradient_tiles(M: int, N: int) -> Tiles:
    if min(M, N) >= 64:
        return Tiles(_tile_size(M, 128), _tile_size(N, 128), 16, 8, 4)
    return Tiles(_tile_size(M, 64), _tile_size(N, 64), 32, 4, 4)


def _tile_size(size: int, most: int) -> int:
    """The multiple of 8 that covers `size` in the fewest tiles, with the least left over."""
    return 8 * blocks(size, 8 * blocks(size, most))


def _vector_width(x: Array, *steps: int) -> int:
    """4 if every line of x starts at a multiple of 16 bytes and holds whole packs of 4, else 1."""
    return 1 if x.data.ptr % 16 or any(step % 4 for step in steps) else 4  # type: ignore[attr-defined]


def _product(
    tiles: Tiles, layout: dict[str, int], epilogue: str, operands: tuple[Array | int, ...],
    R: int, M: int, N: int, K: int, part_size: int,
) -> None:  # fmt: skip
    out, (BM, BN, _, TM, TN), parts = operands[0], tiles, blocks(K, part_size)
    assert not isinstance(out, int)
    compiled = kernel(
        "product.cu", "product", out.dtype, EPILOGUE=epilogue, **tiles._asdict(), **layout
    )
    grid = blocks(M, BM) * blocks(N, BN), R * parts
    compiled(grid, (BM // TM * BN // TN,), (*operands, M, N, K, parts, part_size))
