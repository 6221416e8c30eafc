"""One stored run."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import listops
from experiments.lab import records
from experiments.lab.probes.stored import OUTSIDE, StoredModel, fresh
from experiments.lab.records import CHECKPOINT, MODEL, RESULT
from experiments.lab.training import keywords, score
from listops.errors import BadInput, notice
from listops.expressions import in_symbols
from listops.operations import full_name
from minigpt import GPT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


def load(folder: PathLike) -> "Run":
    """The run in this folder. It need not be finished, and its weights are read on first use."""
    return Run(folder)


class Run:
    """It also stands for its folder, wherever a path is expected."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        self._final: StoredModel | None = None
        if not any((self.folder / name).exists() for name in (RESULT, CHECKPOINT, MODEL)):
            self.folder.stat()  # a FileNotFoundError, if that is the cause
            inside = next(self.folder.glob(f"*/{RESULT}"), None)
            hint = f"; it holds runs, such as {inside.parent.name}" if inside else ""
            raise BadInput(f"{folder} is not a run's folder{hint}")
        if self.finished:
            _ = self.record

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT).exists()

    @cached_property
    def record(self) -> dict[str, Any]:
        """result.json: the settings, the scores and the history."""
        if not self.finished:
            raise BadInput(f"{self.folder} has no {RESULT}: the run is unfinished, or diverged")
        return records.read_record(self.folder)

    @property
    def model(self) -> GPT:
        """The weights last saved. If you change a finished run's, `ask` and `score` use those."""
        return self._stored.model

    @property
    def _stored(self) -> StoredModel:
        """Read once the run is finished, and until then at every use."""
        final = self.finished
        stored = self._final or StoredModel.of(self.folder)
        self._final = stored if final else None
        return stored

    def ask(self, expression: str | listops.Expression) -> str:
        """The whole equation as the model writes it, for an expression in any notation."""
        stored = self._stored
        equation = stored.equation(stored.parse(in_symbols(expression)))
        if cause := stored.beyond(equation):
            notice(f"this is {OUTSIDE}: {cause}")
        return stored.attempts([equation])[0].written

    def score(
        self,
        ops: str | Sequence[str] | None = None,
        *,
        depth: int | None = None,
        operands: int | None = None,
        count: int | None = None,
        **unknown: Any,
    ) -> dict[str, Any]:
        """Scores like the record's, on a test set. Each default is the run's own.

        `outside_training` counts the equations that are unlike all that the run trained on, and
        `unfit` those that the model cannot read and that are not scored. Both are by cause.
        """
        keywords.require_known(unknown, ["ops", "depth", "operands", "count"], "keyword")
        stored, given = self._stored, {"depth": depth, "operands": operands}
        shape = {name: keywords.checked(name, x) for name, x in given.items() if x is not None}
        like = replace(stored.settings, **shape)
        task = like.task(None if ops is None else full_name(keywords.checked("ops", ops)))
        count = None if count is None else keywords.as_kind("count", count, int)
        equations, unfit = stored.fitting(fresh(task, count, like, like.test_equations), task)
        if not equations:
            raise BadInput(f"no equation fits this model: {min(unfit)}")
        outside = Counter(filter(None, (stored.beyond(each, task) for each in equations)))
        if unfit:
            notice(f"{unfit.total():,} equations are not scored, as where {min(unfit)}")
        if outside:
            notice(f"{outside.total():,} of {len(equations):,} equations are {OUTSIDE}")
        found = score.full_scores(stored.attempts(equations), stored.config.context)
        return found | {"outside_training": dict(outside), "unfit": dict(unfit)}

    def plot(self) -> "Figure":
        """The learning curves. While the run trains, they reach to its latest checkpoint."""
        from experiments.lab.figures import learning  # Matplotlib is slow to import

        try:
            so_far = self.record if self.finished else records.read_checkpoint(self.folder)
        except FileNotFoundError:  # it has just ended
            so_far = self.record
        if not so_far.get("history"):
            raise BadInput(
                f"{self.folder} has no learning curves yet: its checkpoint has no scores"
            )
        return learning.figure(so_far)
