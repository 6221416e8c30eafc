"""The shape of a ListOps expression, read from its text, which is quicker than parsing it."""

from typing import NamedTuple

import listops
from listops.digits import VALUES
from listops.tokens import TOKENS

TO_DOTS = str.maketrans({x: "." if x in VALUES else None for x in TOKENS if x not in "()"})


class Shape(NamedTuple):
    depth: int
    fewest: int  # operands of one operation
    most: int


def expression_of(equation: str) -> str:
    """(+3(+74)) from s(+3(+74))>(+37)>7=7e."""
    return listops.prompt_of(equation)[1:-1]


def operation_count(expression: str) -> int:
    return expression.count("(")


def layout_of(expression: str) -> str:
    """Where the brackets stand: (.(..)) from (+3(+74))."""
    return expression.translate(TO_DOTS)


def shape_of(expression: str) -> Shape:
    depth = 0
    open_counts = [0]  # the operands so far: outside all brackets, and in each that is open
    closed_counts = []
    for character in expression:
        if character in VALUES:
            open_counts[-1] += 1
        elif character == "(":
            open_counts[-1] += 1
            depth = max(depth, len(open_counts))
            open_counts.append(0)
        elif character == ")":
            closed_counts.append(open_counts.pop())
    return Shape(depth, min(closed_counts), max(closed_counts))
