"""Users' expressions as equations for a stored model, and a count of those that do not fit it."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import listops
from experiments.lab import records
from experiments.lab.data import held_out_for
from experiments.lab.settings import Settings
from listops import Expression, Task
from listops.generator import RanOut
from listops.operations import STANDARD_NAMES, completed
from listops.tokens import TOKENS
from minigpt import GPT, Config

FRESH_COUNTS = (1_000, 300, 100, 30, 10)  # the first that the task has enough expressions for


class Unfit(ValueError):
    """The model cannot even read this prompt."""


@dataclass
class Asked:
    equations: list[str] = field(default_factory=list)
    unfit: Counter[str] = field(default_factory=Counter)  # reason -> rows
    other_labels: list[int] = field(default_factory=list)  # lines whose label is not the answer


@dataclass(frozen=True)
class Asker:
    model: GPT
    settings: Settings

    @classmethod
    def of(cls, run: str | Path, device: str = "cpu") -> Self:
        model, settings, _ = records.load_model(run, device)
        return cls(model, settings)

    @property
    def config(self) -> Config:
        return self.model.config

    def __post_init__(self) -> None:
        if self.config.vocab not in (len(TOKENS) - 1, len(TOKENS)):
            raise ValueError(
                f"not a ListOps model: it has {self.config.vocab} tokens, not 20 or 21"
            )

    def equation(self, expression: Expression | str, task: Task | None = None) -> str:
        """Symbols mean what they did in the run's task; the others have their standard meaning."""
        text = str(expression)
        if isinstance(expression, int):
            raise Unfit("a digit alone leaves nothing to work out")
        self._require_tokens(text)
        if len(text) + 2 > self.config.context:
            raise Unfit(f"the prompt is longer than the model's context of {self.config.context}")
        return listops.equation(
            text, task or completed(self.settings.task()), not self.settings.no_steps
        )

    def from_file(self, path: str) -> Asked:
        asked, task = Asked(), completed(self.settings.task())
        for row in listops.read(path):
            if row.label not in (None, listops.evaluate(row.expression, task)):
                asked.other_labels.append(row.line)
            self._add(asked, [row.expression], task)
        return asked

    def fresh(self, ops: str, count: int | None, depth: int | None, operands: int | None) -> Asked:
        task, asked = self.settings.task(Task(ops).name), Asked()
        depth = self.settings.depth if depth is None else depth
        operands = self.settings.operands if operands is None else operands
        counts = FRESH_COUNTS if count is None else (count,)
        for size in counts:
            try:
                self._add(asked, listops.held_out(task, size, depth=depth, operands=operands), task)
                break
            except RanOut:
                if size == counts[-1]:
                    raise
        return asked

    def _add(self, asked: Asked, expressions: Iterable[Expression | str], task: Task) -> None:
        for expression in expressions:
            try:
                asked.equations.append(self.equation(expression, task))
            except Unfit as reason:
                asked.unfit[str(reason)] += 1

    def whole(self, equation: str) -> str:
        """A probe reads an equation in one pass, so all of it must fit the context."""
        if len(equation) > self.config.context + 1:
            raise Unfit(f"the equation has {len(equation):,} tokens, more than the model's context")
        return equation

    def probe_set(self, ops: str, count: int, split: str = "test") -> list[str]:
        """The first `count` equations of the run's own kind of test set that fit the context."""
        size = max(count, getattr(self.settings, f"{split}_equations"))
        task = self.settings.task(ops)
        self._require_tokens(task.symbols)
        every = held_out_for(self.settings, task.name, split, size)
        fitting = [equation for equation in every if len(equation) <= self.config.context]
        if len(fitting) < 2:
            raise Unfit(f"too few equations fit the model's context of {self.config.context}")
        if too_long := len(every) - len(fitting):
            print(f"left out: {too_long:,} equations longer than the context", file=sys.stderr)
        return fitting[:count]

    def _require_tokens(self, text: str) -> None:
        if unknown := set(text) - set(TOKENS[: self.config.vocab]):
            raise Unfit(f"the model has no token for {STANDARD_NAMES[min(unknown)]}")
