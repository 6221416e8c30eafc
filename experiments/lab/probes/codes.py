"""Which part of the digits' embeddings does a model use: a few waves, or a number line?

Each of the C features is a function of the digit, and so a sum of waves cos(2πkx/M + φ), or of
polynomials in x. An ablation projects the embeddings onto some of those, and scores what is left.
"""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

import listops
from experiments.lab.probes.forcing import Batch, Edit, Steps
from listops.digits import digits_of
from minigpt import GPT
from minigpt.backend import Array

TOLERANCE = 0.05  # in accuracy: what the part that is left out may cost
RELABELLINGS = 5


class Ablation(NamedTuple):
    """An ablation's accuracies."""

    kept: float  # with only the chosen part
    dropped: float  # with all but that
    control: float  # with as large a part, chosen as well as can be after relabelling the digits


def waves(M: int, frequencies: Iterable[int]) -> Array:
    """(M, M): the projection onto the mean and these frequencies. M/2 has a cosine but no sine."""
    gaps = np.arange(M) - np.arange(M)[:, None]
    total = np.ones((M, M))
    for k in frequencies:
        copies = 1 if 2 * k == M else 2
        total += copies * np.cos(2 * np.pi * k * gaps / M)
    return total / M


def polynomials(M: int, degree: int) -> Array:
    """(M, M): the projection onto polynomials in the digit's value. Degree 1 is a number line."""
    basis, _ = np.linalg.qr(np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, M), degree))
    result: Array = basis @ basis.T
    return result


def projected(model: GPT, projection: Array) -> Edit:
    """The edit that projects the digits' embeddings. It changes what the model reads, and not the
    weights, which a tied head would share."""
    rows = model.parameters["token_embedding"]
    digits = listops.encode(digits_of(len(projection)))
    change = np.zeros_like(rows)
    change[digits] = projection @ rows[digits] - rows[digits]

    def edit(batch: Batch, name: str, x: Array) -> Array:
        return x + change[batch.tokens] if name == "embedding" else x

    return edit


def _accuracy(model: GPT, steps: Steps, projection: Array, labels: Array | None = None) -> float:
    relabelled = projection if labels is None else projection[np.ix_(labels, labels)]
    return steps.accuracy(model, projected(model, relabelled))


def _relabellings(M: int) -> list[Array]:
    """Random orders of the digits. An order x -> ax + b would turn waves into waves, and so is
    passed over, unless there is no other."""
    random = np.random.default_rng(0)
    found: list[Array] = []
    while len(found) < RELABELLINGS:
        labels = random.permutation(M)
        is_affine = len(set(np.diff(labels) % M)) == 1
        if M <= 3 or not is_affine:
            found.append(labels)
    return found


def _narrowing(
    model: GPT, steps: Steps, labels: Array | None = None
) -> Iterator[tuple[float, list[int]]]:
    """Leaves out one frequency after another, each time the one that is missed least. Yields the
    accuracy and the frequencies that are left."""
    M = steps.modulus
    left = list(range(1, M // 2 + 1))
    while left:
        options = [[k for k in left if k != left_out] for left_out in left]
        accuracy, left = max((_accuracy(model, steps, waves(M, x), labels), x) for x in options)
        yield accuracy, left


def frequencies(model: GPT, validation: Steps) -> list[int]:
    """The frequencies that the model needs. Guessing needs none, and a table all."""
    enough = validation.accuracy(model) - TOLERANCE
    needed = list(range(1, validation.modulus // 2 + 1))
    for accuracy, left in _narrowing(model, validation):
        if accuracy < enough:
            break
        needed = left
    return needed


def of_frequencies(model: GPT, chosen: Sequence[int], validation: Steps, test: Steps) -> Ablation:
    """The ablation of the chosen frequencies."""
    M, controls = test.modulus, []
    for labels in _relabellings(M):
        rivals = (left for _, left in _narrowing(model, validation, labels))
        best = next((x for x in rivals if len(x) == len(chosen)), chosen)
        controls.append(_accuracy(model, test, waves(M, best), labels))
    return Ablation(*kept_and_dropped(model, waves(M, chosen), test), fmean(controls))


def kept_and_dropped(model: GPT, projection: Array, test: Steps) -> tuple[float, float]:
    """The accuracy with only the projection, and with all but that."""
    rest = np.eye(test.modulus) - projection + 1 / test.modulus  # the mean stays in both
    return _accuracy(model, test, projection), _accuracy(model, test, rest)


def degree(model: GPT, validation: Steps) -> int:
    """The least degree that the model needs: 1 for a straight line, and M - 1 for no line."""
    M, enough = validation.modulus, validation.accuracy(model) - TOLERANCE
    for tried in range(M - 1):
        if _accuracy(model, validation, polynomials(M, tried)) >= enough:
            return tried
    return M - 1


def of_degree(model: GPT, chosen: int, test: Steps) -> Ablation:
    """The ablation of the polynomials up to the chosen degree."""
    projection = polynomials(test.modulus, chosen)
    control = fmean(_accuracy(model, test, projection, x) for x in _relabellings(test.modulus))
    return Ablation(*kept_and_dropped(model, projection, test), control)


def divisors(M: int) -> list[int]:
    return [d for d in range(2, M) if M % d == 0]


def remainders(model: GPT, test: Steps, projection: Array | None = None) -> dict[str, float]:
    """For each divisor d of the modulus, how often the result is right mod d."""
    edit = projected(model, np.eye(test.modulus) if projection is None else projection)
    errors = test.logits(model, edit).argmax(axis=1) - test.right
    return {str(d): float((errors % d == 0).mean()) for d in divisors(test.modulus)}


def power(model: GPT, M: int) -> list[float]:
    """Each frequency's share of the embeddings' variance. A model need not use the strongest."""
    digits = model.parameters["token_embedding"][listops.encode(digits_of(M))].astype(float)
    parts = np.array([(waves(M, [k]) @ digits).var(axis=0).sum() for k in range(1, M // 2 + 1)])
    return [float(part) for part in parts / (parts.sum() or 1)]


def amplitudes(model: GPT, test: Steps) -> tuple[list[float], float]:
    """Fits the logit of a digit c as Σ a_k cos(2πk(c - result)/M), over all steps. Gives each a_k,
    and the share of the logits' variance that this explains."""
    M, logits = test.modulus, test.logits(model).astype(float)
    logits -= logits.mean(axis=1, keepdims=True)
    gaps = np.arange(M) - test.right[:, None]  # (steps, M)
    k = np.arange(1, M // 2 + 1)[:, None, None]
    cosines = np.cos(2 * np.pi * k * gaps / M)
    a = (cosines * logits).sum((1, 2)) / (cosines**2).sum((1, 2))  # the cosines are orthogonal
    fitted = np.tensordot(a, cosines, 1)
    return a.tolist(), float(fitted.var() / (logits.var() or 1))
