"""Each reasoning step's result, given the right text before it. An ablation is scored on these
alone, because copying the rest of an equation needs every digit to stay distinct."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

import listops
from experiments.lab.probes.activations import all_weights, results
from listops.digits import VALUES, digits_of
from minigpt import GPT
from minigpt.backend import Array

BATCH = 64  # equations


class Batch(NamedTuple):
    tokens: Array  # (B, T)
    writers: tuple[Array, Array]  # for each step, the row and the token that predicts its result
    own: Array  # (steps, T): whether a token of that row is an operand of that step

    @property
    def operands(self) -> Array:
        """(B, T): whether a token is an operand of any step."""
        found = np.zeros(self.tokens.shape, bool)
        np.logical_or.at(found, self.writers[0], self.own)
        return found


Edit = Callable[[Batch, str, Array], Array]  # like a tap, but it sees the batch too


def unchanged(batch: Batch, name: str, x: Array) -> Array:
    return x


class Steps(NamedTuple):
    batches: list[Batch]
    right: Array  # (steps,): the value of each result
    modulus: int

    @classmethod
    def of(cls, equations: Sequence[str], modulus: int) -> Self:
        ordered, batches, right = sorted(equations, key=len), [], []
        for start in range(0, len(ordered), BATCH):
            texts = ordered[start : start + BATCH]
            found = [(row, each) for row, text in enumerate(texts) for each in results(text)]
            T = max(each.writer for _, each in found) + 1
            tokens = np.array([listops.encode(text[:T].ljust(T, "e")) for text in texts])
            own = np.zeros((len(found), T), bool)
            for step, (row, (writer, places)) in enumerate(found):
                own[step, [at for at in places if texts[row][at] in VALUES]] = True
                right.append(VALUES[texts[row][writer + 1]])
            rows, writers = np.transpose([(row, each.writer) for row, each in found])
            batches.append(Batch(tokens, (rows, writers), own))
        return cls(batches, np.array(right), modulus)

    @property
    def baseline(self) -> float:
        return float(np.bincount(self.right).max() / len(self.right))

    def logits(self, model: GPT, edit: Edit = unchanged) -> Array:
        """(steps, M): the digits' logits, where each result is due."""
        digits = listops.encode(digits_of(self.modulus))
        found = [model.logits(b.tokens, partial(edit, b))[b.writers] for b in self.batches]
        return np.concatenate(found)[:, digits]

    def accuracy(self, model: GPT, edit: Edit = unchanged) -> float:
        """The share of steps whose likeliest digit is the right one."""
        return float((self.logits(model, edit).argmax(axis=1) == self.right).mean())

    def on_operands(self, model: GPT) -> list[float]:
        """For each layer, the share of a writer's attention that its operands get."""
        shares = []
        for batch in self.batches:
            weights = all_weights(model.activations(batch.tokens))  # (layers, B, T, H, keys)
            shares.append((weights[:, *batch.writers].mean(axis=2) * batch.own).sum(axis=2))
        return [float(share) for share in np.concatenate(shares, axis=1).mean(axis=1)]
