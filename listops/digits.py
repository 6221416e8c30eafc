"""The digits. A modulus M has the first M of them, and each is one character in symbols."""

import string
from functools import cache
from numbers import Integral

from listops.errors import BadInput

CHARACTERS = string.digits + string.ascii_uppercase
VALUES = {character: value for value, character in enumerate(CHARACTERS)}
DIGIT = "[0-9A-Z]"  # the same, in a regular expression
MODULUS, LEAST, MOST = 10, 2, len(CHARACTERS)  # the study's modulus, and the range of any other


def digits_of(modulus: int) -> str:
    return CHARACTERS[:modulus]


def checked_modulus(modulus: object) -> int:
    if not isinstance(modulus, Integral) or not LEAST <= int(modulus) <= MOST:
        raise BadInput(f"the modulus must be from {LEAST} to {MOST}, not {modulus!r:.20}")
    return int(modulus)


def digit(value: object, modulus: int = MOST) -> int:
    """A checked digit, from any kind of integer, NumPy's too."""
    if type(value) is not int and isinstance(value, Integral) and not isinstance(value, bool):
        value = int(value)
    if type(value) is not int or not 0 <= value < modulus:
        raise BadInput(
            f"operands and results are whole numbers from 0 to {modulus - 1} "
            f"at modulus {modulus}, not {value!r:.20}"
        )
    return value


def value_of(word: str) -> int | None:
    """The value of a letter, or of a whole number as a spreadsheet saves it, such as 1.2e+01."""
    if word in VALUES:
        return VALUES[word]
    try:
        number = float(word)
    except ValueError:
        return None
    return int(number) if word.isascii() and "_" not in word and number.is_integer() else None


def outside(word: str, modulus: int) -> str:
    """The message for a digit that is outside the modulus."""
    value = f" ({VALUES[word]})" if word.isalpha() and word in VALUES else ""
    return f"{word:.20}{value} is outside modulus {modulus}, whose digits are 0 to {modulus - 1}"


@cache
def _wrapping(modulus: int) -> dict[int, int]:
    return str.maketrans(CHARACTERS, (digits_of(modulus) * MOST)[:MOST])


def wrapped(example: str, modulus: int) -> str:
    """A text in symbols with each digit taken mod M, so that one example serves every modulus."""
    return example.translate(_wrapping(modulus))
