"""The two defaults that follow from a run's other settings."""

import math
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from listops import equation
from listops.errors import BadInput
from listops.expressions import MAX_LINE
from listops.generator import held_out_shapes

RATE, WIDEST = 5e-3, 64  # laptop's learning rate, and the greatest width that it suits
SHAPES = 5_000  # as many as the usual validation set has
LONGEST = 16_384  # tokens


def rate(width: int) -> float:
    """Two figures, so that it can be typed."""
    return float(f"{RATE * min(1, WIDEST / width) ** 2:.2g}")


@lru_cache(maxsize=64)
def context(depth: int, operands: int, no_steps: bool) -> int:
    """The least multiple of 64 that holds the validation and test equations of any task."""
    lengths: dict[str, int] = {}
    for shape in islice(held_out_shapes(depth, operands), SHAPES):
        if shape not in lengths:
            lengths[shape] = MAX_LINE
            with suppress(BadInput):  # it is longer still
                lengths[shape] = len(equation(shape.replace("?", "+"), "max", not no_steps))
        if lengths[shape] > LONGEST:
            cause = f"at depth {depth} with {operands} operands, equations pass {LONGEST:,} tokens"
            raise BadInput(f"{cause}; give --context, and train on those that fit")
    return math.ceil(max(lengths.values()) / 64) * 64
