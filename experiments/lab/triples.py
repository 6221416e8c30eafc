"""Operand triples kept out of training: can a model work out what it cannot have memorised?"""

import re
from collections.abc import Sequence
from itertools import combinations_with_replacement, product

import listops
from experiments.lab.settings import Settings
from listops.digits import DIGIT
from listops.rules import shuffled

OPERANDS = re.compile(rf"\(.({DIGIT * 3})\)")


def held(s: Settings) -> set[str]:
    """Each triple is sorted, so that it stands for all its orders."""
    every = ["".join(digits) for digits in combinations_with_replacement(s.digits, 3)]
    count = round((s.held_triples or 0) * len(every))
    return set(shuffled(every, s.data_seed or 0, "triples")[:count])


def needed(expression: str, task: listops.Task) -> set[str]:
    """The triples that any operation combines, in any step."""
    return {"".join(sorted(x)) for x in OPERANDS.findall(listops.equation(expression, task))}


def test_sets(
    s: Settings, name: str, test: Sequence[str]
) -> dict[tuple[str, str], tuple[str, ...]]:
    """Every flat triple, and the test equations that need one; each parted into held and other."""
    task, kept_out = s.task(name), held(s)
    flat = ["({}{}{}{})".format(*each) for each in product(task.symbols, *[s.digits] * 3)]
    sets: dict[str, list[str]] = {}
    for kind, texts in ("flat", flat), ("nested", [str(listops.parse(each)) for each in test]):
        for text in texts:
            if found := needed(text, task):
                part = sets.setdefault(f"{kind} {'held' if found & kept_out else 'other'}", [])
                part.append(listops.equation(text, task, not s.no_steps))
    return {(name, kind): tuple(sets[kind]) for kind in sorted(sets)}
