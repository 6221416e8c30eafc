"""The tree: an expression is a digit, or an operator's symbol with one or more expressions."""

from typing import NamedTuple, TypeAlias

from listops.digits import CHARACTERS, digit
from listops.operations import STANDARD, Task, as_task

MAX_NESTING = 200
MAX_LINE = 1_000_000


class Node(NamedTuple):
    symbol: str
    operands: tuple["Expression", ...]

    def __str__(self) -> str:
        """The text in symbols, such as (%12(%34))."""
        parts = [str(x) if isinstance(x, Node) else CHARACTERS[digit(x)] for x in self.operands]
        return f"({self.symbol}{''.join(parts)})"


Expression: TypeAlias = int | Node


def in_symbols(expression: Expression | str) -> str:
    """The text in symbols, where a digit alone is one character too. A text stays as it is."""
    return str(expression) if isinstance(expression, Node | str) else CHARACTERS[digit(expression)]


def evaluate(expression: Expression, task: Task | str = STANDARD) -> int:
    if isinstance(expression, str):
        raise TypeError("evaluate takes a tree: call parse on the text first")
    task = as_task(task)
    if not isinstance(expression, Node):
        return digit(expression, task.modulus)
    values = [evaluate(x, task) if isinstance(x, Node) else x for x in expression.operands]
    return task.apply(expression.symbol, values)


def with_plain_medians(tree: Expression, task: Task) -> Expression:
    """The original dataset's median becomes the task's where they agree: on an odd count."""
    if not isinstance(tree, Node) or "med" not in task.operations:
        return tree
    symbol = "/" if tree.symbol == "~" and len(tree.operands) % 2 else tree.symbol
    return Node(symbol, tuple([with_plain_medians(each, task) for each in tree.operands]))
