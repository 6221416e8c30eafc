"""How well a model does on equations: what it writes, and its losses. Its stack has one run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from experiments.lab import alphabets, progress
from experiments.lab.data import expression_of
from experiments.lab.encoded import Encoded
from experiments.lab.records import LOSSES
from listops.errors import notice
from minigpt import GPT, backend
from minigpt.kernels.fast import Fast
from minigpt.micro_batches import groups_to_decode
from minigpt.model import check_tokens
from minigpt.stack import Stack

SPARE_TOKENS = 8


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


def stack_of(model: GPT) -> Stack:
    """A model's weights, to be scored. On a CPU the compiled step does that, as in training."""
    return Fast(model.config, model.stack.buffer, notice) if model.device == "cpu" else model.stack


def attempts(stack: Stack, asked: Encoded) -> list[Attempt]:
    """Decodes greedily, up to twice the length of what a model should write, and a few more."""
    config, device = stack.config, backend.device_of(stack.buffer)
    check_tokens(asked.tokens, config.vocab, "an equation's tokens")
    limits = 2 * (asked.lengths - asked.prompts) + SPARE_TOKENS
    written, stop = np.empty(len(limits), object), alphabets.end(asked.alphabet)
    with progress.bar("scoring, tokens at most", total=int(limits.sum())) as bar:
        for group in groups_to_decode(asked.prompts, asked.prompts + limits, config, device):
            starts = asked.prompts[group]
            ends = starts + limits[group]
            # After each prompt comes the right completion, which a GPU takes as a draft.
            places = asked.starts[group, None] + np.arange(ends.max())
            text = asked.tokens.take(places, mode="clip").astype(np.int64)
            text, ends = stack.decode(text, starts, ends, stop, bar.update)
            written[group] = alphabets.decode_rows(text, ends, asked.alphabet)
    return list(map(Attempt, asked.equations, written))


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


def losses(stack: Stack, asked: Encoded, names: Iterable[str] = LOSSES) -> dict[str, float]:
    """The mean loss on every token, on the generated part, and on the answer alone."""
    rows = asked.rows(stack.config.context, backend.device_of(stack.buffer))
    parts = [stack.token_losses(*batch) for batch in progress.bar("losses", rows.batches)]
    found = np.concatenate([backend.to_host(part).ravel() for part in parts])  # waits only here
    return {name: float(found[rows.masks[name]].mean(dtype=float)) for name in names}
