"""Equations as arrays of tokens. They are made once, however often a set is scored."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from experiments.lab import alphabets
from minigpt import backend
from minigpt.backend import Array
from minigpt.layers import NO_TARGET

LOSS_TOKENS = 2**15  # in a batch; the losses do not depend on it


class Rows(NamedTuple):
    """A set of equations, cut up for its losses."""

    batches: list[tuple[Array, Array]]  # tokens and targets, (1, B, T), on the device
    masks: dict[str, Array]  # for each loss, which places of all batches count toward it


class Encoded:
    def __init__(self, equations: Sequence[str], alphabet: str | None = None) -> None:
        self.equations, self.alphabet = equations, alphabet
        self.tokens = alphabets.encode("".join(equations), alphabet)  # of all, one after another
        self.lengths = np.fromiter(map(len, equations), np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self._rows: dict[tuple[int, str], Rows] = {}

    @cached_property
    def prompts(self) -> Array:
        """The length of each equation's prompt."""
        return np.fromiter(map(len, map(alphabets.prompt_of, self.equations)), np.int64)

    def rows(self, context: int, device: str) -> Rows:
        if (context, device) not in self._rows:
            self._rows[context, device] = self._cut(context, device)
        return self._rows[context, device]

    def _cut(self, context: int, device: str) -> Rows:
        """Each equation starts at position 0. One longer than the context takes more rows."""
        everywhere = np.arange(len(self.tokens))
        place = everywhere - np.repeat(self.starts, self.lengths)
        left = np.repeat(self.lengths, self.lengths) - place  # tokens from here to the end
        starts = np.flatnonzero((place % context == 0) & (left > 1))
        lengths = np.minimum(left[starts], context + 1)
        order, size = np.argsort(lengths, kind="stable"), max(1, LOSS_TOKENS // context)

        batches, cells = [], []  # a cell has its target's index in `tokens`, or NO_TARGET
        for rows in np.split(order, range(size, len(order), size)):
            cuts = starts[rows], lengths[rows], lengths[rows].max()
            tokens, targets = cut(self.tokens, *cuts)
            cells.append(cut(everywhere, *cuts)[1].ravel())
            pair = backend.to_device(np.stack([tokens, targets], dtype=np.int64)[:, None], device)
            batches.append((pair[0], pair[1]))
        index = np.concatenate(cells)
        generated = place >= np.repeat(self.prompts, self.lengths)
        answer = generated if self.alphabet else left == 2  # the digit before the last token
        masks = {"validation_loss": (counted := index != NO_TARGET)}
        masks["validation_loss_generated"] = counted & generated[index]
        masks["validation_loss_answer"] = counted & answer[index]
        return Rows(batches, masks)


def cut(text: Array, starts: Array, lengths: Array, longest: int) -> tuple[Array, Array]:
    """Tokens and targets, (..., longest - 1). Past a row's end stands text that has no target."""
    xp = backend.module(backend.device_of(text))
    columns = xp.arange(longest)
    rows = text[xp.minimum(starts[..., None] + columns, len(text) - 1)]
    return rows[..., :-1], xp.where(columns[1:] < lengths[..., None], rows[..., 1:], NO_TARGET)
