"""The equations that a run trains on, is watched on, and is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import listops
from experiments.lab import records
from experiments.lab.training import progress, triples
from experiments.lab.training.settings import Settings
from listops import Task
from listops.digits import VALUES
from listops.errors import BadInput
from listops.expressions import MAX_LINE, with_plain_medians
from listops.files import at_line
from listops.generator import RanOut, draw_held_out, split_of_symbols
from listops.rules import shuffled
from minigpt import backend

WATCHED_EQUATIONS = 500  # of each task, scored at every point of a run's history
EVEN_MEDIAN = "the original MED of an even count is med-floor, for which a model has no token"
Equations = tuple[str, ...]
_FILES: dict[str, list[str]] = {}  # by their digests


@dataclass(frozen=True)
class Data:
    """The dictionaries are keyed by task."""

    train: dict[str, Equations]
    validation: Equations
    first_validation: Equations  # of a curriculum's first task, if that waits for the stop rule
    watched: dict[str, Equations]  # from the validation split
    test: dict[str, Equations]
    study_test: dict[str, Equations]  # a sample of the study's validation set, if the run has one
    triples: dict[str, dict[str, Equations]]  # with and without the triples kept out of training
    file_held_out: Equations  # the rows of a user's file that are not in the train split
    facts: dict[str, Any]  # for the record


class Drawn(NamedTuple):
    train: Equations
    validation: Equations  # the study's: the last of the same draws
    too_long: int  # how many others were drawn again for not fitting in a row


def load(settings: Settings) -> Data:
    """Everything at once, so that a set that cannot be made fails before training, not after."""
    singles = [op for name in (settings.ops, *settings.plan.tasks) for op in name.split(",")]
    scored = dict.fromkeys([settings.ops, *singles])
    # First, since it is the soonest to run short of expressions at a small modulus.
    test = {name: held_out_for(settings, name, "test") for name in scored}
    file_held_out: Equations = ()
    if settings.data is None:
        drawn = {name: _draw(settings, name) for name in settings.plan.tasks}
    else:
        kept, file_held_out = _split_file(settings)
        drawn = {settings.ops: Drawn(kept, (), 0)}
    watched = min(WATCHED_EQUATIONS, settings.validation_equations)
    first = settings.plan.tasks[0] if settings.switch_on_stop else settings.ops
    if settings.study_validation:
        # Digit weights are for training alone, so with them this set has draws of its own.
        even, ready = replace(settings, digit_weights=None), {} if settings.digit_weights else drawn
        validation = {
            name: (name in ready and ready[name].validation) or _draw(even, name).validation
            for name in dict.fromkeys([*scored, first])
        }
        # The draws are independent, so the first ones are a random sample.
        study_test = {name: validation[name][: settings.test_equations] for name in scored}
    else:
        validation = {n: held_out_for(settings, n, "validation") for n in (settings.ops, first)}
        study_test = {}
    return Data(
        train={name: each.train for name, each in drawn.items()},
        validation=validation[settings.ops],
        first_validation=validation[first],
        watched={name: held_out_for(settings, name, "validation", watched) for name in scored},
        test=test,
        study_test=study_test,
        triples={
            n: triples.test_sets(settings, n, test[n]) for n in scored if settings.held_triples
        },
        file_held_out=file_held_out,
        facts={name: _facts(settings.task(name), each) for name, each in drawn.items()},
    )


def expression_of(equation: str) -> str:
    return listops.prompt_of(equation)[1:-1]


def _facts(task: Task, drawn: Drawn) -> dict[str, Any]:
    equations, too_long = drawn.train, drawn.too_long
    expressions = [expression_of(equation) for equation in equations]
    text, count = "".join(expressions), len(equations)
    return {
        "equations": count,
        "distinct": len(set(equations)),
        "flat_share": sum(each.count("(") == 1 for each in expressions) / count,
        "too_long_share": too_long / (too_long + count + len(drawn.validation)),
        "per_equation": {
            name: text.count(symbol) / count
            for name, symbol in zip(task.operations, task.symbols, strict=True)
        },
    }


def _draw(settings: Settings, name: str) -> Drawn:
    """All from the train split, so that our own validation and test sets stay unseen."""
    task, with_steps = settings.task(name), not settings.no_steps
    assert settings.data_seed is not None
    drawing: dict[str, Any] = {"seed": settings.data_seed, "split": "train"}
    drawing |= {"depth": settings.depth, "operands": settings.operands}
    drawing["digit_weights"] = settings.digit_weights
    longest = settings.context if settings.batching == "rows" else MAX_LINE
    held = triples.held(settings)
    equations: list[str] = []
    too_long = 0

    def keep(expression: str) -> bool:
        nonlocal too_long
        # The first test spares the steps of a long expression, which grow with its square.
        if (
            len(expression) > longest
            or len(line := listops.equation(expression, task, with_steps)) > longest
        ):
            too_long += 1
            return False
        if held and not held.isdisjoint(triples.needed(expression, task)):
            return False
        equations.append(line)
        bar.update()
        return True

    size, unique = settings.train_equations, not settings.repeats
    count = size + (settings.validation_equations if settings.study_validation else 0)
    try:
        with progress.bar(f"drawing {name}", count) as bar:
            if settings.flat_share is None:
                for _ in listops.generate(task, count, **drawing, unique=unique, keep=keep):
                    pass
            elif not all(map(keep, _with_flat_share(task, count, settings.flat_share, drawing))):
                raise RanOut("--flat-share needs every equation to fit the context")
    except RanOut as error:
        remedy = "raise --context" if too_long else "lower --train-equations, or use --repeats"
        raise RanOut(f"{error}; {remedy}") from None
    return Drawn(tuple(equations[:size]), tuple(equations[size:]), too_long)


def _with_flat_share(task: Task, count: int, share: float, drawing: dict[str, Any]) -> list[str]:
    """Flat ones with repeats, and distinct nested ones. Like test sets, these have the same quota
    for each number of operations in every task."""
    flat = round(share * count)
    one_level: dict[str, Any] = drawing | {"depth": 1}
    texts = list(listops.generate(task, flat, **one_level)) if flat else []
    texts += draw_held_out(task, count - flat, **drawing) if count > flat else []
    return shuffled(texts, drawing["seed"], "flat share")


def held_out_for(settings: Settings, name: str, split: str, count: int | None = None) -> Equations:
    """A task's validation or test set, as a run with these settings has it."""
    count = count or getattr(settings, f"{split}_equations")
    shape = settings.depth, settings.operands
    try:
        return held_out(settings.task(name), count, split, *shape, not settings.no_steps)
    except RanOut as error:
        raise RanOut(f"{error}; lower --{split}-equations") from None


@lru_cache(maxsize=32)
def held_out(
    task: Task, count: int, split: str, depth: int, operands: int, with_steps: bool
) -> Equations:
    expressions = held_out_expressions(task, count, split, depth, operands)
    shown = progress.over(expressions, f"solving a {split} set")
    return tuple(listops.equation(each, task, with_steps) for each in shown)


def held_out_expressions(
    task: Task, count: int, split: str, depth: int, operands: int
) -> list[str]:
    with progress.bar(f"drawing a {split} set", 2 * count, " draws") as bar:
        return draw_held_out(task, count, split, depth, operands, tick=bar.update)


def file_digest(settings: Settings) -> str:
    """Reads the user's file, and remembers it: a pipe can be read only once."""
    equations = _read_file(settings)
    digest = records.digest("\n".join(equations).encode())
    _FILES[digest] = equations
    return digest


def file_equations(settings: Settings) -> list[str]:
    known = settings.data_digest in _FILES
    digest = settings.data_digest if known else file_digest(settings)
    if settings.data_digest not in (None, digest):
        raise BadInput(f"{settings.data} has changed since this run was planned")
    return _FILES[digest or ""]


def _read_file(settings: Settings) -> list[str]:
    """Every row of the user's file. A row that cannot be trained on as it stands is an error."""
    assert settings.data is not None
    task, equations = settings.task(), []
    for row in rows_to_keep(settings.data, task.modulus):
        with at_line(settings.data, row.line):
            equations.append(_equation_of(row, task, settings))
    return equations


def rows_to_keep(path: str, modulus: int) -> Iterator[listops.Row]:
    """A file's size is not known beforehand, so one that outgrows memory is refused on the way."""
    needed = checked = 0
    with progress.bar("reading") as bar:
        for row in listops.read(path, modulus):
            needed += 500 + 100 * len(str(row.expression))  # its tree, or its steps and scores
            if needed > checked + 2**28:
                backend.require_memory(checked := needed, "cpu", f"{path}, up to line {row.line},")
            yield row
            bar.update()


def _equation_of(row: listops.Row, task: Task, settings: Settings) -> str:
    if isinstance(row.expression, int):
        raise BadInput("a digit alone has no operation to learn")
    text = str(with_plain_medians(row.expression, task))
    if "~" in text and "med" in task.operations:
        raise BadInput(EVEN_MEDIAN)
    equation = listops.equation(text, task, not settings.no_steps)
    if row.label not in (None, answer := VALUES[equation[-2]]):
        raise BadInput(f"the label is {row.label}, but {task.name} gives {answer}")
    if settings.batching == "rows" and len(equation) > settings.context:
        raise BadInput(
            f"the equation has {len(equation):,} tokens, more than the context of "
            f"{settings.context}; raise --context, or use --batching windows"
        )
    return equation


def _split_file(settings: Settings) -> tuple[Equations, Equations]:
    kept: list[str] = []
    others: list[str] = []
    for equation in file_equations(settings):
        (kept if split_of_symbols(expression_of(equation)) == "train" else others).append(equation)
    if not kept:
        raise BadInput(f"{settings.data}: none of its expressions is in the train split")
    return tuple(kept), tuple(others)
