"""What a run's training equations covered, so that a score can say which equations lie outside."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

from experiments.lab.data.shapes import expression_of, shape_of
from experiments.lab.settings import Settings
from listops import Task
from listops.digits import VALUES

TO_ZEROS = str.maketrans(dict.fromkeys(VALUES, "0"))


class Coverage(NamedTuple):
    """A model's file stores these fields by name."""

    operations: list[str]
    depth: int
    fewest: int  # operands
    most: int
    positions: int | None  # None for windows, which use them all and start anywhere
    digits: str

    def ways_outside(self, equation: str, task: Task) -> str:
        """The ways in which an equation is unlike all that the run trained on. Empty if none."""
        expression = expression_of(equation)
        shape = shape_of(expression)
        operations = _operations_in(expression, task)
        ways = [f"the operation {name}" for name in operations if name not in self.operations]
        if (VALUES.keys() & expression) - set(self.digits):
            ways.append(f"digits other than {self.digits}")
        if shape.depth > self.depth:
            ways.append(f"depth above {self.depth}")
        if shape.fewest < self.fewest:
            ways.append(f"fewer than {self.fewest} operands")
        if shape.most > self.most:
            ways.append(f"more than {self.most} operands")
        if self.is_too_long(equation):
            ways.append(f"positions past {self.positions}")
        return ", ".join(ways)

    def count_outside(self, equations: Iterable[str], task: Task) -> Counter[str]:
        """How many of these equations lie outside, by the ways in which they do."""
        return Counter(filter(None, (self.ways_outside(each, task) for each in equations)))

    def is_too_long(self, equation: str) -> bool:
        return self.positions is not None and len(equation) - 1 > self.positions


def measured(settings: Settings, equations: Sequence[str]) -> Coverage:
    """What these training equations cover."""
    joined = " ".join(map(expression_of, equations))
    shapes = [shape_of(expression) for expression in set(joined.translate(TO_ZEROS).split())]
    return Coverage(
        _operations_in(joined, settings.task()) if settings.data else _trained_on(settings),
        depth=max(shape.depth for shape in shapes),
        fewest=min(shape.fewest for shape in shapes),
        most=max(shape.most for shape in shapes),
        positions=_positions(settings, max(map(len, equations))),
        digits="".join(digit for digit in settings.digits if digit in joined),
    )


def at_most(settings: Settings) -> Coverage:
    """The most that training under these settings can cover, for a model that does not say."""
    return Coverage(
        _trained_on(settings),
        depth=settings.depth,
        fewest=2,
        most=settings.operands,
        positions=_positions(settings, _longest_equation(settings)),
        digits="".join(compress(settings.digits, settings.digit_weights or settings.digits)),
    )


def _operations_in(text: str, task: Task) -> list[str]:
    symbols = zip(task.operations, task.symbols, strict=True)
    return [name for name, symbol in symbols if symbol in text]


def _trained_on(settings: Settings) -> list[str]:
    return sorted({name for task in settings.task_schedule.tasks for name in task.split(",")})


def _positions(settings: Settings, longest_equation: int) -> int | None:
    return longest_equation - 1 if settings.batching == "rows" else None


def _longest_equation(settings: Settings) -> int:
    """The length of the full tree's equation, or the context if that is less."""
    if settings.data:
        return settings.context
    in_full_tree = sum(settings.operands**level for level in range(settings.depth))
    operations = min(in_full_tree, settings.context)
    # Each step replaces one flat operation by a digit. These are the lengths from last to first.
    stages = [1 + (settings.operands + 2) * left for left in range(operations + 1)]
    if settings.no_steps:
        length = stages[-1] + len("s=0e")
    else:
        length = sum(stages) + operations * len(">") + len("s=0e")
    return min(length, settings.context)
