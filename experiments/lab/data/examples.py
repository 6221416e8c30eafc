"""The text of a user's own task: a file of lines such as 12+34=46, a prompt and its completion.

There is a token for each character of the run's alphabet, and one for the newline that ends a line.
"""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from statistics import fmean

import numpy as np

from experiments.lab.data.attempts import Attempt
from experiments.lab.data.text import Equations, Lengths, TaskText, TrainingSet
from experiments.lab.display import progress
from experiments.lab.settings import Settings
from experiments.lab.stats.curves import grouped
from listops.errors import BadInput
from listops.generator import SPLITS, split_of_symbols
from listops.readers.lines import at_line, numbered_lines
from minigpt import backend
from minigpt.backend import Array

FEWEST_PROMPTS = 20
CHECK_MEMORY_EVERY = 100_000  # lines, since a file's size is not known beforehand


class Completion(Attempt):
    @property
    def answer(self) -> str:
        """The whole completion, with its newline."""
        return self.equation.partition("=")[2]


class Examples(TaskText):
    END = "\n"
    FILE_SETTING = "examples"
    ATTEMPT = Completion

    @property
    def characters(self) -> str:
        return (self.settings.alphabet or "") + self.END

    def encode(self, text: str) -> Array:
        tokens = {character: token for token, character in enumerate(self.characters)}
        unknown = set(text) - tokens.keys()
        if unknown:
            raise BadInput(f"the model has no token for {min(unknown)!r}")
        return np.fromiter(map(tokens.get, text), np.int32)

    def prompt_of(self, equation: str) -> str:
        """All up to the first =, which is added if it is missing."""
        return equation.partition("=")[0] + "="

    def answer_places(self, prompt_lengths: Array, lengths: Array) -> tuple[Array, Array]:
        return prompt_lengths, lengths

    def training_set(self, task: str) -> TrainingSet:
        return TrainingSet(self.content.splits["train"][: self.settings.train_equations])

    def held_out(self, task: str, split: str, count: int) -> Equations:
        return self.content.splits[split][:count]

    def typical_lengths(self) -> Lengths:
        lengths = list(map(len, self.content.equations))
        return Lengths(fmean(lengths), max(lengths))

    @property
    def description(self) -> str:
        return "examples from a file"

    def numbered_examples(self, path: str) -> Iterator[tuple[int, str]]:
        """Each example of a file, with its line's number."""
        context = self.settings.context
        first_with_prompt: dict[str, tuple[int, str]] = {}
        for count, (number, line) in enumerate(progress.bar("reading", numbered_lines(path)), 1):
            example = line.strip() + self.END
            length, prompt = len(example), self.prompt_of(example)
            with at_line(path, number):
                if "=" not in example:
                    raise BadInput("it has no =; write each line as prompt=completion")
                if length > context:
                    cause = f"it takes {length:,} tokens, more than the context of {context}"
                    raise BadInput(f"{cause}; shorten it, or train with --context {length}")
                first_number, first = first_with_prompt.setdefault(prompt, (number, example))
                if first != example:
                    raise BadInput(f"{prompt!r} has another completion on line {first_number}")
            if count % CHECK_MEMORY_EVERY == 0:
                needed = count * (400 + 8 * length)
                backend.require_memory(needed, "cpu", f"{path}, to line {number},")
            yield number, example

    def parse_file(self, path: str) -> list[str]:
        """The examples in the order of their prompts' hashes. So the first of them are a fair
        sample, and the order of the file's lines changes nothing."""
        examples = [example for _, example in self.numbered_examples(path)]
        return sorted(examples, key=lambda each: blake2b(self.prompt_of(each).encode()).digest())

    def split(self, equations: list[str]) -> dict[str, Equations]:
        """A line that is repeated weighs more in training, and is scored once."""
        splits = grouped(equations, lambda example: split_of_symbols(self.prompt_of(example)))
        prompts = len(set(equations))
        if prompts < FEWEST_PROMPTS or len(splits) < len(SPLITS):
            cause = "too few to train on some, validate on a tenth and test on a tenth"
            raise BadInput(f"{self.file} has {prompts} different prompts, {cause}")
        return {
            name: tuple(examples if name == "train" else dict.fromkeys(examples))
            for name, examples in splits.items()
        }

    def made_up_file(self) -> list[str]:
        return [f"{n}={n * n}\n" for n in range(200)]

    def settings_from_file(self, keep_count: bool) -> Settings:
        """A run trains on all of its train split by default, and keeps its parent's alphabet."""
        settings, content = self.settings, self.read_file()
        characters = set("".join(content.equations)) - {self.END}
        alphabet = settings.alphabet or "".join(sorted(characters))
        new = characters - set(alphabet)
        if new:
            raise BadInput(
                f"{settings.init_from} has no token for {min(new)!r}, which is in {self.file}"
            )
        count = len(content.splits["train"])
        if keep_count:
            count = min(count, settings.train_equations)
        return replace(
            settings, data_digest=content.digest, alphabet=alphabet, train_equations=count
        )
