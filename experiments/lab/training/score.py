"""How well a model does on a set of equations: its losses, and what it writes.

A stack of models is scored in one go, each on named sets of its own, since on a GPU a pass costs
little more for many rows than for few.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

import listops
from experiments.lab.training import progress
from experiments.lab.training.batches import cut, join
from experiments.lab.training.data import expression_of
from minigpt import GPT, backend
from minigpt.backend import Array
from minigpt.decode import generate_in_stack
from minigpt.stack import Stack

(END,) = listops.encode("e")
LOSS_TOKENS = 2**15  # at a time, for each model; the losses do not depend on it
Sets = Mapping[Any, Sequence[str]]  # name -> equations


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
    return attempts_in_stack(model.stack, [{"": equations}])[0][""]


def attempts_in_stack(stack: Stack, sets: Sequence[Sets]) -> list[dict[Any, list[Attempt]]]:
    """The cap on a model's writing is twice the length of what it should write, plus 8."""
    asked = [[(e, listops.prompt_of(e)) for e in chain(*own.values())] for own in sets]
    prompts = [[listops.encode(prompt) for _, prompt in pairs] for pairs in asked]
    limits = [np.array([2 * (len(e) - len(p)) + 8 for e, p in pairs], int) for pairs in asked]
    with progress.bar("scoring, at most", int(sum(map(np.sum, limits))), " tokens") as bar:
        written, found = generate_in_stack(stack, prompts, limits, END, tick=bar.update), []
    for own, pairs, answers in zip(sets, asked, written, strict=True):
        tried = (
            Attempt(equation, prompt + listops.decode(tokens))
            for (equation, prompt), tokens in zip(pairs, answers, strict=True)
        )
        found.append({name: list(islice(tried, len(each))) for name, each in own.items()})
    return found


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


def study_scores(tried: Sequence[Attempt], found: Mapping[str, float]) -> dict[str, Any]:
    """On the study's kind of test set. Its loss is on the characters that the model writes."""
    both = scores(tried) | {"loss": found["validation_loss_generated"]}
    return {f"study_{name}": value for name, value in both.items()}


def losses(model: GPT, equations: Sequence[str], at_a_time: int = LOSS_TOKENS) -> dict[str, float]:
    return losses_in_stack(model.stack, [{"": equations}], at_a_time)[0][""]


def as_windows(equations: Sequence[str]) -> list[str]:
    """The equations as one text, which is then scored in windows as long as the context."""
    return ["".join(equations)]


def losses_in_stack(
    stack: Stack, sets: Sequence[Sets], at_a_time: int = LOSS_TOKENS
) -> list[dict[Any, dict[str, float]]]:
    """Mean loss on every token, on the generated part, and on the answer alone."""
    text, starts, lengths = join([each for own in sets for each in chain(*own.values())])
    owners = np.repeat(np.arange(len(sets)), [sum(map(len, own.values())) for own in sets])
    token_losses = _token_losses(stack, text, starts, lengths, owners, at_a_time)
    found: list[dict[Any, dict[str, float]]] = []
    for own in sets:
        found.append({})
        for name, equations in own.items():
            mine, lengths = np.split(lengths, [len(equations)])
            of_set, token_losses = np.split(token_losses, [mine.sum()])
            ends = np.cumsum(mine)
            place = np.arange(len(of_set)) - np.repeat(ends - mine, mine)
            prompts = np.repeat([len(listops.prompt_of(each)) for each in equations], mine)
            found[-1][name] = {
                "validation_loss": float(of_set[place > 0].mean()),
                "validation_loss_generated": float(of_set[place >= prompts].mean()),
                "validation_loss_answer": float(of_set[ends - 2].mean()),
            }
    return found


def _token_losses(
    stack: Stack, text: Array, starts: Array, lengths: Array, owners: Array, at_a_time: int
) -> Array:
    """Of predicting the token at each place of the text, by the run that owns that part of it.

    Each part starts at position 0. One longer than the context takes more rows.
    """
    context, device = stack.config.context, backend.device_of(stack.buffer)
    rows: list[list[tuple[int, int]]] = [[] for _ in range(len(stack.buffer))]
    for start, length, run in zip(starts.tolist(), lengths.tolist(), owners.tolist(), strict=True):
        skips = range(0, length - 1, context)
        rows[run] += [(min(context + 1, length - skip), start + skip) for skip in skips]
    most = max(map(len, rows))
    # (2, R, rows): lengths and starts, with like lengths together. A row of length 0 is padding.
    table = np.array([[(0, 0)] * (most - len(own)) + sorted(own) for own in rows]).transpose(
        2, 0, 1
    )
    on_device, (row_lengths, row_starts) = (backend.to_device(x, device) for x in (text, table))
    size = max(1, at_a_time // context)
    parts = [np.s_[:, first : first + size] for first in range(0, most, size)]
    found = [  # all of them before any wait
        stack.token_losses(*cut(on_device, row_starts[p], row_lengths[p], int(table[0][p].max())))
        for p in progress.over(parts, "losses", " batches")
    ]
    token_losses = np.zeros(len(text))
    for part, each in zip(parts, map(backend.to_host, found), strict=True):
        columns = np.arange(1, each.shape[2] + 1)
        inside = columns < table[0][part][..., None]
        token_losses[(table[1][part][..., None] + columns)[inside]] = each[inside]
    return token_losses
