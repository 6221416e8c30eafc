"""One token for each character."""

import re
from collections.abc import Iterable

from listops.digits import CHARACTERS, MODULUS, digits_of
from listops.errors import BadInput

# A token keeps its number in every task, so new ones go at the end.
USUAL = digits_of(MODULUS) + "+-/%()>=se"
TOKENS = USUAL + "*&<@#" + CHARACTERS[MODULUS:]
UNKNOWN = re.compile(f"[^{re.escape(TOKENS)}]")
NUMBERS = bytes.maketrans(TOKENS.encode(), bytes(range(len(TOKENS))))


def vocabulary_size(characters: str) -> int:
    """20, or up to the last of these characters' tokens."""
    return max(encode_bytes(USUAL + characters)) + 1


def encode(text: str) -> list[int]:
    return list(encode_bytes(text))


def encode_bytes(text: str) -> bytes:
    """One byte for each token, for texts of millions of characters."""
    if unknown := UNKNOWN.search(text):
        raise BadInput(f"no token for {unknown[0]!r} at character {unknown.start() + 1}")
    return text.encode().translate(NUMBERS)


def decode(tokens: Iterable[int]) -> str:
    characters = []
    for token in tokens:
        if not 0 <= token < len(TOKENS):
            raise BadInput(f"no character for token {token}")
        characters.append(TOKENS[token])
    return "".join(characters)
