"""Text as tokens. Without an alphabet, the text is ListOps. With one, it is a user's examples: a
token for each of the alphabet's characters, and a last one for the newline that ends an example."""

from collections.abc import Iterable

import numpy as np

import listops
from listops.errors import BadInput
from listops.tokens import TOKENS, encode_bytes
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


def decode_rows(rows: Array, lengths: Array, alphabet: str | None) -> list[str]:
    """The text of each row, (B, S), up to its length."""
    characters = TOKENS if alphabet is None else alphabet + NEWLINE
    text = np.array([*map(ord, characters)], "<u4")[rows].tobytes().decode("utf-32-le")
    starts = range(0, rows.size, rows.shape[1])
    return [text[at : at + length] for at, length in zip(starts, lengths.tolist(), strict=True)]


def end(alphabet: str | None) -> int:
    """The token after which a model stops writing."""
    return listops.encode("e")[0] if alphabet is None else len(alphabet)


def prompt_of(equation: str) -> str:
    if equation.endswith(NEWLINE):
        return equation[: equation.index("=") + 1]
    return listops.prompt_of(equation)
