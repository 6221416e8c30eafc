"""Each reasoning step's result, given the right text before it. An ablation is scored on these
alone, because copying the rest of an equation needs every digit to stay distinct."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

import listops
from experiments.lab.probes.activations import attention_weights, results
from listops.digits import VALUES, digits_of
from minigpt import GPT
from minigpt.backend import Array

BATCH = 64  # equations


class Batch(NamedTuple):
    tokens: Array  # (B, T)
    writers: tuple[Array, Array]  # for each step, the row and the token that predicts its result
    is_operand: Array  # (steps, T): whether a token of that row is an operand of that step

    @property
    def operands(self) -> Array:
        """(B, T): whether a token is an operand of any step."""
        found = np.zeros(self.tokens.shape, bool)
        np.logical_or.at(found, self.writers[0], self.is_operand)
        return found


def _batch_of(equations: Sequence[str]) -> Batch:
    steps = [(row, result) for row, text in enumerate(equations) for result in results(text)]
    rows = np.array([row for row, _ in steps])
    writers = np.array([result.writer for _, result in steps])
    T = writers.max() + 1
    tokens = np.array([listops.encode(text[:T].ljust(T, "e")) for text in equations])
    is_operand = np.zeros((len(steps), T), bool)
    for step, (row, result) in enumerate(steps):
        digits = [at for at in result.operands if equations[row][at] in VALUES]
        is_operand[step, digits] = True
    return Batch(tokens, (rows, writers), is_operand)


Edit = Callable[[Batch, str, Array], Array]  # like a tap, but it sees the batch too


def unchanged(batch: Batch, name: str, x: Array) -> Array:
    return x


class Steps(NamedTuple):
    """The reasoning steps of some equations."""

    batches: list[Batch]
    right: Array  # (steps,): the value of each result
    modulus: int

    @classmethod
    def of(cls, equations: Sequence[str], modulus: int) -> Self:
        by_length, batches, right = sorted(equations, key=len), [], []
        for start in range(0, len(by_length), BATCH):
            texts = by_length[start : start + BATCH]
            batches.append(_batch_of(texts))
            right += [VALUES[text[writer + 1]] for text in texts for writer, _ in results(text)]
        return cls(batches, np.array(right), modulus)

    @property
    def baseline(self) -> float:
        return float(np.bincount(self.right).max() / len(self.right))

    def logits(self, model: GPT, edit: Edit = unchanged) -> Array:
        """(steps, M): the digits' logits, where each result is due."""
        digits = listops.encode(digits_of(self.modulus))
        found = []
        for batch in self.batches:
            found.append(model.logits(batch.tokens, partial(edit, batch))[batch.writers])
        return np.concatenate(found)[:, digits]

    def accuracy(self, model: GPT, edit: Edit = unchanged) -> float:
        """The share of steps whose likeliest digit is the right one."""
        return float((self.logits(model, edit).argmax(axis=1) == self.right).mean())

    def on_operands(self, model: GPT) -> list[float]:
        """For each layer, the share of a writer's attention that its operands get."""
        shares = []
        for batch in self.batches:
            weights = attention_weights(model.activations(batch.tokens))  # (layers, B, T, H, keys)
            of_writers = weights[:, *batch.writers].mean(axis=2)  # (layers, steps, keys)
            shares.append((of_writers * batch.is_operand).sum(axis=2))
        return [float(share) for share in np.concatenate(shares, axis=1).mean(axis=1)]
