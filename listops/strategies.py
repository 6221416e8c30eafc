"""A Hypothesis strategy, for people who test their own solvers. Needs `hypothesis`."""

from hypothesis import strategies as st

from listops.errors import BadInput
from listops.expressions import MAX_NESTING, Expression, Node
from listops.operations import Task, as_task

__all__ = ["expressions"]

MOST_OPERATIONS = 40  # in a tree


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
    def tree(draw: st.DrawFn) -> Node:
        # Each tree has a style of its own. With one style for all, a long list of large digits or
        # a tree of many operations would hardly ever be drawn.
        left = draw(st.sampled_from(range(MOST_OPERATIONS)))  # operations below the root
        digits_to_one_operation = draw(st.sampled_from([7, 3, 1]))
        fewest = draw(st.sampled_from([min_operands, operands]))
        least_digit = draw(st.sampled_from([0, task.modulus * 4 // 5]))
        nests = st.sampled_from([False] * digits_to_one_operation + [True])

        def operation(levels: int) -> Node:
            symbol = draw(st.sampled_from(task.symbols))
            count = draw(st.integers(fewest, operands))
            return Node(symbol, tuple(operand(levels - 1) for _ in range(count)))

        def operand(levels: int) -> Expression:
            nonlocal left
            if levels and left and draw(nests):
                left -= 1
                return operation(levels)
            return draw(st.integers(least_digit, task.modulus - 1))

        return operation(depth)

    return tree()
