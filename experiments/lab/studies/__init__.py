"""One module for each question: its runs, its baselines, its claims, its table and its figures.

`question` says what such a module defines, `plain` has the runs that several of them share, and
`script` the flags, the grid and the output of a script.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a sweep's workers import each script, and need none of the analysis
    from experiments.lab.studies.question import Question

# In the report's order.
NAMES = [
    "operations",
    "mixtures",
    "complexity",
    "readings",
    "embeddings",
    "band",
    "dynamics",
    "transfer",
    "sublayers",
    "steps",
    "random_tasks",
    "nesting",
    "moduli",
    "short_equations",
    "transplant",
    "memorised",
    "plateau",
    "easy_sums",
    "difficulty",
    "mechanisms",
    "forming",
    "inside",
    "data_size",
    "checks",
    "learning_rate",
]


def load(name: str) -> "Question":
    question: Question = import_module(f"{__name__}.{name}").QUESTION
    return question


def launch(name: str, arguments: Sequence[str] | None = None) -> int:
    return load(name).main(name, arguments)
