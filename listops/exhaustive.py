"""Every expression of a task up to a size, for a proof by exhaustion."""

from collections.abc import Iterator
from functools import cache
from itertools import product, takewhile

from listops.digits import digits_of
from listops.errors import BadInput
from listops.operations import Task, as_task


def every(task: Task | str, leaves: int = 4, depth: int = 2, operands: int = 3) -> Iterator[str]:
    """Each expression with at most `leaves` digits that `generate` could draw, in symbols.

    Those with fewer digits come first, and among them those with fewer operations.
    """
    if leaves < 2 or depth < 1 or operands < 2:
        given = f"{leaves}, {depth} and {operands}"
        raise BadInput(f"leaves, depth and operands must be at least 2, 1 and 2, not {given}")
    task = as_task(task)
    slots = {"?": task.symbols, "0": digits_of(task.modulus)}
    sizes = (sorted(_shapes(n, depth, operands), key=len) for n in range(2, leaves + 1))
    shapes = (shape for size in takewhile(bool, sizes) for shape in size)
    return ("".join(x) for shape in shapes for x in product(*(slots.get(c, c) for c in shape)))


def _shapes(leaves: int, depth: int, operands: int) -> list[str]:
    """Such as (?0(?00)), with just so many leaves."""

    def rows(leaves: int, most: int) -> Iterator[str]:
        """From 1 to `most` operands side by side."""
        yield from _shapes(leaves, depth - 1, operands)
        yield from several(leaves, most)

    def several(leaves: int, most: int) -> Iterator[str]:
        for first in range(1, leaves if most > 1 else 0):
            pairs = product(_shapes(first, depth - 1, operands), rows(leaves - first, most - 1))
            yield from map("".join, pairs)

    if leaves == 1:
        return ["0"]
    return [f"(?{row})" for row in several(leaves, operands)] if depth else []


def count(task: Task, leaves: int, depth: int, operands: int) -> int:
    """Internal. How many expressions `every` gives, without listing them."""

    @cache
    def rows(leaves: int, depth: int, length: int) -> int:
        """Of `length` operands side by side, with so many leaves in all."""
        if length > 1:
            firsts = range(1, leaves)
            return sum(rows(n, depth, 1) * rows(leaves - n, depth, length - 1) for n in firsts)
        if leaves == 1:
            return task.modulus
        lengths = range(2, min(operands, leaves) + 1) if depth else ()
        return len(task.symbols) * sum(rows(leaves, depth - 1, n) for n in lengths)

    return sum(rows(n, depth, 1) for n in range(2, leaves + 1))
