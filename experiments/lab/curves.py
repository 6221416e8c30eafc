"""The runs of one group as a curve over sizes, with its transition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from experiments.lab.settings import Settings
from experiments.lab.summary import Record
from experiments.lab.tables import table
from experiments.lab.transitions import Transition, fit_transition
from minigpt.backend import Array

MAY_VARY = {"width", "layers", "seed", "data_seed", "table_seed", "init_digest"}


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
        seeds = sorted({settings.seed for settings in self.planned})
        found = np.full((len(rows), len(seeds)), np.nan)
        for record in self.done:
            s = record["settings"]
            found[rows.index((s["width"], s["layers"])), seeds.index(s["seed"])] = measure(record)
        return found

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

    def without_embeddings(self) -> "Curve":
        return Curve(self.planned, self.records, self.tested_on, embeddings=False)

    def on(self, operation: str) -> "Curve":
        return Curve(self.planned, self.records, operation, self.embeddings)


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
