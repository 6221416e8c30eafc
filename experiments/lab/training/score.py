"""How well a model does on a set of equations: its losses, and what it writes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import listops
import minigpt
from experiments.lab.training.batches import cut, join
from experiments.lab.training.data import expression_of
from minigpt import GPT, backend
from minigpt.backend import Array

(END,) = listops.encode("e")
LOSS_TOKENS = 2**15  # at a time; the losses do not depend on it


class Attempt(NamedTuple):
    equation: str  # the right one
    written: str  # the prompt, and what the model went on to write

    @property
    def exact(self) -> bool:
        return self.written == self.equation

    @property
    def answer(self) -> str:
        """The first character after the first =, or nothing."""
        return self.written.partition("=")[2][:1]

    @property
    def correct(self) -> bool:
        return self.answer == self.equation[-2]


def attempts(model: GPT, equations: Sequence[str]) -> list[Attempt]:
    """The cap on a model's writing is twice the length of what it should write, plus 8."""
    prompts = [listops.prompt_of(equation) for equation in equations]
    limits = [2 * (len(e) - len(p)) + 8 for e, p in zip(equations, prompts, strict=True)]
    written = minigpt.generate(model, [listops.encode(prompt) for prompt in prompts], limits, END)
    return [
        Attempt(equation, prompt + listops.decode(tokens))
        for equation, prompt, tokens in zip(equations, prompts, written, strict=True)
    ]


def scores(tried: Sequence[Attempt]) -> dict[str, Any]:
    ((_, commonest),) = Counter(attempt.equation[-2] for attempt in tried).most_common(1)
    return {
        "accuracy": sum(attempt.correct for attempt in tried) / len(tried),
        "exact": sum(attempt.exact for attempt in tried) / len(tried),
        "baseline": commonest / len(tried),
        "count": len(tried),
    }


def full_scores(tried: Sequence[Attempt], context: int) -> dict[str, Any]:
    """Also by number of operations, and with the count of equations longer than the context."""
    by_size: dict[int, list[Attempt]] = {}
    for attempt in tried:
        by_size.setdefault(expression_of(attempt.equation).count("("), []).append(attempt)
    return scores(tried) | {
        "beyond_context": sum(len(attempt.equation) > context for attempt in tried),
        "by_operation_count": {str(size): scores(by_size[size]) for size in sorted(by_size)},
    }


def unseen(tried: Sequence[Attempt], training: Iterable[str]) -> list[Attempt]:
    """The attempts none of whose nested steps occurs anywhere in a training equation."""

    def stages(equation: str) -> list[str]:
        return equation[1:-3].split(">")

    nested = {s for attempt in tried for s in stages(attempt.equation) if s.count("(") > 1}
    seen = nested.intersection(stage for equation in training for stage in stages(equation))
    return [attempt for attempt in tried if seen.isdisjoint(stages(attempt.equation))]


def study_scores(model: GPT, equations: Sequence[str]) -> dict[str, Any]:
    """On the study's kind of test set. Its loss is on the characters that the model writes."""
    found = scores(attempts(model, equations))
    found["loss"] = losses(model, equations)["validation_loss_generated"]
    return {f"study_{name}": value for name, value in found.items()}


def losses(model: GPT, equations: Sequence[str], at_a_time: int = LOSS_TOKENS) -> dict[str, float]:
    """Mean loss on every token, on the generated part, and on the answer alone."""
    text, starts, lengths = join(equations)
    found = _token_losses(model, text, starts, lengths, at_a_time)
    place = np.arange(len(text)) - np.repeat(starts, lengths)
    prompt_lengths = np.repeat([len(listops.prompt_of(each)) for each in equations], lengths)
    return {
        "validation_loss": float(found[place > 0].mean()),
        "validation_loss_generated": float(found[place >= prompt_lengths].mean()),
        "validation_loss_answer": float(found[starts + lengths - 2].mean()),
    }


def window_loss(model: GPT, equations: Sequence[str]) -> float:
    """Mean loss on the equations as one text, cut into windows as long as the context."""
    return float(_token_losses(model, *join(["".join(equations)]), LOSS_TOKENS)[1:].mean())


def _token_losses(model: GPT, text: Array, starts: Array, lengths: Array, at_a_time: int) -> Array:
    """Each part of the text starts at position 0. One longer than the context takes more rows."""
    context = model.config.context
    rows = sorted(
        (min(context + 1, length - skip), start + skip)
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True)
        for skip in range(0, length - 1, context)
    )
    table = np.array(rows).T  # (2, rows): lengths and starts, like lengths together
    on_device = backend.to_device(text, model.device)
    token_losses = np.zeros(len(text))  # of predicting the token at each place
    size = max(1, at_a_time // context)
    for first in range(0, len(rows), size):
        part = table[:, first : first + size]
        row_lengths, row_starts = backend.to_device(part[:, None], model.device)
        batch = cut(on_device, row_starts, row_lengths, int(part[0].max()))
        found = backend.to_host(model.stack.token_losses(*batch))[0]
        columns = np.arange(1, found.shape[1] + 1)
        inside = columns < part[0, :, None]
        token_losses[(part[1, :, None] + columns)[inside]] = found[inside]
    return token_losses
