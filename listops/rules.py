"""What operations are made of: orders of the digits, tables, and rules that use them."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import isqrt
from random import Random
from typing import TypeVar

from listops.digits import outside
from listops.errors import BadInput

Item = TypeVar("Item")
Rule = Callable[[Sequence[int]], int]  # the operands' digits -> the operation's value
Order = Sequence[int]  # the M digits, smallest first
Table = Sequence[int]  # M² digits: a·b stands at Ma + b


def largest(order: Order) -> Rule:
    return lambda digits: max(digits, key=order.index)


def smallest(order: Order) -> Rule:
    return lambda digits: min(digits, key=order.index)


def middle(order: Order, median: str) -> Rule:
    """The median under an order: of an even count, the upper or the lower of the middle two."""
    shift = 1 if median == "lower" else 0
    return lambda digits: sorted(digits, key=order.index)[(len(digits) - shift) // 2]


def floored_median(digits: Sequence[int]) -> int:
    """The original dataset's MED: of an even count, the floor of the mean of the middle two."""
    ranked = sorted(digits)
    return (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) // 2


def alternating_sum(M: int) -> Rule:
    return lambda digits: (sum(digits[::2]) - sum(digits[1::2])) % M


def fold(table: Table) -> Rule:
    """The rule that folds a table from the left: (a·b)·c."""
    M = isqrt(len(table))
    for at, entry in enumerate(table):
        if not 0 <= entry < M:
            raise BadInput(
                f"in an operation's table, {at // M}·{at % M} = {outside(str(entry), M)}"
            )
    return lambda digits: reduce(lambda a, b: table[M * a + b], digits)


def tabulated(M: int, entry: Callable[[int, int], int]) -> Table:
    return [entry(a, b) for a in range(M) for b in range(M)]


def symmetric(table: Table) -> Table:
    M = isqrt(len(table))
    return tabulated(M, lambda a, b: table[M * min(a, b) + max(a, b)])


def stream(seed: int, purpose: str) -> Callable[[], float]:
    """Uniform numbers. Only `random` is promised to stay the same across versions of Python."""
    return Random(f"{purpose} {seed}").random


def shuffled(items: Iterable[Item], seed: int, purpose: str) -> list[Item]:
    random = stream(seed, purpose)
    return sorted(items, key=lambda _: random())


def random_order(M: int, seed: int, purpose: str) -> Order:
    return shuffled(range(M), seed, f"{purpose} order")


def random_table(M: int, seed: int, purpose: str) -> Table:
    random = stream(seed, f"{purpose} table")
    return [int(M * random()) for _ in range(M * M)]


def latin_square(M: int, seed: int) -> Table:
    """A table with each digit once in every row and column. Shuffling the sum's table would give
    only the sum in disguise, so each row is a random matching of columns to digits they lack."""
    table: list[int] = []
    for row in range(M):
        lacking = [
            shuffled(sorted({*range(M)} - {*table[column::M]}), seed, f"latin {row} {column}")
            for column in range(M)
        ]
        column_of: dict[int, int] = {}
        for column in shuffled(range(M), seed, f"latin {row}"):
            _match(column, lacking, column_of, set())  # Hall's theorem says that it succeeds
        table += sorted(column_of, key=column_of.__getitem__)
    return table


def _match(column: int, lacking: list[list[int]], column_of: dict[int, int], met: set[int]) -> bool:
    """Gives the column a digit, moving other columns on to other digits if it must."""
    for digit in lacking[column]:
        if digit not in met:
            met.add(digit)
            if digit not in column_of or _match(column_of[digit], lacking, column_of, met):
                column_of[digit] = column
                return True
    return False
