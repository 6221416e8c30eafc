"""A task's text: its tokens, where a prompt stops, what the answer is, and its splits.

An equation is one whole line that a model reads and writes, from its prompt to its end token.
The two kinds of text are in expressions.py and examples.py, and `sets.text_of` gives a run's.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from experiments.lab.data.attempts import Attempt, scores
from experiments.lab.data.coverage import Coverage
from experiments.lab.data.files import Equations, UserFile
from experiments.lab.data.sharing import code_version
from experiments.lab.records import Record
from experiments.lab.settings import FILE_VERSION, Settings
from listops import Task
from listops.errors import BadInput
from listops.readers.lines import at_line
from listops.rules import shuffled
from minigpt.backend import Array


@dataclass(frozen=True)
class TrainingSet:
    equations: Equations
    rest: Equations = ()  # the study's validation set, or a file's rows outside the train split
    too_long: int = 0  # how many more were drawn, but did not fit in a row


class Lengths(NamedTuple):
    """The lengths of equations, in tokens."""

    mean: float
    longest: int


USES = {"validation": "for validation", "test": "for the test", "rest": "held out"}  # by split
_SPLITS: dict[Hashable, dict[str, Equations]] = {}  # of each file, for all the runs of a sweep


class TaskText(ABC):
    """The text of the run with these settings."""

    END: ClassVar[str]  # the character after which a model stops writing
    FILE_SETTING: ClassVar[str]  # the setting that can name a file to train on

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    # Tokens

    @property
    @abstractmethod
    def tokens(self) -> Sequence[str]:
        """The text of each token, in their order."""

    def pieces(self, text: str) -> Sequence[str]:
        """A text, cut into the texts of its tokens. By default each character is one."""
        return text

    def joined(self, pieces: Sequence[str]) -> str:
        return "".join(pieces)

    def length(self, text: str) -> int:
        return len(self.pieces(text))

    @abstractmethod
    def encode(self, text: str) -> Array: ...

    @property
    def end_token(self) -> int:
        return self.tokens.index(self.END)

    def decode(self, tokens: ArrayLike) -> str:
        texts = self.tokens
        return self.joined([texts[token] for token in np.asarray(tokens, int).tolist()])

    def decode_rows(self, rows: Array, ends: Sequence[int]) -> list[str]:
        """`decode` of each row up to its end. With one character a token, all go at once."""
        code_points = np.array(list(map(ord, self.tokens)), "<u4")
        whole, T = str(code_points[rows].tobytes(), "utf-32-le"), rows.shape[1]
        return [whole[row * T : row * T + end] for row, end in enumerate(ends)]

    # The parts of an equation

    @abstractmethod
    def prompt_of(self, equation: str) -> str:
        """The start of an equation, which a model is given."""

    @abstractmethod
    def key_of(self, equation: str) -> str:
        """Equal for two equations that ask the same. Its hash decides their split."""

    def attempt(self, equation: str, written: str) -> Attempt:
        """It knows what the equation's answer is, and whether the model wrote that."""
        return Attempt(equation, written)

    @abstractmethod
    def answer_places(self, prompt_lengths: Array, lengths: Array) -> tuple[Array, Array]:
        """For each equation, where its answer starts and where it stops, as in a slice."""

    # Splits

    @abstractmethod
    def training_set(self, task: str) -> TrainingSet: ...

    @abstractmethod
    def held_out(self, task: str, split: str, count: int) -> Equations:
        """The first equations of the split "validation" or "test"."""

    def trained_on(self) -> list[str]:
        """The training equations of all its tasks."""
        tasks = self.settings.task_schedule.tasks
        return [equation for task in tasks for equation in self.training_set(task).equations]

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
    def numbered_tests(self, path: str) -> dict[int, str]:
        """The equations of a file that is only to be scored, by their lines."""

    @abstractmethod
    def split(self, equations: Equations) -> dict[str, Equations]:
        """A file's equations, by the split that each belongs to."""

    @abstractmethod
    def made_up_file(self) -> list[str]:
        """Equations that stand in for a file's in a rehearsal. They must never change."""

    @property
    def file(self) -> str | None:
        path: str | None = getattr(self.settings, self.FILE_SETTING)
        return path

    @property
    def training_file(self) -> UserFile:
        return UserFile(self.settings, self.FILE_SETTING, self.parse_file)

    @property
    def test_file(self) -> UserFile:
        return UserFile(self.settings, "test_file", self.parse_test_file)

    def parse_test_file(self, path: str) -> list[str]:
        """Its different equations, if the model has their tokens."""
        by_line = self.numbered_tests(path)
        for number, equation in by_line.items():
            with at_line(path, number):
                tokens = self.encode(equation)
                if tokens.max() >= self.settings.vocab:
                    raise BadInput(f"the model has no token for {self.tokens[tokens.max()]!r}")
        return sorted(set(by_line.values()))

    def require_context(self, path: str, by_line: dict[int, str], or_else: str) -> None:
        """Refuses a file by its longest equation, so that one change of context will do."""
        line = max(by_line, key=lambda number: self.length(by_line[number]), default=0)
        longest, context = self.length(by_line.get(line, "")), self.settings.context
        if longest > context:
            raise BadInput(
                f"{path}, line {line}: it takes {longest:,} tokens, more than the context of "
                f"{context}, and is the longest; train with --context {longest}, or {or_else}"
            )

    def summary(self) -> str:
        """How its file was understood: one equation in its two parts, and the splits' sizes."""
        trained_on = self.from_train_split()
        prompt = self.prompt_of(trained_on[0])
        completion = self.joined(self.pieces(trained_on[0].removeprefix(prompt).removesuffix("\n")))
        counts = [f"{len(trained_on):,} to train on"]
        counts += [
            f"{len(self.splits[name]):,} {use}" for name, use in USES.items() if name in self.splits
        ]
        example = f"the prompt {prompt!r:.200} with the completion {completion!r:.200}"
        return f"{Path(str(self.file)).name}: {', '.join(counts)}; such as {example}"

    @property
    def splits(self) -> dict[str, Equations]:
        """The equations of the file that it trains on, by their split."""
        s = self.settings
        key = s.data_digest, s.file_version, s.separator, s.words, code_version()
        if key not in _SPLITS:
            _SPLITS[key] = self.split(self.training_file.equations())
        return _SPLITS[key]

    def from_train_split(self) -> Equations:
        """The file's equations that it trains on. Shuffled, they are a fair sample of the lines,
        and a window does not show a line's answer in the copy before it."""
        settings, equations = self.settings, self.splits["train"]
        if not settings.file_version:
            return equations[: settings.train_equations] if settings.examples else equations
        return tuple(
            shuffled(equations, settings.data_seed or 0, "file")[: settings.train_equations]
        )

    def with_file_settings(self) -> Settings:
        """The run's settings, with those that a kind takes from the file that it trains on."""
        return self.settings

    def settings_from_files(self, keep_count: bool) -> Settings:
        """The run's settings, with all that follow from its files. A run trains on its file's whole
        train split, unless `keep_count` says that the user chose `train_equations`."""
        kind, settings = type(self), self.settings
        if self.file:
            settings = replace(settings, data_digest=self.training_file.digest_now(self.file))
            settings = kind(settings).with_file_settings()
            train = kind(settings).splits["train"]
            is_sample = keep_count and settings.train_equations < len(train)
            side_by_side = any(one == other for one, other in pairwise(train))
            if is_sample or (side_by_side and settings.batching == "windows"):
                settings = replace(settings, file_version=FILE_VERSION)
            # In ListOps the setting is only a limit, which a smaller file leaves as it is.
            if not is_sample and (settings.examples or settings.train_equations < len(train)):
                settings = replace(settings, train_equations=len(train))
        if settings.test_file:
            test_digest = kind(settings).test_file.digest_now(settings.test_file)
            settings = replace(settings, test_digest=test_digest)
        if self.file or settings.test_file:
            settings = replace(settings, working_folder=str(Path.cwd()))
        return settings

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
