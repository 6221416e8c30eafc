"""The runs of one group as a curve over sizes, with its transition."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from experiments.lab.settings import PROTOCOLS, Settings, flag_of, under
from experiments.lab.summary import Record
from experiments.lab.tables import table
from experiments.lab.transitions import Transition, fit_transition
from minigpt.backend import Array

MAY_VARY = {"width", "layers", "seed", "data_seed", "table_seed", "init_digest"}
Shape = tuple[int, int]  # width, layers


@dataclass(frozen=True)
class Curve:
    """`planned` holds every run of the group, so that a missing one is counted, never forgotten."""

    planned: Sequence[Settings]
    records: Mapping[str, Record]  # by identity
    tested_on: str | None = None  # one of the task's operations; None for the task itself
    embeddings: bool = True  # whether they count as parameters

    def __post_init__(self) -> None:
        first, *others = (settings.essentials() for settings in self.planned)
        for other in others:
            if mixed := {n for n in first | other if first.get(n) != other.get(n)} - MAY_VARY:
                raise ValueError(f"one fit cannot mix runs that differ in {min(mixed)}")

    @property
    def task(self) -> str:
        return self.planned[0].ops

    @property
    def label(self) -> str:
        """The task, and the flags that give its runs."""
        s = self.planned[0]
        usual = under(s.protocol if s.protocol in PROTOCOLS else "laptop", ops=s.ops).essentials()
        own = {"protocol": s.protocol} | s.essentials()
        words = [s.ops]
        for name, value in own.items():
            if name not in MAY_VARY and value != usual.get(name, "laptop"):
                values = value if isinstance(value, list) else [] if value is True else [value]
                flag = flag_of(name)
                words += ["--no-" + flag[2:]] if value is False else [flag, *map(str, values)]
        return shlex.join(words)

    @property
    def seeds(self) -> list[int]:
        return sorted({settings.seed for settings in self.planned})

    @property
    def done(self) -> list[Record]:
        return [self.records[s.identity] for s in self.planned if s.identity in self.records]

    @property
    def missing(self) -> int:
        return len(self.planned) - len(self.done)

    @cached_property
    def shapes(self) -> list[tuple[int, int, int]]:
        """(parameters, width, layers), smallest first."""
        return sorted(
            {(s.parameter_count(self.embeddings), s.width, s.layers) for s in self.planned}
        )

    @property
    def parameters(self) -> Array:
        return np.array([count for count, _, _ in self.shapes])

    def values(self, measure: Callable[[Record], float]) -> Array:
        """(sizes, seeds), with NaN for a missing run."""
        rows = [(width, layers) for _, width, layers in self.shapes]
        seeds = self.seeds
        found = np.full((len(rows), len(seeds)), np.nan)
        for record in self.done:
            s = record["settings"]
            found[rows.index((s["width"], s["layers"])), seeds.index(s["seed"])] = measure(record)
        return found

    def by_seed(
        self, measure: Callable[[Record], float], keep: Callable[[Record], bool] = bool
    ) -> dict[int, float]:
        """The seed is the unit of every interval, so several runs of one seed give their mean."""
        found: dict[int, list[float]] = {}
        for record in filter(keep, self.done):
            found.setdefault(record["settings"]["seed"], []).append(measure(record))
        return {seed: fmean(values) for seed, values in found.items()}

    @property
    def accuracy(self) -> Array:
        return self.values(
            lambda record: record["by_task"][self.tested_on or self.task]["accuracy"]
        )

    @property
    def baseline(self) -> float:
        """The mean over runs: with random tables it differs from seed to seed."""
        found = [record["by_task"][self.tested_on or self.task]["baseline"] for record in self.done]
        return float(np.mean(found)) if found else 0.0

    @cached_property
    def transition(self) -> Transition | str:
        """The fit, or the reason that there is none."""
        try:
            return fit_transition(self.parameters, self.accuracy, self.baseline)
        except ValueError as error:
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
            with suppress(ValueError):
                found[seed] = fit_transition(self.parameters, column[:, None], self.baseline)
        return found

    def where(self, keep: Callable[[Record], bool]) -> "Curve":
        """Only some of the finished runs. If none is left, one stays planned, to name the rest."""
        kept = {record["identity"]: record for record in filter(keep, self.done)}
        planned = [s for s in self.planned if s.identity in kept] or self.planned[:1]
        return Curve(planned, kept, self.tested_on, self.embeddings)

    def at(self, shape: Shape | None) -> "Curve":
        return self.where(lambda record: _shape(record) == shape)

    def without_embeddings(self) -> "Curve":
        return Curve(self.planned, self.records, self.tested_on, embeddings=False)

    def on(self, operation: str) -> "Curve":
        return Curve(self.planned, self.records, operation, self.embeddings)


def _shape(record: Record) -> Shape:
    return record["settings"]["width"], record["settings"]["layers"]


def shared_shapes(curves: Iterable[Curve], seeds: int = 1) -> list[Shape]:
    """Those at which every curve has at least so many finished runs, narrowest first."""
    counts = [Counter(map(_shape, curve.done)) for curve in curves]
    return sorted({s for each in counts for s in each if all(c[s] >= seeds for c in counts)})


def transition_table(curves: Mapping[str, Curve]) -> str:
    rows = [
        [name, str(c.transition), str(c.without_embeddings().transition), len(c.done), c.missing]
        for name, c in curves.items()
    ]
    header = ["", "transition (95% interval)", "without embeddings", "runs", "missing"]
    return table(header, rows)


def fitted(curves: Mapping[str, Curve]) -> dict[str, Transition]:
    """Only those that have a fit. Callers show the table too, which says why any other has none."""
    return {
        name: c.transition for name, c in curves.items() if isinstance(c.transition, Transition)
    }
