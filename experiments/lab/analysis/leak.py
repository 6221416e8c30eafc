"""How much one operand says about a result. It needs no training, and no program."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

import numpy as np
from scipy import stats

from listops import Task

OPERANDS = (2, 3)  # equally often, as the generator draws them


def leak(task: Task, weights: Sequence[float] | None = None) -> float:
    """The mutual information, in bits, between an operand picked at random and the result, as a
    mean over the task's operations. It is exact for flat operations on digits of these weights."""
    M = task.modulus
    chances = np.array(weights or [1] * M) / sum(weights or [M])
    found = []
    for symbol in task.symbols:
        joint = np.zeros((M, M))  # operand, result
        for count in OPERANDS:
            for digits in map(list, product(range(M), repeat=count)):
                result = task.apply(symbol, digits)
                np.add.at(joint[:, result], digits, chances[digits].prod() / count)
        apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        found.append(max(0.0, stats.entropy(joint.ravel(), apart.ravel(), base=2)))
    return fmean(found)
