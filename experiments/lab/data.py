"""The equations that a run trains on, is watched on, and is tested on."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import listops
from experiments.lab.settings import Settings
from listops import Task
from listops.files import at_line
from listops.generator import RanOut

WATCHED_EQUATIONS = 500  # of each task, scored at every point of a run's history
Equations = tuple[str, ...]


@dataclass(frozen=True)
class Data:
    """The dictionaries are keyed by task."""

    train: dict[str, Equations]
    validation: Equations
    watched: dict[str, Equations]  # from the validation split
    test: dict[str, Equations]
    file_held_out: Equations  # the rows of a user's file that are not in the train split
    facts: dict[str, Any]  # for the record


def load(settings: Settings) -> Data:
    """Everything at once, so that a set that cannot be made fails before training, not after."""
    file_held_out: Equations = ()
    if settings.data is None:
        drawn = {name: _training_set(settings, name) for name in settings.plan.tasks}
    else:
        kept, file_held_out = _split_file(settings)
        drawn = {settings.ops: (kept, 0)}
    facts = {
        name: {
            "equations": len(equations),
            "distinct": len(set(equations)),
            "flat_share": sum(_is_flat(each) for each in equations) / len(equations),
            "too_long_share": too_long / (too_long + len(equations)),
        }
        for name, (equations, too_long) in drawn.items()
    }
    singles = [op for name in (settings.ops, *drawn) for op in Task(name).operations]
    scored = dict.fromkeys([settings.ops, *singles])
    watched = min(WATCHED_EQUATIONS, settings.validation_equations)
    return Data(
        train={name: equations for name, (equations, _) in drawn.items()},
        validation=_held_out(settings, settings.ops, "validation", settings.validation_equations),
        watched={name: _held_out(settings, name, "validation", watched) for name in scored},
        test={name: _held_out(settings, name, "test", settings.test_equations) for name in scored},
        file_held_out=file_held_out,
        facts=facts,
    )


def expression_of(equation: str) -> str:
    return listops.prompt_of(equation)[1:-1]


def _is_flat(equation: str) -> bool:
    return expression_of(equation).count("(") == 1


def _training_set(settings: Settings, name: str) -> tuple[Equations, int]:
    """The equations, and how many others were drawn again for not fitting in a row."""
    task, with_steps = settings.task(name), not settings.no_steps
    equations: list[str] = []
    too_long = 0

    def keep(expression: str) -> bool:
        nonlocal too_long
        fits = settings.batching == "windows" or len(expression) <= settings.context
        if fits:
            equation = listops.equation(expression, task, with_steps)
            fits = settings.batching == "windows" or len(equation) <= settings.context
        if fits:
            equations.append(equation)
        too_long += not fits
        return fits

    try:
        for _ in listops.generate(
            task,
            settings.train_equations,
            seed=settings.seed if settings.data_seed is None else settings.data_seed,
            depth=settings.depth,
            operands=settings.operands,
            split="train",
            unique=not settings.repeats,
            keep=keep,
        ):
            pass
    except RanOut as error:
        remedy = "raise --context" if too_long else "lower --train-equations, or use --repeats"
        raise RanOut(f"{error}; {remedy}") from None
    return tuple(equations), too_long


def _held_out(settings: Settings, name: str, split: str, count: int) -> Equations:
    shape = settings.depth, settings.operands
    try:
        return held_out(settings.task(name), count, split, *shape, not settings.no_steps)
    except RanOut as error:
        raise RanOut(f"{error}; lower --{split}-equations") from None


@lru_cache(maxsize=32)
def held_out(
    task: Task, count: int, split: str, depth: int, operands: int, with_steps: bool
) -> Equations:
    expressions = listops.held_out(task, count, split=split, depth=depth, operands=operands)
    return tuple(listops.equation(each, task, with_steps) for each in expressions)


def file_equations(settings: Settings) -> list[str]:
    """Every row of the user's file. A row that cannot be trained on as it stands is an error."""
    assert settings.data is not None
    task, equations = settings.task(), []
    for row in listops.read(settings.data):
        with at_line(settings.data, row.line):
            if isinstance(row.expression, int):
                raise ValueError("a digit alone has no operation to learn")
            equation = listops.equation(row.expression, task, not settings.no_steps)
            if row.label not in (None, int(equation[-2])):
                raise ValueError(f"the label is {row.label}, but {task.name} gives {equation[-2]}")
            if settings.batching == "rows" and len(equation) > settings.context:
                raise ValueError(
                    f"the equation has {len(equation):,} tokens, more than the context of "
                    f"{settings.context}; raise --context, or use --batching windows"
                )
        equations.append(equation)
    return equations


def _split_file(settings: Settings) -> tuple[Equations, Equations]:
    kept: list[str] = []
    others: list[str] = []
    for equation in file_equations(settings):
        (kept if listops.split_of(expression_of(equation)) == "train" else others).append(equation)
    if not kept:
        raise ValueError(f"{settings.data}: none of its expressions is in the train split")
    return tuple(kept), tuple(others)
