"""Runs that differ only in shape and seed, as a curve over sizes, with its transition."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self, TypeVar

import numpy as np

from experiments.lab.analysis import history
from experiments.lab.analysis.transitions import Transition, fit
from experiments.lab.records import Record, essentials
from listops.errors import BadInput
from minigpt.backend import Array

MAY_VARY = {"width", "layers", "seed", "data_seed", "table_seed", "init_digest", "vocab"}
Shape = tuple[int, int]  # width, layers
Key = TypeVar("Key")


def traits(settings: Mapping[str, Any]) -> Record:
    """What a curve's runs share. Under the stop rule, how far one may go is no part of that."""
    free = MAY_VARY | ({"steps", "past_stop"} if settings.get("stop_rule") else set())
    return {name: value for name, value in essentials(settings).items() if name not in free}


def shape_of(run: Record) -> Shape:
    return run["settings"]["width"], run["settings"]["layers"]


@dataclass(frozen=True)
class Curve:
    task: str
    runs: Sequence[Record]  # a missing one is a record without scores, so that it is counted
    label: str = ""  # the task and the flags that give such runs
    tested_on: str | None = None  # one of the task's operations; None for the task itself
    size: str = "parameters"  # or parameters_without_embeddings
    strict: bool = False  # on our test set, even where the runs have the study's
    best: bool = False  # at the stop rule's best check, and not its last

    def __post_init__(self) -> None:
        shared = [traits(run["settings"]).items() for run in self.runs]
        if mixed := {name for each in shared for name, _ in each ^ shared[0]}:
            raise BadInput(f"one fit cannot mix runs that differ in {min(mixed)}")

    @cached_property
    def done(self) -> list[Record]:
        return [run for run in self.runs if "by_task" in run]

    @property
    def missing(self) -> int:
        return len(self.runs) - len(self.done)

    @property
    def seeds(self) -> list[int]:
        return sorted({run["settings"]["seed"] for run in self.runs})

    @cached_property
    def shapes(self) -> dict[Shape, int]:
        """Each with its parameters, the fewest first."""
        return {shape_of(r): r[self.size] for r in sorted(self.runs, key=lambda r: r[self.size])}

    @property
    def layer_counts(self) -> list[int]:
        return sorted({layers for _, layers in self.shapes})

    @property
    def has_study_test(self) -> bool:
        """Whether its runs were scored on the study's test set, beside our stricter one."""
        return any("study_accuracy" in run for run in self.done)

    @property
    def parameters(self) -> Array:
        return np.array(list(self.shapes.values()))

    def values(self, measure: Callable[[Record], float]) -> Array:
        """(sizes, seeds), with NaN for a missing run."""
        rows, seeds = list(self.shapes), self.seeds
        found = np.full((len(rows), len(seeds)), np.nan)
        for run in self.done:
            found[rows.index(shape_of(run)), seeds.index(run["settings"]["seed"])] = measure(run)
        return found

    def by_seed(self, measure: Callable[[Record], float]) -> dict[int, float]:
        """The seed is the unit of every interval, so several runs of one seed give their mean."""
        found: dict[int, list[float]] = {}
        for run in self.done:
            found.setdefault(run["settings"]["seed"], []).append(measure(run))
        return {seed: fmean(values) for seed, values in found.items()}

    def final(self, task: str, measure: str = "accuracy") -> dict[int, float]:
        """Each seed's test score at the very end of training."""
        return self.by_seed(lambda run: history.score(run, task, measure))

    def at_stop(self, name: str) -> Array:
        """(sizes, seeds) of a figure in the record, such as a loss."""
        return self.values(lambda run: history.at_stop(run)[name])

    def digits(self, measure: str) -> dict[int, float]:
        """Each seed's measure of the digits' embeddings, at the very end of training."""
        return self.by_seed(lambda run: history.digits(run["history"][-1], measure))

    def score(self, run: Record, measure: str = "accuracy") -> float:
        """The score that enters the fit."""
        end = history.at_stop(run)
        end = (self.best and end.get("at_best")) or end
        return history.score(end, self.tested_on or self.task, measure, self.strict)

    @property
    def accuracy(self) -> Array:
        return self.values(self.score)

    @property
    def baseline(self) -> float:
        """The mean over runs: with random tables it differs from seed to seed."""
        return fmean([self.score(run, "baseline") for run in self.done] or [0])

    @cached_property
    def transition(self) -> Transition | str:
        """The fit, or the reason that there is none."""
        try:
            return self._fit(self.accuracy)
        except BadInput as error:
            return str(error)

    @property
    def crosses(self) -> bool:
        """Whether it has a transition that is not censored."""
        return isinstance(self.transition, Transition) and not self.transition.censored

    @cached_property
    def seed_transitions(self) -> dict[int, Transition]:
        """Of each seed that has enough sizes, fitted alone."""
        found = {}
        for seed, column in zip(self.seeds, self.accuracy.T, strict=True):
            with suppress(BadInput):
                found[seed] = self._fit(column[:, None])
        return found

    def _fit(self, accuracy: Array) -> Transition:
        """Where layer counts are pooled, a fall may only be a wider model with fewer of them."""
        one_depth = len(self.layer_counts) == 1
        return fit(self.parameters, accuracy, self.baseline, first_rise=one_depth)

    def where(self, keep: Callable[[Record], Any]) -> Self:
        return replace(self, runs=list(filter(keep, self.runs)))

    def at(self, shape: Shape | None) -> Self:
        return self.where(lambda run: shape_of(run) == shape)

    def with_layers(self, count: int) -> Self:
        return self.where(lambda run: shape_of(run)[1] == count)

    def on(self, operation: str) -> Self:
        return replace(self, tested_on=operation)

    def without_embeddings(self) -> Self:
        return replace(self, size="parameters_without_embeddings")


def shared_shapes(curves: Iterable[Curve], seeds: int = 1) -> list[Shape]:
    """Those at which every curve has at least so many finished runs, narrowest first."""
    counts = [Counter(map(shape_of, curve.done)) for curve in curves]
    return sorted({s for each in counts for s in each if all(c[s] >= seeds for c in counts)})


def present(curves: Mapping[Key, Curve]) -> dict[Key, Curve]:
    return {name: curve for name, curve in curves.items() if curve.runs}


def at_one_shape(curves: Mapping[Key, Curve], seeds: int = 1) -> dict[Key, Curve]:
    """Each at the widest shape that is shared by all that have finished runs."""
    shape = max(shared_shapes((c for c in curves.values() if c.done), seeds), default=None)
    return {name: curve.at(shape) for name, curve in curves.items()}


def fitted(curves: Mapping[Key, Curve]) -> dict[Key, Transition]:
    """Only those that have a fit. Callers show the table too, which says why any other has none."""
    return {n: c.transition for n, c in curves.items() if isinstance(c.transition, Transition)}
