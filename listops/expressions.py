"""The tree: an expression is a digit, or an operator's symbol with one or more expressions."""

from typing import NamedTuple, TypeAlias

from listops.operations import STANDARD, Task

DIGITS = "0123456789"
MAX_NESTING = 200
MAX_LINE = 1_000_000


class Node(NamedTuple):
    symbol: str
    operands: tuple["Expression", ...]

    def __str__(self) -> str:
        """In symbols, such as (%12(%34))."""
        return f"({self.symbol}{''.join(map(str, self.operands))})"


Expression: TypeAlias = int | Node


def evaluate(expression: Expression, task: Task = STANDARD) -> int:
    if isinstance(expression, int):
        return expression
    if isinstance(expression, str):
        raise TypeError("evaluate takes a tree: call parse on the text first")
    return task.apply(expression.symbol, [evaluate(each, task) for each in expression.operands])
