"""The parser of both styles: solve("(%12(%34))", symbolic.apply) is "0"."""

from collections.abc import Callable
from typing import Any


def solve(expression: str, apply: Callable[[str, list[str]], str]) -> str:
    frame: list[Any] = []  # the enclosing frame, the operator, then the operands read so far
    for symbol in expression:
        if symbol == ")":
            frame, operator, *operands = frame
            symbol = apply(operator, operands)
        frame = [frame] if symbol == "(" else [*frame, symbol]
    return symbol
