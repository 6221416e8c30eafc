"""A run at one moment: all that is needed to go on with it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from experiments.lab.records import best_point
from experiments.lab.training.memory import require_room
from experiments.lab.training.reach import Reach
from experiments.lab.training.settings import TRAINING_VERSION, Settings, flag_of
from listops.errors import BadInput, notice
from listops.tokens import encode
from minigpt import GPT, Adam, backend
from minigpt.backend import Array
from minigpt.config import tensor_shapes
from minigpt.kernels.fast import Fast
from minigpt.stack import Stack, split

CHECK_EVERY = 100  # steps


class Check(NamedTuple):
    """What the stop rule saw."""

    step: int
    train_loss: float
    validation_loss: float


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
    checks: tuple[Check, ...] = ()
    best: Array | None = None  # the weights at the check with the least validation loss
    at_stop: dict[str, Any] | None = None  # the scores where the stop rule fired, if it went on
    history: tuple[dict[str, Any], ...] = ()
    best_scored: Array | None = None  # the weights at its best point, under a constant rate
    switched: int | None = None  # the step at which the stop rule started the curriculum
    stopped: str | None = None  # why it ended: steps, plateau, overfitting or diverged
    at_fork: "State | None" = None  # for a longer run to start from, until it is saved
    reach: Reach | None = None  # what its training equations cover, once they are drawn

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def train_loss(self) -> float:
        return float(self.losses[-CHECK_EVERY:].mean())

    @property
    def origin(self) -> float:
        """The step from which the curriculum counts. One that waits has not begun."""
        return (self.switched or np.inf) if self.settings.switch_on_stop else 0

    @property
    def current_checks(self) -> list[Check]:
        """The rule starts afresh once it has started a curriculum."""
        return [check for check in self.checks if check.step > (self.switched or 0)]

    @property
    def best_check(self) -> Check:
        return min(self.current_checks, key=lambda check: check.validation_loss)

    @property
    def best_step(self) -> int:
        return int(best_point(self.history)["step"])

    @property
    def covered(self) -> Reach | None:
        """Its reach so far: a curriculum may not have come to all its tasks."""
        plan = self.settings.plan
        shares = plan.shares(np.arange(self.step or 1) - self.origin).max(axis=0)
        met = {
            op for task, x in zip(plan.tasks, shares, strict=True) if x for op in task.split(",")
        }
        reach = self.reach
        return reach and reach._replace(operations=sorted(met.intersection(reach.operations)))

    def model(self, device: str | None = None) -> GPT:
        settings = self.settings
        model = GPT(settings.config, device=device or settings.device, dtype=settings.dtype)
        model.stack.buffer[0] = backend.to_device(self.weights, model.device)
        return model


def first_state(settings: Settings, parent: Array | None = None) -> State:
    """`parent` holds the weights of the run that `init_from` names, (P,)."""
    require_version(settings)
    require_room(settings)
    matching(settings, "freeze")  # a pattern that matches nothing fails before anything is saved
    model = GPT(settings.config, settings.seed, dtype=settings.dtype, deviation=settings.deviation)
    if parent is not None:
        taken = split(parent, settings.config)
        for name in matching(settings, "init_only") or taken:
            model.parameters[name] = taken[name]
    if settings.number_line:
        rows, values = model.parameters["token_embedding"], np.arange(len(settings.digits))
        # The first two random rows become the line's centre and direction, so its scale stays.
        places = (values - values.mean()) / values.std()
        rows[encode(settings.digits)] = (rows[0] + places[:, None] * rows[1]) / np.sqrt(2)
    weights = model.stack.buffer[0]
    return State(settings, weights, np.zeros_like(weights), np.zeros_like(weights), np.zeros(0))


def require_version(settings: Settings) -> None:
    if settings.training_version != TRAINING_VERSION:
        raise BadInput(f"this release cannot train as version {settings.training_version} did")


def stacked(states: Sequence[State]) -> Fast:
    return Fast(states[0].settings.config, _rows(states, "weights"), notice)


def _rows(states: Sequence[State], name: str) -> Array:
    """One of each state's arrays, on the device: (R, P)."""
    rows = np.stack([getattr(state, name) for state in states])
    return backend.to_device(rows, states[0].settings.device)


def on_device(states: Sequence[State]) -> tuple[Stack, Adam]:
    """The weights and the optimiser of runs that stand at the same step."""
    s = states[0].settings
    stack, frozen = stacked(states), matching(s, "freeze")
    adam = Adam(stack, s.schedule, s.weight_decay, clip=s.clip or None, frozen=frozen)
    adam.steps, adam.mean, adam.square = (
        states[0].step,
        _rows(states, "mean"),
        _rows(states, "square"),
    )
    return stack, adam


def from_device(
    states: list[State], stack: Stack, adam: Adam, losses: list[Array], tokens: Array, began: float
) -> Iterator[State]:
    """The same runs after some training steps, which began at the given time."""
    arrays = stack.buffer, adam.mean, adam.square, np.stack(losses, axis=1)
    weights, mean, square, new_losses = map(backend.to_host, arrays)
    seconds = (time.perf_counter() - began) / len(states)
    for run, state in enumerate(states):
        yield replace(
            state,
            weights=weights[run],
            mean=mean[run],
            square=square[run],
            losses=np.concatenate([state.losses, new_losses[run]]),
            tokens=state.tokens + int(tokens[run]),
            seconds=state.seconds + seconds,
            step_seconds=state.step_seconds + seconds,
        )


def matching(settings: Settings, setting: str) -> list[str]:
    """The tensors that a setting names: with * and ?, or by a part, such as blocks.0.attn."""
    names, found = tensor_shapes(settings.config), []
    for pattern in getattr(settings, setting) or ():
        matches = [n for n in names if fnmatchcase(n, pattern) or fnmatchcase(n, pattern + ".*")]
        if not matches:
            raise BadInput(
                f"{flag_of(setting)} {pattern!r} matches no tensor; "
                "names are like token_embedding and blocks.0.attn.qkv.weight"
            )
        found += matches
    return found
