"""Symbols only: order is a list of the digits, and sum is a table."""

from listops.digits import MODULUS, digits_of

Table = list[tuple[str, str, str]]


def sums(digits: str) -> Table:
    M = len(digits)
    return [(digits[a], digits[b], digits[(a + b) % M]) for a in range(M) for b in range(M)]


# The measured programs hold these as literals, written out in full for their own modulus.
DIGITS = digits_of(MODULUS)
DIGITS_TWICE = DIGITS * 2
SUMS = sums(DIGITS)
RESULTS = "".join(result for _, _, result in SUMS)


def apply(operator: str, operands: list[str]) -> str:
    if operator == "+":
        return largest(operands, DIGITS)
    if operator == "-":
        return smallest(operands, DIGITS)
    if operator == "/":
        return middle(rank(operands, DIGITS))
    return sum_by_table(operands, SUMS)


def largest(operands: list[str], order: str) -> str:
    return [digit for digit in order if digit in operands][-1]


def smallest(operands: list[str], order: str) -> str:
    return [digit for digit in order if digit in operands][0]


def rank(operands: list[str], order: str) -> list[str]:
    """Goes along the order, and picks up every operand that it meets."""
    return [digit for digit in order for symbol in operands if symbol == digit]


def last(ranked: list[str]) -> str:
    """The largest, for a program that has ranked the operands anyway."""
    return ranked[-1]


def first(ranked: list[str]) -> str:
    return ranked[0]


def middle(ranked: list[str]) -> str:
    """Every second element makes a list half as long."""
    return ranked[len(ranked[1::2])]


def lower_middle(ranked: list[str]) -> str:
    return ranked[len(ranked[2::2])]


def sum_by_table(operands: list[str], table: Table) -> str:
    symbol = "0"
    for digit in operands:
        (symbol,) = [result for *pair, result in table if pair == [symbol, digit]]
    return symbol


def fold(operands: list[str], table: Table) -> str:
    """Folds a table that need not have an identity, as sum has in 0."""
    symbol = operands[0]
    for digit in operands[1:]:
        (symbol,) = [result for *pair, result in table if pair == [symbol, digit]]
    return symbol


def leftmost(operands: list[str]) -> str:
    return operands[0]


def rightmost(operands: list[str]) -> str:
    return operands[-1]


def nadd_by_table(operands: list[str], table: Table) -> str:
    """a - b + c is a - (b - c), and a difference is the sum's table read backward."""
    symbol = "0"
    for digit in operands[::-1]:
        (symbol,) = [difference for difference, *pair in table if pair == [symbol, digit]]
    return symbol


def sum_by_string(operands: list[str]) -> str:
    """The sum from a string: every M-th result, from a digit on, is that digit's column."""
    symbol = "0"
    for digit in operands:
        symbol = RESULTS[DIGITS.index(symbol) :: MODULUS][DIGITS.index(digit)]
    return symbol


def sum_by_counting(operands: list[str]) -> str:
    """The sum with no table: start at one digit, and count on as far as the other."""
    symbol = "0"
    for digit in operands:
        symbol = DIGITS_TWICE[DIGITS.index(symbol) :][DIGITS.index(digit)]
    return symbol
