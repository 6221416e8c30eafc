"""Which tasks a batch is drawn from, at each step."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from listops.errors import BadInput
from listops.operations import full_name
from minigpt.backend import Array


@dataclass(frozen=True)
class Curriculum:
    """Points (step, task). At a point its task fills the batch; between two, the shares ramp."""

    points: tuple[tuple[int, str], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        points = []
        for word in re.sub(r" ?([:,]) ?", r"\1", " ".join(text.split())).split() or [""]:
            match = re.fullmatch(r"([0-9]{1,12}):([^:]+)", word)
            if match is None:
                raise BadInput(f"a curriculum is like '3000:max,med 4000:sum', not {text!r}")
            points.append((int(match[1]), full_name(match[2])))
        steps = [step for step, _ in points]
        if steps != sorted(set(steps)):
            raise BadInput(f"a curriculum's steps must rise, unlike those of {text!r}")
        return cls(tuple(points))

    def __str__(self) -> str:
        return " ".join(f"{step}:{task}" for step, task in self.points)

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(task for _, task in self.points))

    def shares(self, steps: Array) -> Array:
        """(steps,) -> (steps, tasks). Each row sums to 1."""
        at = [step for step, _ in self.points]
        peaks = [[float(task == name) for _, task in self.points] for name in self.tasks]
        return np.stack([np.interp(steps, at, peak) for peak in peaks], axis=1)
