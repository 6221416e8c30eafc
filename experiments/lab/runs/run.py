"""One stored run: the scores that stand for it, and what its model answers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self, overload

import numpy as np
from matplotlib.figure import Figure

from experiments.lab import records
from experiments.lab.data.attempts import SCORES
from experiments.lab.display.learning_curves import learning_curves
from experiments.lab.keywords import as_type, is_list, require_known
from experiments.lab.records import Record
from experiments.lab.runs import asking, asking_files
from experiments.lab.runs.folder import PathLike, RunFolder
from experiments.lab.settings import Settings
from listops import Expression, Node
from listops.errors import BadInput
from minigpt.backend import Array

LEARNED = 0.9  # the accuracy from which a model counts as having learned its task


@dataclass(frozen=True)
class Reading:
    """Which of a record's many scores stand for the run."""

    budget: int | None = None  # as if the run had ended at this step
    operation: str | None = None  # on this operation's test set, and not on the whole task's
    stop_rule: bool = False  # where the stop rule fired, even if the run went on
    study_test: bool = False  # on the study's kind of test set, if the run has one


class Run(RunFolder):
    """A run's folder, finished or not, or a model file. docs/tutorial.md shows its use."""

    reading = Reading()

    def read_as(self, **changes: Any) -> Self:
        """The same run, with these fields of its `Reading` changed."""
        other = copy(self)
        other.reading = replace(self.reading, **changes)
        return other

    @property
    def scored_point(self) -> Record:
        """The scores that stand for the run: by default, the test scores at its end.

        Under a constant learning rate a run may end in a spike, so it counts with the point of its
        history that is best within the budget.
        """
        if self.reading.stop_rule:
            return self.record["at_stop"] or self.record
        if not self.settings.constant_rate:
            return self.record
        if self.settings.best_by_accuracy and not self.reading.budget:
            return self.model_point  # the accuracy that chose the point would flatter it
        points, budget = self.record["history"], self.reading.budget
        if budget:
            last = self.last_scored_by(budget)
            points = [point for point in points if point["step"] <= last]
        return records.best_point(points, self.settings)

    def last_scored_by(self, budget: int) -> int:
        """The last step in its history that lies within a budget."""
        steps: list[int] = [point["step"] for point in self.record["history"]]
        if steps[0] > budget:
            raise BadInput(f"{self.name} was not scored by step {budget:,}")
        return max(step for step in steps if step <= budget)

    @property
    def model_point(self) -> Record:
        """The test scores and `digit_embeddings` of `model`, also where the weights are gone."""
        return self.record["at_best_point"] or self.record

    @property
    def digit_embeddings(self) -> Array:
        """(digits, width), from `model`. The record stands in only where the weights are gone."""
        if not self.weights.exists():
            return np.array(self.model_point["digit_embeddings"])
        return self.model.parameters["token_embedding"][self.encode(self.settings.digits)]

    def scores(self, point: Record | None = None) -> Record:
        """The accuracy and the other scores, at `scored_point` or at another point."""
        task = self.reading.operation or self.settings.ops
        scores: Record = (point or self.scored_point)["by_task"][task]
        if self.reading.study_test:
            names = [name for name in SCORES if f"study_{name}" in scores]
            return scores | {name: scores[f"study_{name}"] for name in names}
        return scores

    @property
    def accuracy(self) -> float:
        return float(self.scores()["accuracy"])

    @property
    def learned(self) -> bool:
        """Whether `model` has learned the task."""
        return bool(self.scores(self.model_point)["accuracy"] >= LEARNED)

    def first_at(self, level: float = LEARNED) -> Record | None:
        """The first point of its history with at least that accuracy."""
        points = self.record["history"]
        return next((point for point in points if self.scores(point)["accuracy"] >= level), None)

    @property
    def outside_count(self) -> int:
        """How many of its test equations are unlike all that it trained on."""
        return int(sum(self.record["outside_training"].values()))

    def plot(self) -> Figure:
        """The learning curves. While the run trains, they reach to its latest checkpoint."""
        so_far = self.record_so_far() or self.record  # which says why there is none
        if not so_far["history"]:
            raise BadInput(f"{self.name} has no learning curves yet: its checkpoint has no scores")
        return learning_curves(Settings.of(so_far), so_far["history"])

    def encode(self, text: str) -> list[int]:
        """The tokens that its model takes for this text."""
        return list(map(int, self.text.encode(text)))

    @overload
    def ask(self, expression: str | Expression) -> str: ...

    @overload
    def ask(self, expression: list[str] | list[Expression]) -> list[str]: ...

    def ask(self, expression: Any) -> str | list[str]:
        """The whole line as the model writes it, for an expression in any notation or a prompt.
        A list of those gives a list."""
        if is_list(expression) and not isinstance(expression, Node):
            return asking.written(self, list(expression))
        return asking.written(self, [expression])[0]

    def score(
        self, ops: str | Sequence[str] | None = None, file: PathLike | None = None, **sizes: Any
    ) -> Record:
        """Scores like the record's, on a fresh test set or on a file's lines. The other keywords
        are that set's depth, operands and count, and each default is the run's own."""
        require_known(sizes, ["ops", "file", "depth", "operands", "count"])
        if file is None:
            return asking.test_scores(self, ops, **sizes)
        if ops is not None or sizes:
            raise BadInput("a file is scored as it stands: give file alone")
        return asking_files.file_scores(self, as_type("file", file, str))


def load(path: PathLike, device: str = "cpu") -> Run:
    """The run in a folder, finished or not, or in a model file. Weights are read on first use."""
    return Run(path, device=device)
