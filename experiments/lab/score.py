"""How well a model does on equations: what it writes, and its losses.

A stack's models are scored in one go, each on named sets of its own, since on a GPU a pass costs
little more for many rows than for few.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from experiments.lab import alphabets, progress
from experiments.lab.alphabets import prompt_of
from experiments.lab.batches import cut, join
from experiments.lab.data import expression_of
from minigpt import backend
from minigpt.backend import Array
from minigpt.decode import generate_in_stack
from minigpt.stack import Stack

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
        """One digit, or the whole completion of a user's example."""
        return self.equation.partition("=")[2].removesuffix("e")

    @property
    def correct(self) -> bool:
        """Whether the answer follows the first =."""
        return self.written.partition("=")[2].startswith(self.answer)

    def __str__(self) -> str:
        right, written = self
        lines = f"right  {right}\nmodel  {written}\n       "
        if self.exact:
            return lines + "every character is right"
        wrong = next(at for at in range(len(right)) if written[at : at + 1] != right[at])
        answer = "right" if self.correct else "wrong"
        return f"{lines}{' ' * wrong}^ first wrong character; the answer is {answer}"


def attempts(
    stack: Stack, sets: Sequence[Sets], alphabet: str | None = None
) -> list[dict[Any, list[Attempt]]]:
    """Decodes greedily, up to twice the length of what a model should write, plus 8."""
    asked = [[(e, prompt_of(e)) for e in chain(*own.values())] for own in sets]
    prompts = [[alphabets.encode(p, alphabet).tolist() for _, p in pairs] for pairs in asked]
    limits = [np.array([2 * (len(e) - len(p)) + 8 for e, p in pairs], int) for pairs in asked]
    end = alphabets.end(alphabet)
    with progress.bar("scoring, tokens at most", total=int(sum(map(np.sum, limits)))) as bar:
        written, found = generate_in_stack(stack, prompts, limits, end, tick=bar.update), []
    for own, pairs, tokens in zip(sets, asked, written, strict=True):
        texts = (alphabets.decode(x, alphabet) for x in tokens)
        tried = (Attempt(e, p + text) for (e, p), text in zip(pairs, texts, strict=True))
        found.append({name: list(islice(tried, len(each))) for name, each in own.items()})
    return found


def scores(tried: Sequence[Attempt], context: int | None = None) -> dict[str, Any]:
    """With the model's context, this also gives the details of a test set."""
    found: dict[str, Any] = {
        "accuracy": sum(attempt.correct for attempt in tried) / len(tried),
        "exact": sum(attempt.exact for attempt in tried) / len(tried),
        "baseline": max(Counter(attempt.answer for attempt in tried).values()) / len(tried),
        "count": len(tried),
    }
    if context:
        sizes: dict[int, list[Attempt]] = {}
        for attempt in tried:
            sizes.setdefault(expression_of(attempt.equation).count("("), []).append(attempt)
        found["beyond_context"] = sum(len(attempt.equation) > context for attempt in tried)
        found["by_operation_count"] = {str(size): scores(sizes[size]) for size in sorted(sizes)}
    return found


def losses(
    stack: Stack, sets: Sequence[Sets], alphabet: str | None = None
) -> list[dict[Any, dict[str, float]]]:
    """The mean loss on every token, on the generated part, and on the answer alone."""
    text, starts, lengths = join([x for own in sets for x in chain(*own.values())], alphabet)
    owners = np.repeat(np.arange(len(sets)), [sum(map(len, own.values())) for own in sets])
    token_losses = _token_losses(stack, text, starts, lengths, owners)
    found: list[dict[Any, dict[str, float]]] = [{} for _ in sets]
    for own, results in zip(sets, found, strict=True):
        for name, equations in own.items():
            mine, lengths = np.split(lengths, [len(equations)])
            of_set, token_losses = np.split(token_losses, [mine.sum()])
            ends = np.cumsum(mine)
            place = np.arange(len(of_set)) - np.repeat(ends - mine, mine)
            prompts = np.repeat([len(prompt_of(each)) for each in equations], mine)
            answers = place >= prompts if alphabet else ends - 2
            results[name] = {
                "validation_loss": float(of_set[place > 0].mean()),
                "validation_loss_generated": float(of_set[place >= prompts].mean()),
                "validation_loss_answer": float(of_set[answers].mean()),
            }
    return found


def _token_losses(stack: Stack, text: Array, starts: Array, lengths: Array, owners: Array) -> Array:
    """The loss at each place of the text, by the run that owns that part of it.

    Each part starts at position 0. One longer than the context takes more rows.
    """
    context, device = stack.config.context, backend.device_of(stack.buffer)
    rows: list[list[tuple[int, int]]] = [[] for _ in range(len(stack.buffer))]
    for start, length, run in zip(starts.tolist(), lengths.tolist(), owners.tolist(), strict=True):
        skips = range(0, length - 1, context)
        rows[run] += [(min(context + 1, length - skip), start + skip) for skip in skips]
    most, size = max(map(len, rows)), max(1, LOSS_TOKENS // context)
    # Like lengths go together, and a row of length 0 is padding.
    padded = [[(0, 0)] * (most - len(own)) + sorted(own) for own in rows]
    table = np.array(padded).transpose(2, 0, 1)  # (2, R, rows): lengths and starts
    on_device, (row_lengths, row_starts) = (backend.to_device(x, device) for x in (text, table))
    parts = [np.s_[:, first : first + size] for first in range(0, most, size)]
    found = [  # all of them before any wait for the device
        stack.token_losses(*cut(on_device, row_starts[p], row_lengths[p], int(table[0][p].max())))
        for p in progress.bar("losses", parts)
    ]
    token_losses = np.zeros(len(text))
    for part, each in zip(parts, map(backend.to_host, found), strict=True):
        columns = np.arange(1, each.shape[2] + 1)
        inside = columns < table[0][part][..., None]
        token_losses[(table[1][part][..., None] + columns)[inside]] = each[inside]
    return token_losses
