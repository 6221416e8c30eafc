"""What a run's training covered, so that a score beyond it can say so."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from experiments.lab.data import expression_of
from experiments.lab.settings import Settings
from listops import Task
from listops.digits import VALUES
from listops.tokens import TOKENS

ZEROS = str.maketrans(dict.fromkeys(VALUES, "0"))
DOTS = str.maketrans({x: "." if x in VALUES else None for x in TOKENS if x not in "()"})


class Reach(NamedTuple):
    operations: list[str]
    depth: int
    fewest: int  # operands
    most: int
    positions: int | None  # None for windows, which use them all and start anywhere
    digits: str

    def beyond(self, equation: str, task: Task) -> str:
        """The ways in which an equation is unlike all that the run trained on, if any."""
        depth, fewest, most = shape_of(expression_of(equation))
        new = (name for name in _operations(equation, task) if name not in self.operations)
        digits = VALUES.keys() & expression_of(equation)
        ways = {f"the operation {name}": True for name in new} | {
            f"digits other than {self.digits}": not digits <= {*self.digits},
            f"depth above {self.depth}": depth > self.depth,
            f"fewer than {self.fewest} operands": fewest < self.fewest,
            f"more than {self.most} operands": most > self.most,
            f"positions past {self.positions}": self.too_long(equation),
        }
        return ", ".join(way for way, holds in ways.items() if holds)

    def too_long(self, equation: str) -> bool:
        return self.positions is not None and len(equation) - 1 > self.positions


def reach_of(s: Settings, equations: Sequence[str] = ()) -> Reach:
    """Without the training equations, this gives the most that they can cover."""
    if s.examples:
        return Reach([], 0, 0, 0, None, "")
    operations = sorted({op for task in s.plan.tasks for op in task.split(",")})
    shape, longest = (s.depth, 2, s.operands), _longest(s)
    digits = "".join(compress(s.digits, s.digit_weights or s.digits))
    if equations:
        text, longest = " ".join(map(expression_of, equations)), max(map(len, equations))
        operations = _operations(text, s.task()) if s.data else operations
        depths, fewest, most = zip(*map(shape_of, {*text.translate(ZEROS).split()}), strict=True)
        shape = max(depths), min(fewest), max(most)
        digits = "".join(digit for digit in s.digits if digit in text)
    return Reach(operations, *shape, longest - 1 if s.batching == "rows" else None, digits)


def shape_of(expression: str) -> tuple[int, int, int]:
    """An expression's depth, and the fewest and the most operands in it."""
    depth, open_counts, counts = 0, [0], []
    for character in expression:
        if character == ")":
            counts.append(open_counts.pop())
        elif character == "(" or character in VALUES:
            open_counts[-1] += 1
            if character == "(":
                depth = max(depth, len(open_counts))
                open_counts.append(0)
    return depth, min(counts), max(counts)


def layout_of(expression: str) -> str:
    """Where the brackets stand, as in (.(..))."""
    return expression.translate(DOTS)


def _operations(text: str, task: Task) -> list[str]:
    return [name for name, x in zip(task.operations, task.symbols, strict=True) if x in text]


def _longest(s: Settings) -> int:
    """The equation of the full tree. Each step replaces a flat operation by one digit."""
    operations = min(sum(s.operands**level for level in range(s.depth)), s.context)
    stages = [1 + (s.operands + 2) * left for left in range(operations + 1)]
    length = stages[-1] + 4 if s.no_steps else sum(stages) + operations + 4
    return s.context if s.data else min(length, s.context)
