"""Text as tokens. Without an alphabet, the text is ListOps. With one, it is a user's examples: a
token for each of the alphabet's characters, and a last one for the newline that ends an example."""

from collections.abc import Iterable

import numpy as np

import listops
from listops.errors import BadInput
from listops.tokens import encode_bytes
from minigpt.backend import Array

NEWLINE = "\n"


def encode(text: str, alphabet: str | None) -> Array:
    if alphabet is None:
        return np.frombuffer(encode_bytes(text), np.int8)
    numbers = {character: at for at, character in enumerate(alphabet + NEWLINE)}
    if unknown := {*text} - numbers.keys():
        raise BadInput(f"the model has no token for {min(unknown)!r}")
    return np.fromiter(map(numbers.get, text), np.int32)


def decode(tokens: Iterable[int], alphabet: str | None) -> str:
    if alphabet is None:
        return listops.decode(tokens)
    return "".join(map((alphabet + NEWLINE).__getitem__, tokens))


def end(alphabet: str | None) -> int:
    """The token after which a model stops writing."""
    return listops.encode("e")[0] if alphabet is None else len(alphabet)


def prompt_of(equation: str) -> str:
    if equation.endswith(NEWLINE):
        return equation[: equation.index("=") + 1]
    return listops.prompt_of(equation)
