"""A stored model, and the equations that it can be given."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import listops
import minigpt
from experiments.lab import records
from experiments.lab.records import BEST, MODEL, Record
from experiments.lab.sweeps import storing
from experiments.lab.training import memory, progress, score
from experiments.lab.training.data import EVEN_MEDIAN, held_out_expressions, held_out_for
from experiments.lab.training.reach import Reach
from experiments.lab.training.score import Attempt
from experiments.lab.training.settings import Settings
from listops import Expression, Task, console
from listops.digits import wrapped
from listops.errors import BadInput, notice
from listops.expressions import with_plain_medians
from listops.generator import RanOut
from listops.operations import STANDARD_NAMES, completed
from listops.tokens import TOKENS, USUAL
from minigpt import GPT, Config

Place = TypeVar("Place", str, Path)
OUTSIDE = "outside what the model was trained on"
FRESH_COUNTS = (1_000, 300, 100, 30, 10)  # the first that the task has enough expressions for


class Unfit(BadInput):
    """The model cannot even read this prompt."""


def has_weights(run: Record) -> bool:
    return is_sound(Path(run["folder"], MODEL), minigpt.load)


def scored_model(folder: Path) -> Path:
    """A run's best weights if it kept them, and else its last."""
    return folder / (BEST if (folder / BEST).exists() else MODEL)


def can_measure(run: Record) -> bool:
    return is_sound(scored_model(run["folder"]), minigpt.load)


def is_sound(path: Path, read: Callable[[Path], Any]) -> bool:
    """Whether the file is there and can be read. One that is damaged is named."""
    for fault in fault_in(path, read):
        notice(f"left out: {fault}")
        return False
    return path.exists()


def fault_in(path: Path, read: Callable[[Path], Any]) -> Iterator[str]:
    try:
        if path.exists():
            read(path)
    except records.UNREADABLE as error:
        yield console.cause_of(error)


def readable(runs: Sequence[Place], read: Callable[[Place], Any]) -> dict[int, Any]:
    """By their places among the runs. One that cannot be read is named, unless all are so."""
    found, faults = {}, []
    for at, run in enumerate(runs):
        try:
            found[at] = read(run)
        except records.UNREADABLE as error:
            if not Path(run).exists():  # no bad run, but a slip in the command
                raise
            faults.append(error)
    if not found:
        raise faults[0]
    for fault in faults:
        notice(f"left out: {console.cause_of(fault)}")
    return found


def fresh(task: Task, count: int | None, like: Settings, usual: int = FRESH_COUNTS[0]) -> list[str]:
    """A test set's expressions. Without a count it has the usual size, if there are so many."""
    sizes = [usual, *(n for n in FRESH_COUNTS if n < usual)] if count is None else [count]
    memory.require_scoring_room(like, sizes[0])
    for size in sizes[:-1]:
        with suppress(RanOut):
            return held_out_expressions(task, size, "test", like.depth, like.operands)
    return held_out_expressions(task, sizes[-1], "test", like.depth, like.operands)


@dataclass(frozen=True)
class StoredModel:
    model: GPT
    settings: Settings
    reach: Reach | None = None  # not known of a model that was saved outside a run

    @classmethod
    def of(cls, run: str | Path, device: str = "cpu") -> Self:
        model, settings, _, reach = storing.load_with_reach(run, device)
        return cls(model, settings, reach)

    @property
    def config(self) -> Config:
        return self.model.config

    @property
    def task(self) -> Task:
        return completed(self.settings.task())

    def __post_init__(self) -> None:
        if self.config.vocab not in (self.settings.vocab, len(USUAL), len(USUAL) + 1):
            raise BadInput(f"not a ListOps model: it has {self.config.vocab} tokens, not 20 or 21")

    @property
    def usual_ops(self) -> str:
        """What a probe tests by default: the run's sums, or else its task."""
        own = self.settings.task()
        return dict(zip(own.symbols, own.operations, strict=True)).get("%", own.name)

    def parse(self, text: str) -> Expression:
        return listops.parse(text, self.task.modulus)

    def example(self, text: str, symbol: str) -> str:
        """Such as (?12(?34)), with that operator and with digits that the model has."""
        return wrapped(text, self.task.modulus).replace("?", symbol)

    def equation(self, expression: Expression | str, task: Task | None = None) -> str:
        """Symbols mean what they did in the run's task; the others have their standard meaning."""
        if isinstance(expression, int):
            raise Unfit("a digit alone leaves nothing to work out")
        task = task or self.task
        text = str(
            expression if isinstance(expression, str) else with_plain_medians(expression, task)
        )
        self._require_tokens(text)
        if len(text) + 2 > self.config.context:
            raise Unfit(f"the prompt is longer than the model's context of {self.config.context}")
        return listops.equation(text, task, not self.settings.no_steps)

    def fitting(
        self, expressions: Sequence[Expression | str], task: Task
    ) -> tuple[list[str], Counter[str]]:
        """The equations that the model can read, and the count of the others by cause."""
        equations, unfit = [], Counter[str]()
        for expression in progress.over(expressions, "solving"):
            try:
                equations.append(self.equation(expression, task))
            except Unfit as reason:
                unfit[str(reason)] += 1
        return equations, unfit

    def beyond(self, equation: str, task: Task | None = None) -> str:
        """How an equation is unlike all that the model trained on. Empty if it is not."""
        return ", ".join(self.reach.beyond(equation, task or self.task) if self.reach else ())

    def attempts(self, equations: Sequence[str]) -> list[Attempt]:
        """One that outruns the trained positions gets a window that slides over only those."""
        if not (self.reach and any(map(self.reach.too_long, equations))):
            return score.attempts(self.model, equations)
        model, too_long = self.model, self.reach.too_long
        config = replace(self.config, context=self.reach.positions or self.config.context)
        short = GPT(config, device=model.device, dtype=model.dtype)
        for name, tensor in short.parameters.items():
            short.parameters[name] = model.parameters[name][: len(tensor)]
        inside = iter(score.attempts(model, [each for each in equations if not too_long(each)]))
        outside = iter(score.attempts(short, list(filter(too_long, equations))))
        return [next(outside if too_long(each) else inside) for each in equations]

    def whole(self, equation: str) -> str:
        """A probe reads an equation in one pass, so all of it must fit the context."""
        if len(equation) > self.config.context + 1:
            raise Unfit(f"the equation has {len(equation):,} tokens, more than the model's context")
        if cause := self.beyond(equation):
            notice(f"{equation} is {OUTSIDE}: {cause}")
        return equation

    def probe_set(self, ops: str, count: int, split: str = "test") -> list[str]:
        """The first `count` equations of the run's own kind of test set that fit the context."""
        size = max(count, getattr(self.settings, f"{split}_equations"))
        task = self.settings.task(ops)
        self._require_tokens(task.symbols)
        memory.require_scoring_room(self.settings, size)
        every = held_out_for(self.settings, task.name, split, size)
        fitting = [equation for equation in every if len(equation) <= self.config.context]
        if len(fitting) < 2:
            raise Unfit(f"too few equations fit the model's context of {self.config.context}")
        if too_long := len(every) - len(fitting):
            print(f"left out: {too_long:,} equations longer than the context", file=sys.stderr)
        if causes := [cause for each in fitting[:count] if (cause := self.beyond(each, task))]:
            notice(f"{len(causes):,} of the probe's equations are {OUTSIDE}, such as {causes[0]}")
        return fitting[:count]

    def _require_tokens(self, text: str) -> None:
        if "~" in text and "med" in self.task.operations:
            raise Unfit(EVEN_MEDIAN)
        if unknown := set(text) - set(TOKENS[: self.config.vocab]):
            raise Unfit(f"the model has no token for {STANDARD_NAMES[min(unknown)]}")
