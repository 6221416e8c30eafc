"""The sizes that step.cu is compiled for, and where each weight lies in its Model and its Part."""

from itertools import product
from math import ceil

import numpy as np

from minigpt.backend import Array, module
from minigpt.config import Config
from minigpt.stack import split
from minigpt.variants import sharing_forward

PADDING, WHOLE_WORD = -1, -2  # as `arrange` reads them
# Where each lane's eight numbers lie in a tile, (32, 8), as in tiles.cuh.
LANES, NUMBERS = np.ogrid[:32, :8]
ROWS = LANES // 4 + 8 * (NUMBERS // 2 % 2)
COLUMNS = LANES % 4 * 2 + NUMBERS % 2 + NUMBERS // 4 * 8
SLOTS = COLUMNS[:4, [0, 1, 4, 5]]  # the four columns of each of a row's four lanes
# By CT, what was fastest on an H200: FT, and the blocks that a multiprocessor should hold at once.
# Other widths take 4 and 1.
BEST_FT, BEST_RESIDENT = {2: 2, 3: 6}, {1: 3, 2: 2}


def sizes_for(config: Config) -> dict[str, int]:
    """The fastest sizes with which a block holds a whole context on this card, or else none."""
    room = module("gpu").cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]
    CT, hidden, least = ceil(config.width / 16), ceil(config.width / 4), ceil(config.context / 16)
    fastest = min(hidden, BEST_FT.get(CT, 4))
    for warps, FT in product(range(max(least, 8), least - 1, -1), range(fastest, 0, -1)):
        wide, narrow = 16 * CT + 8, 16 * FT + 8  # halves in a board's row
        needed = 128 + 16 * warps * (12 + 2 * (2 * wide + max(wide, 2 * narrow)))
        if warps <= 32 and needed <= room:
            sizes = dict(V=config.vocab, CONTEXT=config.context, C=config.width, H=config.heads)
            sizes |= dict(L=config.layers, BLOCKS=config.blocks, P=config.parameter_count)
            sizes |= dict(CT=CT, FT=FT, FFN_PARTS=ceil(hidden / FT), WARPS=warps)
            sizes |= dict(RESIDENT=BEST_RESIDENT.get(CT, 1) if warps <= 8 else 1)
            return sizes | dict(GELU=int(config.activation == "gelu"), SHARED_BYTES=needed)
    return {}


def obstacle(config: Config, dtype: str) -> str | None:
    if int(module("gpu").cuda.Device().compute_capability) < 75:
        return "needs the tensor cores of a T4 or a later card"
    if dtype != "float32" or config.width > 256:
        return "takes only float32, and widths up to 256"
    if config.heads * config.width**2 > 2**22:  # each head's products are as large as the width
        return f"takes too much memory for {config.heads} heads at width {config.width}"
    if not sizes_for(config):
        return f"has no room here for a context of {config.context} at width {config.width}"
    return None


def tables(config: Config, sizes: dict[str, int]) -> tuple[Array, Array]:
    """Which weights each word of a Model holds, (words, 2), and whose gradient each of a Part."""
    CT, FT, warps, nothing = sizes["CT"], sizes["FT"], sizes["WARPS"], np.zeros(0, int)
    w = sharing_forward(split(np.arange(config.parameter_count), config), config)
    model: list[Array] = []
    part: list[Array] = []

    def add_vector(vector: Array) -> None:
        model.append(np.stack(np.broadcast_arrays(vector.reshape(-1, 16)[:, SLOTS], WHOLE_WORD), 3))

    def add_linear(matrix: Array, bias: Array, M: int, K: int) -> None:
        matrix, bias = _padded(matrix, M, K), _padded(bias, M)
        model.extend([_by_lane(matrix), _by_lane(matrix.T)])
        add_vector(bias)
        part.extend([_as_stored(matrix), bias])

    def add_norm(name: str) -> None:
        both = np.stack([_padded(w[f"{name}.{kind}"], CT) for kind in ("weight", "bias")])
        add_vector(both)
        part.extend([both.reshape(2, CT, 16)[:, :, SLOTS].transpose(1, 0, 3, 2)] * warps)

    for layer in range(config.layers):
        at = f"blocks.{layer}."
        add_norm(at + "ln1")
        for head, (qk, ov) in enumerate(products(config)[layer % config.blocks]):
            add_linear(qk, nothing, CT, CT)
            add_linear(ov, nothing if head else w[at + "attn.proj.bias"], CT, CT)
        add_norm(at + "ln2")
        for n in range(sizes["FFN_PARTS"]):
            own, bias = slice(16 * FT * n, 16 * FT * (n + 1)), w[at + "ffn.down.bias"]
            add_linear(w[at + "ffn.up.weight"][own], w[at + "ffn.up.bias"][own], FT, CT)
            add_linear(w[at + "ffn.down.weight"][:, own], nothing if n else bias, CT, FT)
    add_norm("ln_f")
    for first in range(0, config.vocab, 32):
        add_linear(w["head.weight"][first : first + 32], w["head.bias"][first : first + 32], 2, CT)
    VT = ceil(config.vocab / 16)
    part += [_as_stored(_padded(w["token_embedding"], VT, CT)), _padded(nothing, VT)]
    part += [_as_stored(_padded(w["position_embedding"], warps, CT))]
    part += [np.full(4 * ceil((2 * warps + 2) / 4), PADDING)]  # from `losses` on
    return np.concatenate(model, axis=None).reshape(-1, 2), np.concatenate(part, axis=None)


def products(config: Config) -> Array:
    """The indices of each head's two products, which follow those of the weights."""
    shape = config.blocks, config.heads, 2, config.width, config.width
    return config.parameter_count + np.arange(np.prod(shape)).reshape(shape)


def gathering(config: Config, owners: Array) -> tuple[Array, Array]:
    """The `ranges` and `places` of `gather`, from the owner of each word of a Part."""
    both_ways = np.stack([products(config), products(config).mT], axis=3)
    wanted = np.append(np.arange(config.parameter_count), both_ways)
    places = np.argsort(owners, kind="stable")
    return np.searchsorted(owners[places], wanted[:, None] + [0, 1]), places


def _padded(index: Array, *tiles: int) -> Array:
    missing = [(0, 16 * count - size) for count, size in zip(tiles, index.shape, strict=True)]
    return np.pad(index, missing, constant_values=PADDING)


def _by_lane(matrix: Array) -> Array:
    """(16 M, 16 K) -> (M, K, 32, 8)"""
    return matrix.reshape(len(matrix) // 16, 16, -1, 16).swapaxes(1, 2)[:, :, ROWS, COLUMNS]


def _as_stored(matrix: Array) -> Array:
    """(16 M, 16 K) -> (M K, 2, 32, 4), as `store` writes tiles."""
    return _by_lane(matrix).reshape(-1, 32, 2, 4).swapaxes(1, 2)
