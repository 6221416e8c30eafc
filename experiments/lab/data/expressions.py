"""The text of a ListOps task: equations such as s(+3(+74))>(+37)>7=7e, drawn or from a file."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

import listops
from experiments.lab.data import coverage, drawing
from experiments.lab.data.attempts import Attempt, scores
from experiments.lab.data.coverage import Coverage
from experiments.lab.data.files import Equations
from experiments.lab.data.shapes import expression_of, operation_count
from experiments.lab.data.text import Lengths, TaskText, TrainingSet
from experiments.lab.display import progress
from experiments.lab.records import Record
from experiments.lab.stats.curves import grouped
from listops import Task
from listops.digits import VALUES
from listops.errors import BadInput
from listops.expressions import with_plain_medians
from listops.generator import split_of_symbols
from listops.operations import completed
from listops.readers.lines import at_line
from listops.tokens import TOKENS, encode_bytes
from minigpt import limits
from minigpt.backend import Array

EVEN_MEDIAN = "the original MED of an even count is med-floor, for which a model has no token"
CHECK_MEMORY_EVERY = 2**28  # bytes, since a file's size is not known beforehand


class Expressions(TaskText):
    END = "e"
    FILE_SETTING = "data"

    @property
    def tokens(self) -> str:
        return TOKENS

    def encode(self, text: str) -> Array:
        return np.frombuffer(encode_bytes(text), np.int8)

    def prompt_of(self, equation: str) -> str:
        return listops.prompt_of(equation)

    def key_of(self, equation: str) -> str:
        return expression_of(equation)

    def answer_places(self, prompt_lengths: Array, lengths: Array) -> tuple[Array, Array]:
        return lengths - 2, lengths - 1  # the digit before the end token

    def training_set(self, task: str) -> TrainingSet:
        if not self.settings.data_digest:
            return drawing.training_set(self.settings, task)
        return TrainingSet(self.from_train_split(), self.splits.get("rest", ()))

    def held_out(self, task: str, split: str, count: int) -> Equations:
        """These are drawn also for a run that trains on a file."""
        return drawing.held_out(self.settings, task, split, count)

    def typical_lengths(self) -> Lengths:
        settings = self.settings
        return drawing.estimated_lengths(settings.depth, settings.operands, settings.no_steps)

    @property
    def description(self) -> str:
        return "equations with repeats" if self.settings.repeats else "distinct equations"

    def parse_file(self, path: str) -> list[str]:
        by_line = self._numbered(path, self.settings.task())
        if self.settings.batching == "rows":
            self.require_context(path, by_line, "use --batching windows")
        return list(by_line.values())

    def numbered_tests(self, path: str) -> dict[int, str]:
        """They may have any operation, and any length: scoring slides a window over long ones."""
        by_line = self._numbered(path, completed(self.settings.task()))
        prompts = {number: self.prompt_of(equation) for number, equation in by_line.items()}
        self.require_context(path, prompts, "remove it")
        return by_line

    def _numbered(self, path: str, task: Task) -> dict[int, str]:
        by_line = {}
        for row in rows(path, task.modulus):
            with at_line(path, row.line):
                by_line[row.line] = self._equation(row, task)
        return by_line

    def _equation(self, row: listops.Row, task: Task) -> str:
        if isinstance(row.expression, int):
            raise BadInput("a digit alone has no operation to learn")
        expression = str(with_plain_medians(row.expression, task))
        if "~" in expression and "med" in task.operations:
            raise BadInput(EVEN_MEDIAN)
        equation = listops.equation(expression, task, with_steps=not self.settings.no_steps)
        answer = VALUES[equation[-2]]
        if row.label not in (None, answer):
            raise BadInput(f"the label is {row.label}, but {task.name} gives {answer}")
        return equation

    def split(self, equations: Equations) -> dict[str, Equations]:
        """The rows outside the train split are scored together, as "rest"."""

        def split_of(equation: str) -> str:
            return "train" if split_of_symbols(self.key_of(equation)) == "train" else "rest"

        splits = {name: tuple(part) for name, part in grouped(equations, split_of).items()}
        if "train" not in splits:
            raise BadInput(f"{self.file}: none of its expressions is in the train split")
        return splits

    def made_up_file(self) -> list[str]:
        task, with_steps = self.settings.task(), not self.settings.no_steps
        expressions = listops.generate(task, self.settings.train_equations)
        return [listops.equation(expression, task, with_steps) for expression in expressions]

    @property
    def needed_context(self) -> int:
        return self.settings.needed_context

    def single_operations(self) -> list[Task]:
        return [self.settings.task(name) for name in sorted(self.settings.operations)]

    def facts(self, task: str, training_set: TrainingSet) -> Record:
        expressions = list(map(expression_of, training_set.equations))
        count, joined = len(expressions), "".join(expressions)
        drawn = count + len(training_set.rest) + training_set.too_long
        operations = self.settings.task(task)
        symbols = zip(operations.operations, operations.symbols, strict=True)
        return {
            **super().facts(task, training_set),
            "flat_share": sum(operation_count(each) == 1 for each in expressions) / count,
            "too_long_share": training_set.too_long / drawn,
            "per_equation": {name: joined.count(symbol) / count for name, symbol in symbols},
        }

    def test_scores(self, attempts: Sequence[Attempt], context: int) -> Record:
        by_count = grouped(attempts, lambda each: operation_count(expression_of(each.equation)))
        return {
            **scores(attempts),
            "beyond_context": sum(len(attempt.equation) > context for attempt in attempts),
            "by_operation_count": {str(n): scores(by_count[n]) for n in sorted(by_count)},
        }

    def unseen(self, test: Equations, train: Iterable[str]) -> set[str]:
        """The test equations none of whose nested stages occurs anywhere in a training equation."""
        nested = {stage for stage in _stages(test) if operation_count(stage) > 1}
        seen = nested.intersection(_stages(train))
        return {equation for equation in test if seen.isdisjoint(_stages([equation]))}

    def coverage(self, train: Sequence[str] = ()) -> Coverage:
        return coverage.measured(self.settings, train) if train else coverage.at_most(self.settings)

    def count_outside(self, covered: Coverage, test: Equations) -> dict[str, int]:
        return dict(covered.count_outside(test, self.settings.task()).most_common())


def rows(path: str, modulus: int) -> Iterator[listops.Row]:
    """The rows of a file of expressions. A file that outgrows memory is refused on the way."""
    needed = checked = 0  # bytes
    for row in progress.bar("reading", listops.read(path, modulus)):
        needed += 500 + 100 * len(str(row.expression))  # its tree, or its steps and scores
        if needed > checked + CHECK_MEMORY_EVERY:
            limits.require_memory(needed, "cpu", f"{path}, up to line {row.line},")
            checked = needed
        yield row


def _stages(equations: Iterable[str]) -> list[str]:
    """Each equation's expression, and what is left of it after each step."""
    return ">".join([equation[len("s") : -len("=0e")] for equation in equations]).split(">")
