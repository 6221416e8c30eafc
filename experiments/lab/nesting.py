"""How long and how complex all3's expressions are, by operands and depth."""

from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import kc
import listops

SAMPLE = 2_000


class Cell(NamedTuple):
    operands: int
    depth: int

    def __str__(self) -> str:
        return f"{self.operands} operands, depth {self.depth}"


@lru_cache(maxsize=16)
def sample(cell: Cell) -> dict[str, list[float]]:
    task = listops.Task("all3")
    texts = list(listops.generate(task, SAMPLE, depth=cell.depth, operands=cell.operands))
    return {
        "equation length": [len(listops.equation(text)) for text in texts],
        "combined complexity": [kc.combined_complexity(text) for text in texts],
    }


def mean_complexity(cell: Cell) -> float:
    return fmean(sample(cell)["combined complexity"])
