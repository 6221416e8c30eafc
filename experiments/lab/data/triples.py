"""Operand triples kept out of training: can a model work out what it cannot have memorised?"""

import re
from itertools import combinations_with_replacement, product

import listops
from experiments.lab.data.files import Equations
from experiments.lab.settings import Settings
from listops.digits import DIGIT
from listops.rules import shuffled

THREE_OPERANDS = re.compile(rf"\(.({DIGIT * 3})\)")


def held(settings: Settings) -> set[str]:
    """The triples that a run never trains on. Each is sorted, and stands for all its orders."""
    every = ["".join(digits) for digits in combinations_with_replacement(settings.digits, 3)]
    count = round((settings.held_triples or 0) * len(every))
    return set(shuffled(every, settings.data_seed or 0, "triples")[:count])


def needed(expression: str, task: listops.Task) -> set[str]:
    """The triples that any operation combines, in any step of solving the expression."""
    equation = listops.equation(expression, task)
    return {"".join(sorted(operands)) for operands in THREE_OPERANDS.findall(equation)}


def test_sets(settings: Settings, task_name: str, test: Equations) -> dict[str, Equations]:
    """Up to four sets. "Flat" has every operation on three digits, and "nested" the test equations
    that need a triple. Each is parted into "held" and "other", by whether it needs a held one."""
    task, held_triples = settings.task(task_name), held(settings)
    operands = ["".join(digits) for digits in product(settings.digits, repeat=3)]
    expressions = {
        "flat": [f"({symbol}{digits})" for symbol in task.symbols for digits in operands],
        "nested": [str(listops.parse(equation)) for equation in test],
    }
    sets: dict[str, list[str]] = {}
    for depth, of_depth in expressions.items():
        for expression in of_depth:
            triples = needed(expression, task)
            if triples:
                name = f"{depth} held" if triples & held_triples else f"{depth} other"
                equation = listops.equation(expression, task, with_steps=not settings.no_steps)
                sets.setdefault(name, []).append(equation)
    return {name: tuple(sets[name]) for name in sorted(sets)}
