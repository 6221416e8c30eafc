"""Putting equations to a stored model, and saying which lie outside its training."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import listops
from experiments.lab.data.attempts import Attempt, scores
from experiments.lab.data.drawing import held_out_expressions
from experiments.lab.data.examples import Examples
from experiments.lab.data.expressions import EVEN_MEDIAN, rows
from experiments.lab.data.shapes import shape_of
from experiments.lab.display import progress
from experiments.lab.keywords import BadKeyword, as_type
from experiments.lab.records import Record
from experiments.lab.runs.folder import RunFolder
from experiments.lab.settings import checked
from experiments.lab.stats.curves import grouped
from experiments.lab.training import memory, scoring
from listops import Expression, Node, Task
from listops.errors import BadInput, notice
from listops.expressions import in_symbols, with_plain_medians
from listops.generator import RanOut
from listops.operations import STANDARD_NAMES
from listops.parser import parse_with_answer
from listops.tokens import TOKENS
from minigpt import generate

__all__ = ["OUTSIDE", "Attempt", "attempts", "equation", "fitting", "fresh", "outside"]
__all__ += ["depth_of", "rows", "scores", "scores_by", "shape_of"]

OUTSIDE = "outside what the model was trained on"
SMALLER_SETS = 300, 100, 30, 10  # sizes to fall back on, where a task has few expressions


def attempts(run: RunFolder, equations: Sequence[str]) -> list[Attempt]:
    """What the model writes for each equation's prompt."""
    stack = scoring.stack_of(run.model)
    return scoring.attempts_anywhere(stack, equations, run.text, run.saved.coverage)


def written(run: RunFolder, questions: Sequence[str | Expression]) -> list[str]:
    """The whole lines that the model writes. Only in ListOps is the right line known."""
    for question in questions:
        if not isinstance(question, str | Integral | Node):
            raise BadKeyword(f"ask takes a text or a list of texts, and not {question!r:.60}")
    if isinstance(run.text, Examples):
        return _completed(run, [prompt(run, str(question)) for question in questions])
    equations = [equation(run, question) for question in questions]
    return [attempt.written for attempt in attempts(run, equations)]


def test_scores(run: RunFolder, ops: str | Sequence[str] | None, **sizes: Any) -> Record:
    """The scores on a test set. Only in ListOps can that be of another task or shape."""
    settings = run.settings
    if isinstance(run.text, Examples) and ops is None and sizes.keys() <= {"count"}:
        count = checked("test_equations", sizes.get("count") or settings.test_equations)
        return scores(attempts(run, run.text_with_file().held_out(settings.ops, "test", count)))

    task = settings.task(None if ops is None else checked("ops", ops))
    by_index, unfit = fitting(run, fresh(run, task, **sizes), task)
    equations = list(by_index.values())
    if not equations:
        raise BadInput(f"no equation fits this model: {min(unfit)}")
    if unfit:
        notice(f"{unfit.total():,} equations are not scored, as where {min(unfit)}")
    made = attempts(run, equations)
    cause_of = {each: outside(run, each, task) for each in equations}
    causes = Counter(filter(None, map(cause_of.get, equations)))
    parts = scores_by(made, lambda each: "outside" if cause_of[each] else "inside")
    if causes:
        apart = ", ".join(f"{part['accuracy']:.3f} {name}" for name, part in parts.items())
        notice(f"{causes.total():,} of {len(made):,} equations are {OUTSIDE}; parts has {apart}")
    return {
        **run.text.test_scores(made, run.saved.model.config.context),
        "parts": parts,
        "by_depth": scores_by(made, depth_of),
        "outside_training": dict(causes),
        "unfit": dict(unfit),
    }


def scores_by(made: Iterable[Attempt], key: Callable[[str], Any]) -> dict[str, Record]:
    """Scores for each value of a function of the equation."""
    groups = grouped(made, lambda attempt: key(attempt.equation))
    return {str(value): scores(groups[value]) for value in sorted(groups)}


# For a model of ListOps


def equation(run: RunFolder, expression: str | Expression) -> str:
    """The right equation for an expression in any notation, if the model can read it."""
    tree, stated = parse_with_answer(in_symbols(expression), run.task.modulus)
    equations, unfit = fitting(run, [tree], run.task)
    if unfit:
        raise BadInput(min(unfit))
    if stated not in (None, right := listops.evaluate(tree, run.task)):
        notice(f"the answer is given as {stated}, but the right one is {right}")
    cause = outside(run, equations[0], run.task)
    if cause:
        notice(f"this is {OUTSIDE}: {cause}")
    return equations[0]


def fitting(
    run: RunFolder, expressions: Iterable[str | Expression], task: Task
) -> tuple[dict[int, str], Counter[str]]:
    """The equations that the model can read, by index, and a count of the others by cause."""
    config = run.saved.model.config
    equations, unfit = {}, Counter[str]()
    for index, each in enumerate(progress.bar("solving", expressions)):
        text = each if isinstance(each, str) else str(with_plain_medians(each, task))
        unknown = set(text) - set(TOKENS[: config.vocab])
        if isinstance(each, int):
            unfit["a digit alone leaves nothing to work out, unlike max(3, 7)"] += 1
        elif "~" in text and "med" in run.task.operations:
            unfit[EVEN_MEDIAN] += 1
        elif unknown:
            unfit[f"the model has no token for {STANDARD_NAMES[min(unknown)]}"] += 1
        elif len(f"s{text}>") > config.context:
            unfit[f"the prompt is longer than the model's context of {config.context}"] += 1
        else:
            equations[index] = listops.equation(text, task, with_steps=not run.settings.no_steps)
    return equations, unfit


def outside(run: RunFolder, equation: str, task: Task) -> str:
    """How an equation is unlike all that the model trained on. Empty if it is not."""
    coverage = run.saved.coverage
    return coverage.ways_outside(equation, task) if coverage else ""


def depth_of(equation: str) -> int:
    return shape_of(listops.prompt_of(equation)).depth


def fresh(run: RunFolder, task: Task, count: int | None = None, **shape: Any) -> list[str]:
    """A test set's expressions, of the run's own depth, operands and count unless those are given.
    The run's own count shrinks if the task has too few expressions."""
    given = {name: value for name, value in shape.items() if value is not None}
    settings = replace(run.settings, **given)
    if count is None:
        smaller = [size for size in SMALLER_SETS if size < settings.test_equations]
        sizes = [settings.test_equations, *smaller]
    else:
        sizes = [as_type("count", count, int)]
    memory.require_scoring_room(settings, sizes[0])
    for size in sizes[:-1]:
        with suppress(RanOut):
            return held_out_expressions(task, size, "test", settings.depth, settings.operands)
    return held_out_expressions(task, sizes[-1], "test", settings.depth, settings.operands)


# For a model of a user's examples


def prompt(run: RunFolder, line: str) -> str:
    """The prompt of a typed line, if the model can read it and has room to answer."""
    text, context = run.text, run.model.config.context
    assert isinstance(text, Examples)
    found = text.typed(line)
    if len(text.encode(found)) >= context:
        raise BadInput(f"the prompt leaves no room in the model's context of {context}")
    return found


def _completed(run: RunFolder, prompts: list[str]) -> list[str]:
    """Each line as the model writes it, from its prompt until it ends or fills the context."""
    text, model = run.text, run.model
    given = [text.encode(each).tolist() for each in prompts]
    rooms = [model.config.context - len(tokens) for tokens in given]
    more = generate(model, given, rooms, text.end_token) if given else []
    lines = [text.decode(start + rest) for start, rest in zip(given, more, strict=True)]
    return [line.removesuffix(text.END) for line in lines]
