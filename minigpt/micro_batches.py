"""How a batch is cut into parts that suit the memory. Their results add up to the whole."""

import math
from collections.abc import Iterator

import numpy as np

from minigpt.backend import Array
from minigpt.config import Config

NUMBERS = 2**18  # in one layer's activations for a micro-batch, about: so they stay in the cache
# Prompts are decoded in groups whose rows × context × width × layers stays under this.
GROUP_SIZE = {"cpu": 2**21, "gpu": 2**28}


def micro_batches(B: int, T: int, config: Config, device: str) -> list[slice]:
    """Slices of B rows of T tokens, as even as may be. A GPU takes all at once."""
    per_row = T * (4 * config.width + config.heads * T)  # the hidden layer, and attention's weights
    room = max(NUMBERS, 8 * config.width**2)  # each part also costs a pass over all the weights
    most = max(room // per_row, 1) if device == "cpu" else B
    size = math.ceil(B / math.ceil(B / most))
    return [slice(start, start + size) for start in range(0, B, size)]


def groups_to_decode(starts: Array, ends: Array, config: Config, device: str) -> Iterator[Array]:
    """The indices of prompts of like length, few enough for their keys, values and text."""
    row_size = max(config.context * config.width * config.layers, ends.max(initial=0) // 4)
    size, order = GROUP_SIZE[device] // row_size or 1, np.argsort(starts, kind="stable")
    return (order[first : first + size] for first in range(0, len(order), size))
