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
        tight = re.sub(r" ?([:,]) ?", r"\1", " ".join(text.split()))  # no space beside : or ,
        points = []
        for word in tight.split(" "):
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
        """Each task's share of the batch at each of these steps: (steps, tasks)."""
        point_steps = [step for step, _ in self.points]
        columns = []
        for name in self.tasks:
            point_shares = [float(task == name) for _, task in self.points]
            columns.append(np.interp(steps, point_steps, point_shares))
        return np.stack(columns, axis=1)
