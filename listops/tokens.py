"""One token for each character."""

import re
from collections.abc import Iterable

from listops.errors import BadInput

TOKENS = "0123456789+-/%()>=se*"
UNKNOWN = re.compile(f"[^{re.escape(TOKENS)}]")
NUMBERS = bytes.maketrans(TOKENS.encode(), bytes(range(len(TOKENS))))


def vocabulary_size(symbols: str) -> int:
    """20, or 21 for operations that include the product."""
    return len(TOKENS) if "*" in symbols else len(TOKENS) - 1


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
