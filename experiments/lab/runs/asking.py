"""Putting equations to a stored model, and saying which lie outside its training."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import listops
from experiments.lab.data.attempts import Attempt, scores
from experiments.lab.data.drawing import held_out_expressions
from experiments.lab.data.encoded import Encoded
from experiments.lab.data.examples import Examples
from experiments.lab.data.expressions import EVEN_MEDIAN, rows
from experiments.lab.data.shapes import shape_of
from experiments.lab.display import progress
from experiments.lab.keywords import as_type
from experiments.lab.records import Record
from experiments.lab.runs.folder import RunFolder
from experiments.lab.settings import checked
from experiments.lab.training import memory, scoring
from listops import Expression, Task
from listops.errors import BadInput, notice
from listops.expressions import in_symbols, with_plain_medians
from listops.generator import RanOut
from listops.operations import STANDARD_NAMES
from listops.readers.lines import at_line
from listops.tokens import TOKENS
from minigpt import GPT, generate

__all__ = ["OUTSIDE", "Attempt", "attempts", "equation", "fitting", "fresh", "outside"]
__all__ += ["lines", "rows", "scores", "shape_of"]

OUTSIDE = "outside what the model was trained on"
SMALLER_SETS = 300, 100, 30, 10  # sizes to fall back on, where a task has few expressions


def attempts(run: RunFolder, equations: Sequence[str]) -> list[Attempt]:
    """What the model writes for each equation's prompt.

    An equation that outruns the trained positions gets a window that slides over only those.
    """
    model, coverage = run.model, run.saved.coverage
    too_long = dict.fromkeys(filter(coverage.is_too_long, equations) if coverage else ())
    others = [each for each in equations if each not in too_long]
    made = scoring.attempts(scoring.stack_of(model), Encoded(others, run.text))
    if too_long:
        shortened = _with_context(model, run.saved.positions)
        made += scoring.attempts(scoring.stack_of(shortened), Encoded(list(too_long), run.text))
    by_equation = {attempt.equation: attempt for attempt in made}
    return [by_equation[each] for each in equations]


def _with_context(model: GPT, context: int) -> GPT:
    """A copy that has only the first positions."""
    copy = GPT(replace(model.config, context=context), device=model.device, dtype=model.dtype)
    for name, tensor in copy.parameters.items():
        copy.parameters[name] = model.parameters[name][: len(tensor)]
    return copy


def written(run: RunFolder, question: str | Expression) -> str:
    """The whole line that the model writes. Only in ListOps is the right line known."""
    if isinstance(run.text, Examples):
        return _completed(run, str(question))
    (attempt,) = attempts(run, [equation(run, question)])
    return attempt.written


def test_scores(run: RunFolder, ops: str | Sequence[str] | None, **sizes: Any) -> Record:
    """The scores on a test set. Only in ListOps can that be of another task or shape."""
    settings = run.settings
    if isinstance(run.text, Examples) and ops is None and sizes.keys() <= {"count"}:
        count = checked("test_equations", sizes.get("count") or settings.test_equations)
        return scores(attempts(run, run.text.held_out(settings.ops, "test", count)))

    task = settings.task(None if ops is None else checked("ops", ops))
    by_index, unfit = fitting(run, fresh(run, task, **sizes), task)
    equations = list(by_index.values())
    if not equations:
        raise BadInput(f"no equation fits this model: {min(unfit)}")
    causes = Counter(filter(None, (outside(run, each, task) for each in equations)))
    if unfit:
        notice(f"{unfit.total():,} equations are not scored, as where {min(unfit)}")
    if causes:
        notice(f"{causes.total():,} of {len(equations):,} equations are {OUTSIDE}")
    found = run.text.test_scores(attempts(run, equations), run.saved.model.config.context)
    return found | {"outside_training": dict(causes), "unfit": dict(unfit)}


# For a model of ListOps


def equation(run: RunFolder, expression: str | Expression) -> str:
    """The right equation for an expression in any notation, if the model can read it."""
    tree = listops.parse(in_symbols(expression), run.task.modulus)
    equations, unfit = fitting(run, [tree], run.task)
    if unfit:
        raise BadInput(min(unfit))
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
            unfit["a digit alone leaves nothing to work out"] += 1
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


def lines(run: RunFolder, path: str) -> dict[int, str]:
    """A file's examples by line number, if the model can read them all."""
    text = Examples(run.settings)
    examples = dict(text.numbered_examples(path))
    if not examples:
        raise BadInput(f"{path} holds no examples")
    for number, example in examples.items():
        with at_line(path, number):
            text.encode(example)
    return examples


def _completed(run: RunFolder, line: str) -> str:
    """The line as the model writes it, from its prompt until it ends or fills the context."""
    text, model = run.text, run.model
    prompt = text.prompt_of(line.strip())
    room = model.config.context - len(prompt)
    if room < 1:
        raise BadInput(
            f"the prompt leaves no room in the model's context of {model.config.context}"
        )
    (tokens,) = generate(model, [text.encode(prompt).tolist()], room, text.end_token)
    return prompt + text.decode(tokens).removesuffix(text.END)
