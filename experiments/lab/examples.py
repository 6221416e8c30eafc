"""A user's own task: a file of lines such as 12+34=46, each a prompt and its completion."""

from collections.abc import Iterator
from hashlib import blake2b

from experiments.lab import progress
from experiments.lab.alphabets import NEWLINE, prompt_of
from experiments.lab.curves import grouped
from listops.errors import BadInput
from listops.generator import SPLITS, split_of_symbols
from listops.readers.lines import (
    at_line,
    numbered_lines,
)
from minigpt import backend

FEWEST = 20  # prompts


def read(path: str, context: int) -> Iterator[tuple[int, str]]:
    """Each example with its line's number. It ends in a newline."""
    first: dict[str, tuple[int, str]] = {}
    for count, (number, line) in enumerate(progress.bar("reading", numbered_lines(path)), 1):
        example = line.strip() + NEWLINE
        with at_line(path, number):
            if "=" not in example:
                raise BadInput("it has no =; write each line as prompt=completion")
            if (length := len(example)) > context:
                cause = f"it takes {length:,} tokens, more than the context of {context}"
                raise BadInput(f"{cause}; shorten it, or train with --context {length}")
            earlier, same = first.setdefault(prompt := prompt_of(example), (number, example))
            if same != example:
                raise BadInput(f"{prompt!r} has another completion on line {earlier}")
        if count % 100_000 == 0:  # a file's size is not known beforehand
            backend.require_memory(count * (400 + 8 * length), "cpu", f"{path}, to line {number},")
        yield number, example


def shuffled(path: str, context: int) -> list[str]:
    """The examples in the order of their prompts' hashes. So the first of them are a fair sample,
    and the order of the file's lines changes nothing."""
    found = (example for _, example in read(path, context))
    return sorted(found, key=lambda example: blake2b(prompt_of(example).encode()).digest())


def splits(examples: list[str], path: str) -> dict[str, tuple[str, ...]]:
    """A line that is repeated weighs more in training, and is scored once."""
    found = grouped(examples, lambda example: split_of_symbols(prompt_of(example)))
    if (prompts := len({*examples})) < FEWEST or len(found) < len(SPLITS):
        cause = "too few to train on some, validate on a tenth and test on a tenth"
        raise BadInput(f"{path} has {prompts} different prompts, {cause}")
    return {name: tuple(x if name == "train" else dict.fromkeys(x)) for name, x in found.items()}
