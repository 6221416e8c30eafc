"""Putting expressions to a stored model, and saying which lie outside its training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import listops
from experiments.lab import alphabets, data, examples, memory, progress, score
from experiments.lab.data_files import EVEN_MEDIAN, rows
from experiments.lab.encoded import Encoded
from experiments.lab.reach import shape_of
from experiments.lab.records import Record
from experiments.lab.score import Attempt, scores
from experiments.lab.settings import as_type
from listops import Expression, Task
from listops.errors import BadInput, notice
from listops.expressions import in_symbols, with_plain_medians
from listops.generator import RanOut
from listops.operations import STANDARD_NAMES
from listops.readers.lines import at_line
from listops.tokens import TOKENS
from minigpt import GPT, generate

if TYPE_CHECKING:
    from experiments.lab.run import Run

__all__ = ["OUTSIDE", "Attempt", "attempts", "equation", "fitting", "fresh", "outside"]
__all__ += ["lines", "rows", "scores", "shape_of"]

OUTSIDE = "outside what the model was trained on"


def equation(run: Run, expression: str | Expression) -> str:
    """The right equation for an expression in any notation, if the model can read it."""
    tree = listops.parse(in_symbols(expression), run.task.modulus)
    equations, unfit = fitting(run, [tree], run.task)
    if unfit:
        raise BadInput(min(unfit))
    if cause := outside(run, equations[0], run.task):
        notice(f"this is {OUTSIDE}: {cause}")
    return equations[0]


def fitting(
    run: Run, expressions: Iterable[str | Expression], task: Task
) -> tuple[dict[int, str], Counter[str]]:
    """The equations that the model can read, by index, and a count of the others by cause."""
    equations, unfit, config = {}, Counter[str](), run.stored.model.config
    for at, each in enumerate(progress.bar("solving", expressions)):
        text = each if isinstance(each, str) else str(with_plain_medians(each, task))
        if isinstance(each, int):
            unfit["a digit alone leaves nothing to work out"] += 1
        elif "~" in text and "med" in run.task.operations:
            unfit[EVEN_MEDIAN] += 1
        elif unknown := set(text) - set(TOKENS[: config.vocab]):
            unfit[f"the model has no token for {STANDARD_NAMES[min(unknown)]}"] += 1
        elif len(text) + 2 > config.context:
            unfit[f"the prompt is longer than the model's context of {config.context}"] += 1
        else:
            equations[at] = listops.equation(text, task, not run.settings.no_steps)
    return equations, unfit


def outside(run: Run, equation: str, task: Task) -> str:
    """How an equation is unlike all that the model trained on. Empty if it is not."""
    return run.stored.reach.beyond(equation, task) if run.stored.reach else ""


def attempts(run: Run, equations: Sequence[str]) -> list[Attempt]:
    """An equation that outruns the trained positions gets a window that slides over only those."""
    model, reach = run.model, run.stored.reach
    long = dict.fromkeys(filter(reach.too_long, equations) if reach else ())
    others = [each for each in equations if each not in long]
    tried = score.attempts(score.stack_of(model), Encoded(others, run.settings.alphabet))
    if reach and reach.positions and long:
        config = replace(model.config, context=reach.positions)
        short = GPT(config, device=model.device, dtype=model.dtype)
        for name, tensor in short.parameters.items():
            short.parameters[name] = model.parameters[name][: len(tensor)]
        tried += score.attempts(score.stack_of(short), Encoded([*long]))
    by_equation = {attempt.equation: attempt for attempt in tried}
    return [by_equation[each] for each in equations]


def completed(run: Run, text: str) -> str:
    """The line as a model of a user's examples writes it, from the text up to its first =."""
    prompt, alphabet = text.strip().partition("=")[0] + "=", run.settings.alphabet
    if (room := (context := run.model.config.context) - len(prompt)) < 1:
        raise BadInput(f"the prompt leaves no room in the model's context of {context}")
    (tokens,) = generate(run.model, [run.encode(prompt)], room, alphabets.end(alphabet))
    return prompt + alphabets.decode(tokens, alphabet).removesuffix(alphabets.NEWLINE)


def lines(run: Run, path: str) -> dict[int, str]:
    """A file's examples by line, if the model can read them all."""
    if not (found := dict(examples.read(path, run.model.config.context))):
        raise BadInput(f"{path} holds no examples")
    for number, example in found.items():
        with at_line(path, number):
            run.encode(example)
    return found


def fresh(run: Run, task: Task, count: int | None = None, **shape: Any) -> list[str]:
    """A test set's expressions, of the run's own depth, operands and count unless those are given.
    Its own count shrinks if the task has too few expressions."""
    s = replace(run.settings, **{name: x for name, x in shape.items() if x is not None})
    sizes = [s.test_equations, *(n for n in (300, 100, 30, 10) if n < s.test_equations)]
    sizes = sizes if count is None else [as_type("count", count, int)]
    memory.require_scoring_room(s, sizes[0])
    for size in sizes[:-1]:
        with suppress(RanOut):
            return data.expressions(task, size, "test", s.depth, s.operands)
    return data.expressions(task, sizes[-1], "test", s.depth, s.operands)


def test_scores(run: Run, task: Task, **sizes: Any) -> Record:
    fit, unfit = fitting(run, fresh(run, task, **sizes), task)
    if not (equations := [*fit.values()]):
        raise BadInput(f"no equation fits this model: {min(unfit)}")
    causes = Counter(filter(None, (outside(run, each, task) for each in equations)))
    if unfit:
        notice(f"{unfit.total():,} equations are not scored, as where {min(unfit)}")
    if causes:
        notice(f"{causes.total():,} of {len(equations):,} equations are {OUTSIDE}")
    found = scores(attempts(run, equations), run.stored.model.config.context)
    return found | {"outside_training": dict(causes), "unfit": dict(unfit)}
