"""The text of a user's own task: examples such as 12+34=46, a prompt and its completion.

There is a token for each character of the run's alphabet, or for each of its words, and one for
the newline that ends an example.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import blake2b
from statistics import fmean
from typing import Any

import numpy as np

from experiments.lab.data import example_files
from experiments.lab.data.attempts import Attempt
from experiments.lab.data.example_files import Row
from experiments.lab.data.files import Equations
from experiments.lab.data.text import Lengths, TaskText, TrainingSet
from experiments.lab.settings import FILE_VERSION, Settings
from experiments.lab.stats.curves import grouped
from listops.errors import BadInput
from listops.generator import SPLITS, split_of_symbols
from listops.readers.lines import at_line
from minigpt.backend import Array

FEWEST_PROMPTS = 20
USUAL_SEPARATOR = "="
TAB = "\t"  # the separator where prompts hold the usual one


class Completion(Attempt):
    text: "Examples"

    @property
    def answer(self) -> str:
        """The whole completion."""
        return self.text.parted(self.equation)[1]

    @property
    def correct(self) -> bool:
        has_ended = self.written.endswith(self.text.END)
        return has_ended and self.text.parted(self.written)[1] == self.answer


class Examples(TaskText):
    END = "\n"
    FILE_SETTING = "examples"

    # Tokens

    @cached_property
    def tokens(self) -> Sequence[str]:
        return self.pieces((self.settings.alphabet or "") + self.END)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    def encode(self, text: str) -> Array:
        pieces = self.pieces(text)
        unknown = set(pieces) - self._numbers.keys()
        if unknown:
            raise BadInput(f"the model has no token for {min(unknown)!r:.60}")
        return np.fromiter(map(self._numbers.get, pieces), np.int32)

    def _alphabet(self, pieces: set[str]) -> str:
        return "".join(sorted(pieces))

    # The parts of an example

    @property
    def separator(self) -> str:
        return self.settings.separator or USUAL_SEPARATOR

    def parted(self, line: str) -> tuple[str, str]:
        """What stands before and after the first separator."""
        question, _, completion = line.removesuffix(self.END).partition(self.separator)
        return question, completion

    def _prompt(self, question: str) -> str:
        return question + self.separator

    def _example(self, question: str, completion: str) -> str:
        return self._prompt(question) + completion + self.END

    def prompt_of(self, equation: str) -> str:
        """All up to and with the first separator, which is added if it is missing."""
        return self._prompt(self.parted(equation)[0])

    def typed(self, line: str) -> str:
        """The prompt of a line as someone typed it, perhaps with the spaces around it."""
        return self.prompt_of(self._with_whole_separator(line.strip()))

    def _with_whole_separator(self, line: str) -> str:
        """A line has lost the spaces at its end, and so may a separator that ends it."""
        start = self.separator.rstrip()
        if start and line.endswith(start) and self.separator not in line:
            return line.removesuffix(start) + self.separator
        return line

    def key_of(self, equation: str) -> str:
        """The prompt without its spaces, with one spelling of é, and with the usual separator."""
        question = unicodedata.normalize("NFC", self.parted(equation)[0])
        return "".join(question.split()) + USUAL_SEPARATOR

    def answer_places(self, prompt_lengths: Array, lengths: Array) -> tuple[Array, Array]:
        return prompt_lengths, lengths

    def attempt(self, equation: str, written: str) -> Attempt:
        made = Completion(equation, written)
        made.text = self
        return made

    # Splits

    def training_set(self, task: str) -> TrainingSet:
        return TrainingSet(self.from_train_split())

    def held_out(self, task: str, split: str, count: int) -> Equations:
        return self.splits[split][:count]

    def typical_lengths(self) -> Lengths:
        lengths = list(map(self.length, self.training_file.equations()))
        return Lengths(fmean(lengths), max(lengths))

    @property
    def description(self) -> str:
        return "examples from a file"

    def split(self, equations: Equations) -> dict[str, Equations]:
        """A line that is repeated weighs more in training, and is scored once."""
        key_of = self.key_of if self.settings.file_version else self.prompt_of
        keys = {example: key_of(example) for example in dict.fromkeys(equations)}
        splits = grouped(equations, lambda example: split_of_symbols(keys[example]))
        prompts = len(set(keys.values()))
        if prompts < FEWEST_PROMPTS or len(splits) < len(SPLITS):
            cause = "too few to train on some, validate on a tenth and test on a tenth"
            raise BadInput(f"{self.file} has {prompts} different prompts, {cause}")
        return {
            name: tuple(examples if name == "train" else dict.fromkeys(examples))
            for name, examples in splits.items()
        }

    # A user's file

    def rows(self, path: str) -> list[Row]:
        # A tab parts columns in any file, so it tells nothing about the layout.
        separator = USUAL_SEPARATOR if self.separator == TAB else self.separator
        return example_files.read(path, separator)

    def parts_of(self, row: Row) -> tuple[str, str]:
        """A row's question and its completion. Where a row is only a prompt, that is empty."""
        text = self._with_whole_separator(row.text)
        if row.completion is None:
            return self.parted(text)
        question = text.removesuffix(self.separator)
        if self.parted(self._prompt(question))[1]:
            cause = f"its prompt holds {self.separator!r}, which is to end a prompt"
            raise BadInput(f"{cause}; train with a --separator that no prompt holds")
        return question, row.completion

    def example_of(self, row: Row) -> str:
        question, completion = self.parts_of(row)
        if completion.strip():
            return self._example(question, completion)
        if row.completion is None and self.separator.strip(" ") not in row.text:
            name = "tab" if self.separator == TAB else self.separator
            remedy = "write prompt=completion, name the columns, or give --separator"
            raise BadInput(f"it has no {name}; {remedy}")
        raise BadInput("its completion is empty")

    def _examples(self, path: str, rows: list[Row]) -> dict[int, str]:
        """The rows' examples by line, if they fit the context and agree with each other."""
        by_line: dict[int, str] = {}
        first_line_with: dict[str, int] = {}
        for row in rows:
            with at_line(path, row.line):
                example = by_line[row.line] = self.example_of(row)
                prompt = self.prompt_of(example)
                first = first_line_with.setdefault(prompt, row.line)
                if by_line[first] != example:
                    raise BadInput(f"{prompt!r:.200} has another completion on line {first}")
        self.require_context(path, by_line, "shorten it")
        return by_line

    def parse_file(self, path: str) -> list[str]:
        """The examples in the order of their prompts' hashes. So the first of a split are a fair
        sample of its prompts, and the order of the file's lines changes nothing."""
        rows, text = self.rows(path), self
        if self.settings.separator is None and any(map(self._holds_separator, rows)):
            text = type(self)(replace(self.settings, separator=TAB))
        examples = text._examples(path, rows).values()
        return sorted(examples, key=lambda each: blake2b(text.prompt_of(each).encode()).digest())

    def _holds_separator(self, row: Row) -> bool:
        """Whether a prompt in a column has the separator before its end."""
        return row.completion is not None and self.separator in row.text[:-1]

    def numbered_tests(self, path: str) -> dict[int, str]:
        return self._examples(path, self.rows(path))

    def made_up_file(self) -> list[str]:
        return [f"{n}={n * n}\n" for n in range(200)]

    def with_file_settings(self) -> Settings:
        """A child keeps its parent's alphabet."""
        settings, equations = self.settings, self.training_file.equations()
        pieces = set(self.pieces("".join(equations))) - {self.END}
        changes: dict[str, Any] = {"alphabet": settings.alphabet or self._alphabet(pieces)}
        new = pieces - set(self.pieces(changes["alphabet"]))
        if new:
            cause = f"has no token for {min(new)!r:.60}, which is in {self.file}"
            raise BadInput(f"{settings.init_from} {cause}")
        if TAB in pieces:
            changes["separator"] = TAB
        settings = replace(settings, **changes)

        by_settings = settings.separator or settings.constant_rate or settings.stop_rule
        if by_settings or any(self.key_of(each) != self.prompt_of(each) for each in equations):
            return replace(settings, file_version=FILE_VERSION)
        return settings


class Words(Examples):
    """Examples whose tokens are parted by spaces. The separator is a word of its own."""

    def pieces(self, text: str) -> Sequence[str]:
        return re.findall(r"[^ \n]+|\n", text)

    def joined(self, pieces: Sequence[str]) -> str:
        return " ".join(pieces).replace(f" {self.END}", self.END)

    def decode_rows(self, rows: Array, ends: Sequence[int]) -> list[str]:
        return [self.decode(row[:end]) for row, end in zip(rows, ends, strict=True)]

    def _alphabet(self, pieces: set[str]) -> str:
        """Shorter words come first, so that numbers stand in their order."""
        return " ".join(sorted(pieces, key=lambda word: (len(word), word)))

    def parted(self, line: str) -> tuple[str, str]:
        """The separator as a whole word comes before one within a word, as in a == b = true."""
        spaced = f" {line.removesuffix(self.END)} "
        question, found, completion = spaced.partition(f" {self.separator} ")
        if not found:
            question, completion = super().parted(line)
        return question.strip(" "), completion.strip(" ")

    def _prompt(self, question: str) -> str:
        return self.joined(self.pieces(f"{question} {self.separator}"))

    def _example(self, question: str, completion: str) -> str:
        return self.joined(self.pieces(f"{self._prompt(question)} {completion}{self.END}"))

    def with_file_settings(self) -> Settings:
        settings = super().with_file_settings()
        text = Words(settings)
        if all(" " not in text.parted(each)[0] for each in self.training_file.equations()):
            cause = "each prompt is a single token, so no test prompt can be learned"
            raise BadInput(f"{self.file}: with --words {cause}; put spaces between the tokens")
        return settings
