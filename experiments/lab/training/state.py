"""A run in training: all that is needed to go on with it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.lab.data.coverage import Coverage
from experiments.lab.data.sets import Sets, sets_of
from experiments.lab.records import Record
from experiments.lab.settings import Settings
from experiments.lab.training import memory
from listops import encode
from listops.errors import BadInput
from minigpt import GPT
from minigpt.backend import Array
from minigpt.stack import split

CHECK_EVERY = 100  # steps between the stop rule's checks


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
    mean: Array  # Adam's two running means
    square: Array
    losses: Array  # the training loss of each step so far
    tokens: int = 0  # targets trained on
    seconds: float = 0.0
    step_seconds: float = 0.0  # the part of them spent on batches, gradients and Adam
    history: tuple[Record, ...] = ()  # a point of scores for each evaluation
    best_point_weights: Array | None = None  # kept only under a constant learning rate
    checks: tuple[Check, ...] = ()
    best_check_weights: Array | None = None
    at_stop: Record | None = None  # the scores where the stop rule fired, if the run went on
    switched: int | None = None  # the step at which the stop rule started the curriculum
    stopped: str | None = None  # why it ended: steps, plateau, overfitting or diverged
    used_float16: bool = False  # in the products of any step
    provenance: Record = field(default_factory=dict)  # see `checkpoints.provenance`

    @cached_property
    def sets(self) -> Sets:
        sets = sets_of(self.settings)
        memory.require_room(self.settings, sets)
        return sets

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def train_loss(self) -> float:
        return float(self.losses[-CHECK_EVERY:].mean())

    @property
    def awaits_switch(self) -> bool:
        """Whether its curriculum still waits for the stop rule to start it."""
        return bool(self.settings.switch_on_stop) and not self.switched

    @property
    def curriculum_start(self) -> float:
        """The step from which the curriculum's own steps count."""
        return math.inf if self.awaits_switch else self.switched or 0

    @property
    def coverage(self) -> Coverage:
        """What training has covered so far: a curriculum may not have come to all its tasks."""
        schedule, of_all_sets = self.settings.task_schedule, self.sets.coverage
        steps_taken = np.arange(max(self.step, 1))
        shares = schedule.shares(steps_taken - self.curriculum_start).max(axis=0)
        met = [task for task, share in zip(schedule.tasks, shares, strict=True) if share > 0]
        operations = {name for task in met for name in task.split(",")}
        return of_all_sets._replace(operations=sorted(operations & set(of_all_sets.operations)))


def first_state(settings: Settings, folder: Path, parent: Array | None = None) -> State:
    """A run before its first step. `parent` has the weights that `init_from` names, (P,)."""
    if settings.training_version != Settings.training_version:
        raise BadInput(f"this release cannot train as version {settings.training_version} did")
    memory.require_room(settings)
    settings.tensors_named_by("freeze")  # a pattern that matches nothing fails before any saving
    model = GPT(settings.config, settings.seed, dtype=settings.dtype, deviation=settings.deviation)
    if parent is not None:
        inherited = split(parent, settings.config)
        for name in settings.tensors_named_by("init_only") or inherited:
            model.parameters[name] = inherited[name]
    if settings.number_line:
        _put_on_a_line(model.parameters["token_embedding"], settings.digits)
    weights = model.stack.buffer[0]
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    return State(settings, folder, weights, mean, square, losses=np.zeros(0))


def _put_on_a_line(embedding: Array, digits: str) -> None:
    """The first two random rows become the line's centre and direction, so that its scale stays."""
    values = np.arange(len(digits))
    places = (values - values.mean()) / values.std()
    embedding[encode(digits)] = (embedding[0] + places[:, None] * embedding[1]) / np.sqrt(2)
