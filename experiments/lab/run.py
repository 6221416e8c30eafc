"""One stored run: its record, its scores, and what its model answers."""

import os
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from matplotlib.figure import Figure

from experiments.lab import alphabets, asking, data, folders, plots, records
from experiments.lab.reach import Reach, reach_of
from experiments.lab.records import BEST, CHECKPOINT, MODEL, RESULT, Record
from experiments.lab.settings import Settings, checked, require_known
from listops import Expression, Task
from listops.errors import BadInput, notice
from listops.operations import completed
from listops.tokens import USUAL
from minigpt import GPT, storage

PathLike = str | os.PathLike[str]
LEARNED = 0.9  # accuracy


class Stored(NamedTuple):
    """What a model file holds. One that was saved outside a run has the default settings."""

    model: GPT
    settings: Settings = Settings()
    reach: Reach | None = None
    step: int | None = None
    final: str | None = None  # the run's identity, if these are its last weights
    edited: frozenset[str] = frozenset()  # what today's code computes otherwise than its training

    @property
    def positions(self) -> int:
        """How many of the context's positions it was trained on."""
        return (self.reach and self.reach.positions) or self.model.config.context


def load_model(path: Path, device: str = "cpu") -> Stored:
    if not path.exists() and path.with_name(RESULT).exists():
        raise BadInput(f"{path} is gone; to get it back, remove the run's folder and train again")
    model, notes = storage.load_with_notes(path, device)
    if not (isinstance(notes, dict) and {"identity", "settings"} <= set(notes)):
        if model.config.vocab not in (len(USUAL), len(USUAL) + 1):
            raise BadInput(f"not a ListOps model: it has {model.config.vocab} tokens, not 20 or 21")
        return Stored(model)
    with records.damage(path):
        s = Settings.of(notes)
        reach = reach_of(s)._replace(**notes.get("reach") or {})
    parts = frozenset(folders.edited(path, notes, s, whole=False)) & {"operations", "forward pass"}
    for part in parts:
        notice(f"{path} was trained by code that differs from today's in the {part}")
    final = notes.get("stopped") and notes["identity"]
    return Stored(model, s, reach, notes.get("steps"), final, parts)


class Run:
    """A run's folder, finished or not, or a model file. It stands in wherever a path does."""

    budget: int | None = None  # with the next three, how its scores are read: see `Runs`
    tested_on: str | None = None
    at_stop = False
    study_test = False

    def __init__(self, path: PathLike, record: Record | None = None, device: str = "cpu") -> None:
        self.name, self.folder, self.device = os.fspath(path), Path(path).absolute(), device
        files = self.folder / RESULT, self.folder / CHECKPOINT, self.folder / MODEL
        if not (self.folder.is_file() or any(map(Path.exists, files))):
            self.folder.stat()  # a FileNotFoundError, if that is the cause
            inside = next(self.folder.glob(f"*/{RESULT}"), None)
            hint = f"; it holds runs, such as {inside.parent.name}" if inside else ""
            raise BadInput(f"{self.name} is not a run's folder{hint}")
        if record:
            self.record = record
        if self.finished:
            _ = self.settings  # so that a damaged record is refused here

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT).exists()

    @cached_property
    def record(self) -> Record:
        if not self.finished:
            raise BadInput(f"{self.name} has no {RESULT}: the run is unfinished, or diverged")
        return records.read_record(self.folder)

    @cached_property
    def settings(self) -> Settings:
        if not self.finished:
            return self.stored.settings
        record = self.record
        with records.damage(self.folder / RESULT):
            return Settings.of(record)

    def read_as(self, **how: Any) -> Self:
        vars(other := copy(self)).update(how)
        return other

    @property
    def point(self) -> Record:
        """The scores that stand for the run. Under a constant rate it may end in a spike, so these
        are its history's best within the budget. Otherwise they are the test scores at its end."""
        if self.at_stop or not self.settings.constant_rate:
            return (self.at_stop and self.record.get("at_stop")) or self.record
        within = [p for p in self.record["history"] if p["step"] <= (self.budget or p["step"])]
        if not within:
            raise BadInput(f"{self.name} was not scored by step {self.budget:,}")
        return records.best_point(within)

    def scores(self, point: Record | None = None) -> Record:
        """Accuracy, exact and baseline, at that point or at another of its history."""
        own: Record = (point or self.point)["by_task"][self.tested_on or self.settings.ops]
        theirs = {name: own.get(f"study_{name}", own[name]) for name in records.SHARES}
        return own | theirs if self.study_test else own

    @property
    def accuracy(self) -> float:
        return float(self.scores()["accuracy"])

    def first_at(self, level: float = LEARNED) -> Record | None:
        """The first point of its history with that accuracy."""
        points = self.record["history"]
        return next((point for point in points if self.scores(point)["accuracy"] >= level), None)

    @property
    def of_model(self) -> Record:
        """The test scores and `digit_embeddings` of `model`, also where the weights are gone."""
        return self.record.get("at_best_point") or self.record

    @property
    def learned(self) -> bool:
        """Whether `model` has learned the task."""
        return bool(self.scores(self.of_model)["accuracy"] >= LEARNED)

    @property
    def products(self) -> str:
        """The precision of the matrix products in its training: float16 in the GPU's step."""
        return str(self.record.get("products", self.settings.dtype))

    @property
    def outside(self) -> int:
        """How many test equations are unlike all that it trained on."""
        if "outside_training" in self.record:
            return int(sum(self.record["outside_training"].values()))
        # An older record counts only those that are too long.
        return int(self.record.get("beyond_context", 0)) if self.settings.batching == "rows" else 0

    @property
    def weights(self) -> Path:
        """The file of its best weights if it kept them, and else of its last."""
        if self.folder.is_file():
            return self.folder
        return self.folder / (BEST if (self.folder / BEST).exists() else MODEL)

    @cached_property
    def edited(self) -> list[str]:
        """The parts of the code that have changed since the run was trained."""
        return folders.edited(self.folder / RESULT, self.record, self.settings)

    @property
    def task(self) -> Task:
        """Symbols mean what they did in the run's task, and the others what they usually do."""
        return completed(self.settings.task())

    def kept_models(self) -> dict[int, Path]:
        """The models of `keep_every`, by step."""
        paths = (path for path in self.folder.glob("steps/*.npz") if path.stem.isdecimal())
        return dict(sorted((int(path.stem), path) for path in paths))

    @cached_property
    def stored(self) -> Stored:
        self._final = self.finished or self.folder.is_file()
        found = load_model(self.weights, self.device)
        if self.weights.name == MODEL and found.step is not None and not found.final:
            notice(f"{self.name} is unfinished, and its model stands at step {found.step:,}")
        return found

    @property
    def model(self) -> GPT:
        """If you change a finished run's model, `ask` and `score` see that."""
        if not getattr(self, "_final", True):  # it may have trained on since
            vars(self).pop("stored", None)
        return self.stored.model

    def so_far(self) -> Record:
        """Its record or, while it trains, its latest checkpoint. A model file has neither."""
        with suppress(FileNotFoundError, NotADirectoryError):  # it may have just ended
            if not self.finished:
                return records.read_checkpoint(self.folder / CHECKPOINT)
        return self.record if self.finished else {}

    def plot(self) -> Figure:
        """The learning curves. While the run trains, they reach to its latest checkpoint."""
        if not (so_far := self.so_far() or self.record)["history"]:
            raise BadInput(f"{self.name} has no learning curves yet: its checkpoint has no scores")
        return plots.learning_curves(Settings.of(so_far), so_far["history"])

    def encode(self, text: str) -> list[int]:
        """The tokens that its model takes for this text."""
        return [int(token) for token in alphabets.encode(text, self.settings.alphabet)]

    def ask(self, expression: str | Expression) -> str:
        """The whole line as the model writes it, for an expression in any notation or a prompt."""
        if self.settings.examples:
            return asking.completed(self, str(expression))
        return asking.attempts(self, [asking.equation(self, expression)])[0].written

    def score(self, ops: str | Sequence[str] | None = None, **sizes: int | None) -> Record:
        """Scores like the record's, on a test set. The keywords are depth, operands and count, and
        each default is the run's own."""
        require_known(sizes, ["ops", "depth", "operands", "count"])
        if self.settings.examples and ops is None and sizes.keys() <= {"count"}:
            count = checked("test_equations", sizes.get("count") or self.settings.test_equations)
            test = data.held_out(self.settings, self.settings.ops, "test", count)
            return asking.scores(asking.attempts(self, test))
        task = self.settings.task(None if ops is None else checked("ops", ops))
        return asking.test_scores(self, task, **sizes)


def load(path: PathLike, device: str = "cpu") -> Run:
    """The run in a folder, finished or not, or in a model file. Weights are read on first use."""
    return Run(path, device=device)
