"""The learning rate at each step."""

import math
from dataclasses import dataclass

from minigpt.errors import BadInput


@dataclass(frozen=True)
class Schedule:
    """A rate for the steps 0 to `steps` - 1: the peak, times three factors of at most 1."""

    peak: float
    steps: int
    warmup: int = 0  # rises in a straight line over this many steps
    cooldown: float = 0.0  # falls in a straight line toward 0 over this last share of the steps
    decay: float = 1.0  # falls exponentially, to this share of the peak at the last step

    def __post_init__(self) -> None:
        if not 0 < self.peak < math.inf:
            raise BadInput(f"the learning rate must be above 0 and finite, not {self.peak}")
        if self.steps < 1:
            raise BadInput(f"steps must be at least 1, not {self.steps}")
        if self.warmup < 0:
            raise BadInput(f"warmup must be at least 0, not {self.warmup}")
        if not 0 <= self.cooldown <= 1:
            raise BadInput(f"cooldown must be from 0 to 1, not {self.cooldown}")
        if not 0 < self.decay <= 1:
            raise BadInput(f"decay must be above 0 and at most 1, not {self.decay}")

    def __call__(self, step: int) -> float:
        if not 0 <= step < self.steps:
            raise BadInput(f"step {step} is outside the schedule's {self.steps} steps")
        # Both lines reach 0 just outside the run, so that no step is wasted.
        rising = (step + 1) / self.warmup if self.warmup else 1
        falling = (self.steps - step) / (self.cooldown * self.steps) if self.cooldown else 1
        decayed = math.pow(self.decay, step / max(self.steps - 1, 1))
        return self.peak * min(rising, 1) * min(falling, 1) * decayed
