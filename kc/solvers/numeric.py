"""Bit operations on positions. Max and min gain nothing from them, and stay symbolic."""

from kc.solvers import symbolic
from kc.solvers.symbolic import DIGITS, DIGITS_TWICE


def apply(operator: str, operands: list[str]) -> str:
    if operator == "/":
        return middle(symbolic.rank(operands, DIGITS))
    if operator == "%":
        return sum_by_carry(operands)
    return symbolic.apply(operator, operands)


def middle(ranked: list[str]) -> str:
    return ranked[len(ranked) >> 1]


def sum_by_carry(operands: list[str]) -> str:
    symbol = "0"
    for digit in operands:
        total, carry = DIGITS.index(symbol), DIGITS.index(digit)
        while carry:
            total, carry = total ^ carry, (total & carry) << 1
        symbol = DIGITS_TWICE[total]  # mod M: the positions from M on hold the digits again
    return symbol


def nadd_by_carry(operands: list[str]) -> str:
    """a - b + c is a - (b - c). Counted from the other end, x has the position M - 1 - x."""
    symbol = "0"
    for digit in operands[::-1]:
        total, carry = DIGITS[::-1].index(symbol), DIGITS.index(digit)
        while carry:
            total, carry = total ^ carry, (total & carry) << 1
        symbol = DIGITS_TWICE[1:][total]
    return symbol
