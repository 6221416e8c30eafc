"""A task's text: its tokens, where a prompt stops, what the answer is, and its splits.

An equation is one whole line that a model reads and writes, from its prompt to its end token.
The two kinds of text are in expressions.py and examples.py, and `sets.text_of` gives a run's.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from experiments.lab.data.attempts import Attempt, scores
from experiments.lab.data.coverage import Coverage
from experiments.lab.data.sharing import data_key
from experiments.lab.records import Record
from experiments.lab.settings import Settings, digest
from listops import Task
from listops.errors import BadInput
from minigpt.backend import Array

Equations = tuple[str, ...]


@dataclass(frozen=True)
class TrainingSet:
    equations: Equations
    rest: Equations = ()  # the study's validation set, or a file's rows outside the train split
    too_long: int = 0  # how many more were drawn, but did not fit in a row


class FileContent(NamedTuple):
    digest: str
    equations: list[str]
    splits: dict[str, Equations]


class Lengths(NamedTuple):
    """The lengths of equations, in tokens."""

    mean: float
    longest: int


# Each file that has been read. It stands under its equations' digest, since a pipe can be read
# only once, and under its bytes and settings, since a sweep asks again for each of its runs.
_FILES: dict[Hashable, FileContent] = {}


class TaskText(ABC):
    """The text of the run with these settings."""

    END: ClassVar[str]  # the character after which a model stops writing
    FILE_SETTING: ClassVar[str]  # the setting that can name a file to train on
    ATTEMPT: ClassVar[type[Attempt]]  # which says what an equation's answer is

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    # Tokens

    @property
    @abstractmethod
    def characters(self) -> str:
        """The character of each token, in the tokens' order."""

    @abstractmethod
    def encode(self, text: str) -> Array: ...

    @property
    def end_token(self) -> int:
        return self.characters.index(self.END)

    def decode(self, tokens: ArrayLike) -> str:
        code_points = np.array(list(map(ord, self.characters)), "<u4")
        return str(code_points[np.asarray(tokens, int)].tobytes(), "utf-32-le")

    # The parts of an equation

    @abstractmethod
    def prompt_of(self, equation: str) -> str:
        """The start of an equation, which a model is given."""

    @abstractmethod
    def answer_places(self, prompt_lengths: Array, lengths: Array) -> tuple[Array, Array]:
        """For each equation, where its answer starts and where it stops, as in a slice."""

    # Splits

    @abstractmethod
    def training_set(self, task: str) -> TrainingSet: ...

    @abstractmethod
    def held_out(self, task: str, split: str, count: int) -> Equations:
        """The first equations of the split "validation" or "test"."""

    @abstractmethod
    def typical_lengths(self) -> Lengths:
        """An estimate that is quick to make, for the memory that a run will need."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What a run trains on, for a figure's caption."""

    # A user's file

    @abstractmethod
    def parse_file(self, path: str) -> list[str]:
        """Its equations. A line that cannot be trained on as it stands is an error."""

    @abstractmethod
    def split(self, equations: list[str]) -> dict[str, Equations]:
        """A file's equations, by the split that each belongs to."""

    @abstractmethod
    def made_up_file(self) -> list[str]:
        """Equations that stand in for a file's in a rehearsal. They must never change."""

    @property
    def file(self) -> str | None:
        path: str | None = getattr(self.settings, self.FILE_SETTING)
        return path

    @property
    def content(self) -> FileContent:
        """What the file held when the run was planned."""
        planned = self.settings.data_digest
        if planned not in _FILES and self.read_file().digest != planned:
            raise BadInput(f"{self.file} has changed since this run was planned")
        return _FILES[planned]

    def read_file(self) -> FileContent:
        """What the file holds now."""
        path = str(self.file)
        if not Path(path).is_file():
            return self.remember(self.parse_file(path))
        key = digest(Path(path).read_bytes()), data_key(self.settings, "data_seed")
        if key not in _FILES:
            _FILES[key] = self.remember(self.parse_file(path))
        return _FILES[key]

    def remember(self, equations: list[str]) -> FileContent:
        key = digest("\n".join(equations).encode())
        if key not in _FILES:
            _FILES[key] = FileContent(key, equations, self.split(equations))
        return _FILES[key]

    def settings_from_file(self, keep_count: bool) -> Settings:
        """The run's settings, with those that follow from its file. `keep_count` is whether the
        user chose `train_equations`."""
        return replace(self.settings, data_digest=self.read_file().digest)

    # What a kind may add, if it knows more of its equations than their characters

    @property
    def needed_context(self) -> int:
        """The context that its test equations need, where reading a file does not check that."""
        return 0

    def single_operations(self) -> list[Task]:
        """The ListOps operations that it is made of."""
        return []

    def facts(self, task: str, training_set: TrainingSet) -> Record:
        """What a record says of a training set."""
        equations = training_set.equations
        return {"equations": len(equations), "distinct": len(set(equations))}

    def test_scores(self, attempts: Sequence[Attempt], context: int) -> Record:
        """The scores on a test set, for a model with that context."""
        return scores(attempts)

    def unseen(self, test: Equations, train: Iterable[str]) -> set[str] | None:
        """The test equations of which training shows no part, if an equation has parts."""
        return None

    def coverage(self, train: Sequence[str] = ()) -> Coverage:
        """What these training equations cover or, without them, the most that they can."""
        return Coverage([], 0, 0, 0, None, "")

    def count_outside(self, covered: Coverage, test: Equations) -> dict[str, int]:
        """How many test equations are unlike all training equations, by the ways that they are."""
        return {}
