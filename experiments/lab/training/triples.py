"""Operand triples kept out of training: can a model work out what it cannot have memorised?"""

import re
from collections.abc import Sequence
from itertools import combinations_with_replacement, product

import listops
from experiments.lab.training.settings import Settings
from listops import Task
from listops.digits import DIGIT
from listops.rules import shuffled

OPERANDS = re.compile(rf"\(.({DIGIT * 3})\)")


def held(settings: Settings) -> frozenset[str]:
    assert settings.data_seed is not None
    # Sorted, so that one triple stands for all its orders.
    every = ["".join(digits) for digits in combinations_with_replacement(settings.digits, 3)]
    count = round((settings.held_triples or 0) * len(every))
    return frozenset(shuffled(every, settings.data_seed, "triples")[:count])


def needed(expression: str, task: Task) -> set[str]:
    """The triples that any operation combines, in any step."""
    return {
        "".join(sorted(found)) for found in OPERANDS.findall(listops.equation(expression, task))
    }


def test_sets(settings: Settings, name: str, test: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Every flat triple, and the test equations that need one; each parted into held and other."""
    task, kept_out = settings.task(name), held(settings)
    flat = [
        f"({symbol}{''.join(digits)})"
        for symbol in task.symbols
        for digits in product(settings.digits, repeat=3)
    ]
    nested = [str(listops.parse(equation)) for equation in test]
    sets: dict[str, list[str]] = {
        f"{a} {b}": [] for a in ("flat", "nested") for b in ("held", "other")
    }
    for kind, expressions in ("flat", flat), ("nested", nested):
        for expression in expressions:
            if found := needed(expression, task):
                part = "held" if found & kept_out else "other"
                sets[f"{kind} {part}"].append(
                    listops.equation(expression, task, not settings.no_steps)
                )
    return {kind: tuple(equations) for kind, equations in sets.items()}
