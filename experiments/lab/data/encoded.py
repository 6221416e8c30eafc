"""Equations as arrays of tokens. They are made once, however often a set is scored."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from experiments.lab.data.text import TaskText
from minigpt import backend
from minigpt.backend import Array
from minigpt.layers import NO_TARGET

LOSS_TOKENS = 2**15  # in a batch; the losses do not depend on it


class LossBatches(NamedTuple):
    """A set of equations, cut up for its losses."""

    batches: list[tuple[Array, Array]]  # tokens and targets, (1, B, T), on the device
    masks: dict[str, Array]  # for each loss, which targets of all batches count toward it


class Encoded:
    def __init__(self, equations: Sequence[str], text: TaskText) -> None:
        self.equations, self.text = equations, text
        self.tokens = text.encode("".join(equations))  # of all equations, one after another
        self.lengths = np.fromiter(map(text.length, equations), np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self._loss_batches: dict[tuple[int, str], LossBatches] = {}

    @cached_property
    def prompt_lengths(self) -> Array:
        prompts = map(self.text.prompt_of, self.equations)
        return np.fromiter(map(self.text.length, prompts), np.int64)

    @property
    def is_generated(self) -> Array:
        """For each token, whether it comes after its equation's prompt."""
        prompt_ends = np.repeat(self.starts + self.prompt_lengths, self.lengths)
        return np.arange(len(self.tokens)) >= prompt_ends

    def loss_batches(self, context: int, device: str) -> LossBatches:
        if (context, device) not in self._loss_batches:
            self._loss_batches[context, device] = self._cut_up(context, device)
        return self._loss_batches[context, device]

    def _cut_up(self, context: int, device: str) -> LossBatches:
        """Each equation starts a row. One that is longer than the context takes more rows."""

        def for_each_token(of_equations: Array) -> Array:
            return np.repeat(of_equations, self.lengths)

        indices = np.arange(len(self.tokens))
        place = indices - for_each_token(self.starts)  # within the token's equation
        remaining = for_each_token(self.lengths) - place  # from the token to that equation's end
        row_starts = np.flatnonzero((place % context == 0) & (remaining > 1))
        row_lengths = np.minimum(remaining[row_starts], context + 1)

        by_length = np.argsort(row_lengths, kind="stable")
        size = max(1, LOSS_TOKENS // context)
        batches, indices_by_batch = [], []
        for first in range(0, len(by_length), size):
            rows = by_length[first : first + size]
            starts, lengths = row_starts[rows], row_lengths[rows]
            both = np.stack(cut(self.tokens, starts, lengths, lengths.max()), dtype=np.int64)
            tokens, targets = backend.to_device(both[:, None], device)
            batches.append((tokens, targets))
            _, of_targets = cut(indices, starts, lengths, lengths.max())
            indices_by_batch.append(of_targets.ravel())

        target_indices = np.concatenate(indices_by_batch)  # in `self.tokens`, or NO_TARGET
        is_target = target_indices != NO_TARGET
        answer_start, answer_stop = self.text.answer_places(self.prompt_lengths, self.lengths)
        is_answer = (place >= for_each_token(answer_start)) & (place < for_each_token(answer_stop))
        masks = {
            "validation_loss": is_target,
            "validation_loss_generated": is_target & self.is_generated[target_indices],
            "validation_loss_answer": is_target & is_answer[target_indices],
        }
        return LossBatches(batches, masks)


def cut(joined: Array, starts: Array, lengths: Array, longest: int) -> tuple[Array, Array]:
    """Rows from one long array, as tokens and targets, (..., longest - 1).

    A short row is padded with the tokens that follow it, which get no target.
    """
    xp = backend.module(backend.device_of(joined))
    columns = xp.arange(longest)
    rows = joined[xp.minimum(starts[..., None] + columns, len(joined) - 1)]
    within_row = columns[1:] < lengths[..., None]
    return rows[..., :-1], xp.where(within_row, rows[..., 1:], NO_TARGET)
