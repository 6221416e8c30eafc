"""How a batch is cut into parts that suit the memory. Their results add up to the whole."""

import math
from collections.abc import Iterator

import numpy as np

from minigpt.backend import Array, device_of
from minigpt.config import Config

# A micro-batch holds about this many tokens: fewer for a wide model, whose activations are larger.
MOST_TOKENS, MOST_FEATURES = 2816, 180_000
SPLIT_COST = 6_000  # one more micro-batch takes as long as this many more features
# Prompts are decoded in groups whose rows × context × width × layers stays under this.
GROUP_SIZE = {"cpu": 2**21, "gpu": 2**28}

Index = tuple[slice, slice | Array, slice]  # into (R, B, T)
ALL = slice(None)


def micro_batches(tokens: Array, width: int) -> Iterator[Index]:
    """A few rows at a time, so that activations stay in the cache. A GPU takes all at once."""
    _, B, T = tokens.shape
    size = rows_at_a_time(B, T, width) if device_of(tokens) == "cpu" else B
    return ((ALL, slice(start, start + size), ALL) for start in range(0, B, size))


def trimmed_micro_batches(counted: Array, width: int) -> Iterator[Index]:
    """Micro-batches without most padding: what follows a row's last target affects no loss."""
    if device_of(counted) != "cpu" or counted[..., -1].all():
        yield from micro_batches(counted, width)
        return
    lengths = counted.shape[2] - counted.max(axis=0)[:, ::-1].argmax(axis=1)  # (B,)
    groups = [np.argsort(lengths, kind="stable")]
    while groups:
        rows = groups.pop()
        longest = lengths[rows[-1]]
        saved = np.arange(1, len(rows) + 1) * (longest - lengths[rows])  # by a cut after each row
        if saved.max() * width > SPLIT_COST:
            groups += np.split(rows, [saved.argmax() + 1])
        else:
            size = rows_at_a_time(len(rows), longest, width)
            yield from (
                (ALL, rows[at : at + size], slice(longest)) for at in range(0, len(rows), size)
            )


def rows_at_a_time(B: int, T: int, width: int) -> int:
    return math.ceil(B / math.ceil(B * T / min(MOST_TOKENS, MOST_FEATURES / width)))


def groups_to_decode(starts: Array, ends: Array, config: Config, device: str) -> Iterator[Array]:
    """The indices of prompts of like length, few enough for their keys, values and text."""
    row_size = max(config.context * config.width * config.layers, ends.max(initial=0) // 4)
    size, order = GROUP_SIZE[device] // row_size or 1, np.argsort(starts, kind="stable")
    return (order[first : first + size] for first in range(0, len(order), size))
