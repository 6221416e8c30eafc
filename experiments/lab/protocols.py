"""The protocols, which are named sets of defaults. docs/methods.md compares them."""

import math
from functools import lru_cache
from itertools import islice
from typing import Any

from listops import equation
from listops.errors import BadInput
from listops.expressions import MAX_LINE
from listops.generator import held_out_shapes

_STUDY = dict(batching="windows", context=128, deviation=0.02, steps=50_000, warmup=0, cooldown=0)
# Each protocol, as its differences from the defaults of `Settings`.
PROTOCOLS: dict[str, dict[str, Any]] = {
    "laptop": {},
    "repeats": dict(repeats=True, batch=64, learning_rate=1e-3, deviation=0.02, steps=24_000),
    "paper": dict(
        _STUDY,
        batch=128,
        learning_rate=5e-4,
        clip=0,
        repeats=True,
        stop_rule=True,
        study_validation=True,
    ),
    "paper-long": dict(_STUDY, batch=64, learning_rate=1e-4, decay=0.1, weight_decay=0.01),
}

WIDTHS = 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256
# What a sweep trains under each protocol, where it is not given these keywords.
GRIDS: dict[str, dict[str, Any]] = {
    "laptop": dict(seed=range(3), width=WIDTHS[:8], layers=[2]),
    "repeats": dict(seed=range(3), width=WIDTHS[:8], layers=[2]),
    "paper": dict(seed=range(5), width=WIDTHS, layers=range(1, 7)),
    "paper-long": dict(seed=range(5), width=sorted(set(WIDTHS) - {12, 24}), layers=range(2, 7)),
}

LAPTOP_RATE = 5e-3
WIDEST_AT_FULL_RATE = 64
SHAPES_TRIED = 5_000  # as many as the usual validation set has
LONGEST_CONTEXT = 16_384  # tokens


def learning_rate(protocol: str, width: int) -> float:
    """Laptop's rate falls for wide models. It has two significant figures, so it can be typed."""
    if "learning_rate" in PROTOCOLS[protocol]:
        return float(PROTOCOLS[protocol]["learning_rate"])
    rate = LAPTOP_RATE * min(1, WIDEST_AT_FULL_RATE / width) ** 2
    return float(f"{rate:.2g}")


@lru_cache(maxsize=64)
def context(depth: int, operands: int, no_steps: bool) -> int:
    """The least multiple of 64 that holds the validation and test equations of any task."""
    lengths: dict[str, int] = {}
    for shape in islice(held_out_shapes(depth, operands), SHAPES_TRIED):
        if shape not in lengths:
            lengths[shape] = _equation_length(shape, no_steps)
        if lengths[shape] > LONGEST_CONTEXT:
            raise BadInput(
                f"at depth {depth} with {operands} operands, equations pass "
                f"{LONGEST_CONTEXT:,} tokens; give --context, and train on those that fit"
            )
    return math.ceil(max(lengths.values()) / 64) * 64


def _equation_length(shape: str, no_steps: bool) -> int:
    """`shape` is an expression with ? for each operator."""
    try:
        return len(equation(shape.replace("?", "+"), "max", with_steps=not no_steps))
    except BadInput:  # it is too long even to write
        return MAX_LINE
