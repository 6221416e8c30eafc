"""A run at one moment: all that is needed to go on with it."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from experiments.lab.settings import Settings
from minigpt import GPT, backend
from minigpt.backend import Array
from minigpt.config import tensor_shapes


@dataclass(frozen=True)
class State:
    settings: Settings
    weights: Array  # (P,), on the host like the next three
    mean: Array  # Adam's two averages
    square: Array
    losses: Array  # the training loss of each step so far
    tokens: int = 0  # targets trained on
    seconds: float = 0.0
    step_seconds: float = 0.0  # the part of them spent on batches, gradients and Adam
    checks: tuple[tuple[float, float], ...] = ()  # the stop rule's training and validation losses
    history: tuple[dict[str, Any], ...] = ()
    stopped: str | None = None  # why it ended: steps, plateau, overfitting or diverged

    @property
    def step(self) -> int:
        return len(self.losses)

    def model(self, device: str | None = None) -> GPT:
        settings = self.settings
        model = GPT(settings.config, device=device or settings.device, dtype=settings.dtype)
        model.stack.buffer[0] = backend.to_device(self.weights, model.device)
        return model


def first_state(settings: Settings, parent: GPT | None = None) -> State:
    require_memory(settings)
    frozen_tensors(settings)  # a pattern that matches nothing fails here, before anything is saved
    model = parent or GPT(
        settings.config, settings.seed, dtype=settings.dtype, deviation=settings.deviation
    )
    weights = model.stack.buffer[0]
    return State(settings, weights, np.zeros_like(weights), np.zeros_like(weights), np.zeros(0))


def frozen_tensors(settings: Settings) -> list[str]:
    """A pattern names tensors with * and ?, or names a part that holds them, as blocks.0.attn."""
    names, frozen = tensor_shapes(settings.config), []
    for pattern in settings.freeze or ():
        matches = [n for n in names if fnmatchcase(n, pattern) or fnmatchcase(n, pattern + ".*")]
        if not matches:
            raise ValueError(
                f"--freeze {pattern!r} matches no tensor; "
                "names are like token_embedding and blocks.0.attn.qkv.weight"
            )
        frozen += matches
    return frozen


def require_memory(settings: Settings) -> None:
    """A rough count of the largest parts, to refuse at once what could never run."""
    s, size = settings, np.dtype(settings.dtype).itemsize
    count = s.config.parameter_count
    rows = s.batch if s.device == "gpu" else 1
    length = s.context if s.batching == "windows" else 64
    activations = rows * length * (s.layers + 2) * (12 * s.width + s.heads * length)
    backend.require_memory(
        size * (12 * count + activations), s.device, f"training {count:,} parameters"
    )
    backend.require_memory(s.batch * (8_000 + 32 * length), "cpu", f"a batch of {s.batch:,}")
    equations = s.train_equations + s.validation_equations + s.test_equations
    backend.require_memory(300 * equations, "cpu", f"a set of {equations:,} equations")
