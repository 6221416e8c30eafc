"""A Hypothesis strategy, for people who test their own solvers. Needs `hypothesis`."""

from hypothesis import strategies as st

from listops.errors import BadInput
from listops.expressions import MAX_NESTING, Expression, Node
from listops.operations import Task, as_task

__all__ = ["expressions"]


def expressions(
    task: Task | str = "max,min,med,sum",
    *,
    depth: int = 4,
    operands: int = 5,
    min_operands: int = 1,
) -> st.SearchStrategy[Node]:
    """Trees whose root is an operation; `str` gives their text. They shrink toward (+0)."""
    task = as_task(task)
    if not 1 <= depth <= MAX_NESTING:
        raise BadInput(f"depth must be from 1 to {MAX_NESTING}, not {depth}")
    if not 1 <= min_operands <= operands:
        raise BadInput(f"need 1 <= min_operands <= operands, not {min_operands} and {operands}")

    @st.composite
    def operation(draw: st.DrawFn, levels: int) -> Node:
        symbol = draw(st.sampled_from(task.symbols))
        children = st.lists(operand(levels - 1), min_size=min_operands, max_size=operands)
        return Node(symbol, tuple(draw(children)))

    @st.composite
    def operand(draw: st.DrawFn, levels: int) -> Expression:
        # A digit is the simpler choice, and the likelier one, which keeps deep trees small.
        if levels and draw(st.sampled_from([False, False, False, True])):
            return draw(operation(levels))
        return draw(st.integers(0, task.modulus - 1))

    return operation(depth)
