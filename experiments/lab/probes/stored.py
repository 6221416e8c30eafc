"""A stored model, and the equations that it can be given."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import listops
from experiments.lab.records import MODEL, Record
from experiments.lab.sweeps import storing
from experiments.lab.training.data import held_out_for
from experiments.lab.training.settings import Settings
from listops import Expression, Task
from listops.operations import STANDARD_NAMES, completed
from listops.tokens import TOKENS
from minigpt import GPT, Config


class Unfit(ValueError):
    """The model cannot even read this prompt."""


def has_weights(run: Record) -> bool:
    return Path(run["folder"], MODEL).exists()


@dataclass(frozen=True)
class StoredModel:
    model: GPT
    settings: Settings

    @classmethod
    def of(cls, run: str | Path, device: str = "cpu") -> Self:
        model, settings, _ = storing.load_model(run, device)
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
