"""Drawing a ListOps run's equations at random, each set from a split of its own."""

from functools import lru_cache
from statistics import fmean
from typing import Any

import listops
from experiments.lab.data import triples
from experiments.lab.data.files import Equations
from experiments.lab.data.shapes import operation_count
from experiments.lab.data.sharing import data_key, shared
from experiments.lab.data.text import Lengths, TrainingSet
from experiments.lab.display import progress
from experiments.lab.settings import Settings
from listops import Task
from listops.expressions import MAX_LINE
from listops.generator import RanOut, draw_held_out
from listops.rules import shuffled

SAMPLE = 200  # expressions, for an estimate of their lengths


def training_set(settings: Settings, task: str) -> TrainingSet:
    """A task's set is the same for all runs that train on it, whatever they train on besides."""
    key = task, data_key(settings, "ops", "curriculum", "switch_on_stop", "vocab")
    return shared(key, lambda: _draw(settings, task))


def _draw(settings: Settings, task_name: str) -> TrainingSet:
    """The study's validation set, if the run has one, is the end of the same draws."""
    task, held_triples = settings.task(task_name), triples.held(settings)
    longest = settings.context if settings.batching == "rows" else MAX_LINE
    count = settings.train_equations
    if settings.study_validation:
        count += settings.validation_equations
    options: dict[str, Any] = dict(
        seed=settings.data_seed,
        split="train",
        digit_weights=settings.digit_weights,
        depth=settings.depth,
        operands=settings.operands,
    )
    equations: list[str] = []
    too_long = 0

    def keep(expression: str) -> bool:
        """Adds the expression's equation to the set, if it may be trained on."""
        nonlocal too_long
        # The steps grow with the square of an expression's length, so a long one is not solved.
        if len(expression) > longest:
            too_long += 1
            return False
        equation = listops.equation(expression, task, with_steps=not settings.no_steps)
        if len(equation) > longest:
            too_long += 1
            return False
        if held_triples and held_triples & triples.needed(expression, task):
            return False
        equations.append(equation)
        bar.update()
        return True

    try:
        with progress.bar(f"drawing {task_name}", total=count) as bar:
            if settings.flat_share is None:
                unique = not settings.repeats
                list(listops.generate(task, count, **options, unique=unique, keep=keep))
            elif not all(map(keep, _with_flat_share(task, count, settings.flat_share, options))):
                raise RanOut("--flat-share needs every equation to fit the context")
    except RanOut as error:
        remedy = "raise --context" if too_long else "lower --train-equations, or use --repeats"
        raise RanOut(f"{error}; {remedy}") from None
    size = settings.train_equations
    return TrainingSet(tuple(equations[:size]), tuple(equations[size:]), too_long)


def _with_flat_share(task: Task, count: int, share: float, options: dict[str, Any]) -> list[str]:
    """Flat expressions, which may repeat, and distinct nested ones. As in a test set, each number
    of operations gets the same quota of the nested ones in every task."""
    flat_count = round(share * count)
    expressions: list[str] = []
    if flat_count > 0:
        one_level: dict[str, Any] = options | {"depth": 1}
        expressions += listops.generate(task, flat_count, **one_level)
    if flat_count < count:
        expressions += draw_held_out(task, count - flat_count, **options)
    return shuffled(expressions, options["seed"], "flat share")


def held_out(settings: Settings, task: str, split: str, count: int) -> Equations:
    """A validation or test set."""
    shape = settings.depth, settings.operands
    try:
        return _held_out(settings.task(task), count, split, *shape, not settings.no_steps)
    except RanOut as error:
        raise RanOut(f"{error}; lower --{split}-equations") from None


@lru_cache(maxsize=32)
def _held_out(
    task: Task, count: int, split: str, depth: int, operands: int, with_steps: bool
) -> Equations:
    expressions = progress.bar("solving", held_out_expressions(task, count, split, depth, operands))
    return tuple(listops.equation(expression, task, with_steps) for expression in expressions)


def held_out_expressions(
    task: Task, count: int, split: str, depth: int, operands: int
) -> list[str]:
    with progress.bar(f"drawing a {split} set", total=2 * count) as bar:
        return draw_held_out(task, count, split, depth, operands, tick=bar.update)


@lru_cache(maxsize=64)
def estimated_lengths(depth: int, operands: int, no_steps: bool) -> Lengths:
    """The lengths of nested equations, from a sample of expressions that are not solved."""
    sample = list(listops.generate("max", SAMPLE, depth=depth, operands=operands))
    nested = [expression for expression in sample if operation_count(expression) > 1]
    lengths = []
    for expression in nested or sample:
        # Each step is shorter than the last by about as much, so on average it is half as long.
        halves = 2 if no_steps else operation_count(expression) + 1
        lengths.append(len(expression) * halves // 2 + 7)
    return Lengths(fmean(lengths), max(lengths))
