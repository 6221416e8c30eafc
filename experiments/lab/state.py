"""A run in training: all that is needed to go on with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.lab import data, memory
from experiments.lab.reach import Reach, reach_of
from experiments.lab.records import Record
from experiments.lab.settings import Settings
from listops import encode
from listops.errors import BadInput, notice
from minigpt import GPT, Adam, backend
from minigpt.backend import Array
from minigpt.kernels.cuda_step import CudaStep
from minigpt.kernels.fast import Fast
from minigpt.stack import Stack, split

CHECK_EVERY = 100  # steps


class Check(NamedTuple):
    """What the stop rule saw."""

    step: int
    train_loss: float
    validation_loss: float


@dataclass(eq=False)
class State:
    """Training replaces the fields and never writes into them, so a shallow copy is a snapshot."""

    settings: Settings
    folder: Path
    weights: Array  # (P,), on the host like the other arrays
    mean: Array  # Adam's two averages
    square: Array
    losses: Array  # the training loss of each step so far
    tokens: int = 0  # targets trained on
    seconds: float = 0.0
    step_seconds: float = 0.0  # the part of them spent on batches, gradients and Adam
    history: tuple[Record, ...] = ()
    best_scored: Array | None = None  # the weights at its best point, under a constant rate
    checks: tuple[Check, ...] = ()
    best: Array | None = None  # the weights at the stop rule's best check
    at_stop: Record | None = None  # the scores where the stop rule fired, if the run went on
    switched: int | None = None  # the step at which the stop rule started the curriculum
    stopped: str | None = None  # why it ended: steps, plateau, overfitting or diverged
    halves: bool = False  # whether any step's products took float16
    label: Record = field(default_factory=dict)  # in each file: see `folders.claim`

    @cached_property
    def data(self) -> data.Data:
        sets = data.load(self.settings)
        memory.require_room(self.settings, sets)
        return sets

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
    def reach(self) -> Reach:
        """What training has covered so far: a curriculum may not have come to all its tasks."""
        plan, train = self.settings.plan, self.data.train.values()
        whole = self.data.once("reach", lambda: reach_of(self.settings, [*chain(*train)]))
        shares = plan.shares(np.arange(self.step or 1) - self.origin).max(axis=0)
        met = ",".join(task for task, share in zip(plan.tasks, shares, strict=True) if share)
        return whole._replace(operations=sorted({*met.split(",")} & {*whole.operations}))


def first_state(s: Settings, folder: Path, parent: Array | None = None) -> State:
    """`parent` holds the weights of the run that `init_from` names, (P,)."""
    if s.training_version != Settings.training_version:
        raise BadInput(f"this release cannot train as version {s.training_version} did")
    memory.require_room(s)
    s.tensors("freeze")  # a pattern that matches nothing fails before anything is saved
    model = GPT(s.config, s.seed, dtype=s.dtype, deviation=s.deviation)
    if parent is not None:
        taken = split(parent, s.config)
        for name in s.tensors("init_only") or taken:
            model.parameters[name] = taken[name]
    if s.number_line:
        rows, values = model.parameters["token_embedding"], np.arange(len(s.digits))
        # The first two random rows become the line's centre and direction, so its scale stays.
        places = (values - values.mean()) / values.std()
        rows[encode(s.digits)] = (rows[0] + places[:, None] * rows[1]) / np.sqrt(2)
    weights = model.stack.buffer[0]
    return State(s, folder, weights, np.zeros_like(weights), np.zeros_like(weights), np.zeros(0))


def stacked(s: Settings, weights: Sequence[Array]) -> Stack:
    buffer = _rows(s, weights)
    return Fast(s.config, buffer, notice) if s.compiled else Stack(s.config, buffer)


def training_stack(states: Sequence[State]) -> Stack:
    """The runs' weights in a stand-in that takes their batches, or else in the formulas."""
    stack = stacked(s := states[0].settings, [state.weights for state in states])
    return stack.chosen(s.batch) if isinstance(stack, Fast) else stack


def to_device(states: Sequence[State]) -> tuple[Stack, Adam]:
    """The weights and the optimiser of runs that stand at the same step."""
    s, stack = states[0].settings, training_stack(states)
    adam = Adam(stack, s.schedule, s.weight_decay, clip=s.clip or None, frozen=s.tensors("freeze"))
    adam.steps = states[0].step
    adam.mean = _rows(s, [state.mean for state in states])
    adam.square = _rows(s, [state.square for state in states])
    return stack, adam


def from_device(
    states: Sequence[State], stack: Stack, adam: Adam, losses: list[Array], tokens: Array
) -> None:
    """Brings the runs up to date, after steps with these losses on so many tokens."""
    arrays = map(backend.to_host, (stack.buffer, adam.mean, adam.square, np.stack(losses, axis=1)))
    for state, count, weights, mean, square, own in zip(states, tokens, *arrays, strict=True):
        state.weights, state.mean, state.square = weights, mean, square
        state.losses = np.concatenate([state.losses, own])
        state.tokens += int(count)
        state.halves |= isinstance(stack, CudaStep)


def _rows(s: Settings, arrays: Sequence[Array]) -> Array:
    """An array of each run, on the device: (R, P)."""
    return backend.to_device(np.stack(arrays), s.device)
