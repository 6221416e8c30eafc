"""What a run's training covered, so that a score beyond it can say so."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from experiments.lab.training.data import Data, expression_of
from experiments.lab.training.settings import Settings
from listops import Task
from listops.digits import VALUES


class Shape(NamedTuple):
    depth: int
    fewest: int  # operands
    most: int


class Reach(NamedTuple):
    operations: list[str]
    depth: int
    fewest: int  # operands
    most: int
    positions: int | None  # None for windows, which use them all and start anywhere

    def beyond(self, equation: str, task: Task) -> list[str]:
        """Each way in which an equation is unlike all that the run trained on."""
        shape = shape_of(expression_of(equation))
        found = [
            f"the operation {name}"
            for name, symbol in zip(task.operations, task.symbols, strict=True)
            if symbol in equation and name not in self.operations
        ]
        found += [f"depth above {self.depth}"] * (shape.depth > self.depth)
        found += [f"fewer than {self.fewest} operands"] * (shape.fewest < self.fewest)
        found += [f"more than {self.most} operands"] * (shape.most > self.most)
        return found + [f"positions past {self.positions}"] * self.too_long(equation)

    def too_long(self, equation: str) -> bool:
        return self.positions is not None and len(equation) - 1 > self.positions


def of(settings: Settings, data: Data | None = None) -> Reach:
    """Without the data, as for a model stored before this was noted: the most that it can be."""
    operations = sorted({op for task in settings.plan.tasks for op in task.split(",")})
    shape = Shape(settings.depth, 2, settings.operands)
    equations = list(chain(*data.train.values())) if data else []
    if equations and settings.data is not None:
        text, task = "".join(equations), settings.task()
        operations = [n for n, s in zip(task.operations, task.symbols, strict=True) if s in text]
        shape = _widest(shape_of(expression_of(equation)) for equation in equations)
    longest = max(map(len, equations)) if equations else _longest(settings)
    return Reach(operations, *shape, longest - 1 if settings.batching == "rows" else None)


def shape_of(text: str) -> Shape:
    """Of an operation in symbols."""
    depth, open_counts, counts = 0, [0], []
    for character in text:
        if character == ")":
            counts.append(open_counts.pop())
        elif character == "(" or character in VALUES:
            open_counts[-1] += 1
            if character == "(":
                depth = max(depth, len(open_counts))
                open_counts.append(0)
    return Shape(depth, min(counts), max(counts))


def _widest(shapes: Iterable[Shape]) -> Shape:
    depths, fewest, most = zip(*shapes, strict=True)
    return Shape(max(depths), min(fewest), max(most))


def _longest(s: Settings) -> int:
    """The equation of the full tree. Each step replaces a flat operation by one digit."""
    operations = min(sum(s.operands**level for level in range(s.depth)), s.context)
    stages = [1 + (s.operands + 2) * left for left in range(operations + 1)]
    length = stages[-1] + 4 if s.no_steps else sum(stages) + operations + 4
    return s.context if s.data is not None else min(length, s.context)
