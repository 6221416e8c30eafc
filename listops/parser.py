"""One parser for every notation. A notation is only a way to cut the text into pieces."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from listops.digits import DIGIT, MODULUS, MOST, VALUES, checked_modulus, outside
from listops.errors import BadInput
from listops.expressions import MAX_LINE, MAX_NESTING, Expression, Node
from listops.operations import STANDARD_NAMES


class Notation(NamedTuple):
    # Groups: open (with the operator), close, number, comma, other. The rest is skipped.
    pieces: re.Pattern[str]
    operators: Mapping[str, str]  # name -> symbol


# What published files call the operations, in any letter case.
NAMES = {name: symbol for symbol, name in STANDARD_NAMES.items() if name.isalpha()}
NAMES |= {"median": "/", "product": "*"} | dict.fromkeys(["add", "sm", "summod", "sum_mod"], "%")

SYMBOLS = Notation(
    re.compile(rf"(?P<open>\(\s*+[^\s()0-9]?)|(?P<close>\))|(?P<number>{DIGIT})|(?P<other>\S)"),
    {symbol: symbol for symbol in STANDARD_NAMES},
)
WORDS = Notation(
    re.compile(
        r"(?P<number>[0-9]+|[A-Z](?![a-zA-Z_]))|(?P<open>\(\s*+[a-zA-Z_]*|[a-zA-Z_]++\s*+\()"
        r"|(?P<close>\))|(?P<comma>,)|(?P<other>[a-zA-Z_]+|\S)"
    ),
    NAMES,
)
ORIGINAL = Notation(  # Long Range Arena's loaders write X for ]
    re.compile(
        r"(?P<open>\[\s*+[a-zA-Z_]*)|(?P<close>[]X])"
        r"|(?P<number>[0-9]+)|(?P<comma>,)|(?P<other>[a-zA-Z_]+|[^\s()])"
    ),
    NAMES | {"med": "~", "median": "~"},
)
TOKENS = Notation(  # max_10,(,4,5,),=,5,<eos>: a name has the modulus, and commas mean nothing
    re.compile(
        r"(?P<open>[a-zA-Z]++_[0-9]++[\s,]*+\()|(?P<close>\))"
        r"|(?P<number>[0-9]+)|(?P<other>[a-zA-Z]+|[^\s,])"
    ),
    {name: symbol for name, symbol in NAMES.items() if name.isalpha()},
)

START = re.compile(r"\s*+s(?=\s*+(?:[(0-9]|[A-Z]\s*+[>=]))")
SPACED_NUMBER = re.compile(rf"(?<=\s)[0-9]{{2,}}+(?!{DIGIT})|(?<!{DIGIT})[0-9]{{2,}}+(?=\s)")
# What may follow the expression: a prompt's last character, or steps and an answer.
ANSWER = rf"(?P<answer>[1-9][0-9]|{DIGIT})"
ENDING = re.compile(rf"[>=]|(?:>[^>=a-z]++)*+=\s*+{ANSWER}\s*+e?")
TOKENS_ENDING = re.compile(rf"=,?|(?:=[^=]++(?==))*+=[\s,]*+{ANSWER}[\s,]*+(?:<eos>)?")


def parse(text: str, modulus: int | None = None) -> Expression:
    """The tree of an expression, a prompt or an equation, in any notation.

    With a modulus, digits from ten on may be written as numbers too, and one outside it is refused.
    """
    return parse_with_answer(text, modulus)[0]


def parse_with_answer(text: str, modulus: int | None = None) -> tuple[Expression, int | None]:
    """The tree, and the answer if the text is an equation that states one."""
    modulus = None if modulus is None else checked_modulus(modulus)
    if len(text) > MAX_LINE:
        raise BadInput(f"the text is longer than the limit of {MAX_LINE:,} characters")
    text = text.rstrip()
    start = opening.end() if (opening := START.match(text)) else 0
    end = mark.start() if (mark := re.search("[>=]", text)) else len(text)
    notation = _notation(text[start:end])
    if notation is SYMBOLS and (modulus or MODULUS) > MODULUS:
        for number in SPACED_NUMBER.finditer(text, start, end):
            cause = f"{_shown(number[0])} could be one operand or several"
            raise _syntax_error(f"{cause}; space all digits, or use letters from ten on", number)
    expression = _tree(text, start, end, notation, modulus)
    if end == len(text):
        return expression, None
    ending = (TOKENS_ENDING if notation is TOKENS else ENDING).fullmatch(text, end)
    if ending is None:
        raise BadInput(f"the equation does not end like =7e, after character {end + 1}")
    return expression, _digit(ending, "answer", modulus) if ending["answer"] else None


def _notation(text: str) -> Notation:
    if "[" in text:
        return ORIGINAL
    if re.search("[a-zA-Z]_[0-9]", text):
        return TOKENS
    # After an operator's symbol, capitals are digits and no name.
    letters = "[a-z][a-zA-Z]|[A-Z][a-z]" if re.match(r"\s*+\(\s*+[^\w\s(]", text) else "[a-zA-Z]{2}"
    return WORDS if re.search(letters, text) else SYMBOLS


def _tree(text: str, start: int, end: int, notation: Notation, modulus: int | None) -> Expression:
    operands: list[Expression] = []  # of the innermost open operation, or of the whole text
    # Of each open operation: its symbol, its place, and the operands around it.
    unclosed: list[tuple[str, re.Match[str], list[Expression]]] = []
    previous = None
    for piece in notation.pieces.finditer(text, start, end):
        kind = piece.lastgroup
        if kind == "other" or (kind == "comma" and not _comma_fits(previous, bool(unclosed))):
            raise _syntax_error(_why_stray(piece[0], previous), piece)
        if kind != "close" and operands and not unclosed:
            if previous and previous.lastgroup == kind == "number":
                raise _syntax_error("more than one digit outside any operation", piece)
            raise _syntax_error("more text after the end of the expression", piece)
        if kind == "number":
            operands.append(_digit(piece, "number", modulus))
        elif kind == "open":
            if len(unclosed) == MAX_NESTING:
                raise _syntax_error(f"nesting deeper than the limit of {MAX_NESTING}", piece)
            unclosed.append((_symbol(piece, notation, modulus or MODULUS), piece, operands))
            operands = []
        elif kind == "close":
            if not unclosed:
                raise _syntax_error("unbalanced brackets: nothing to close", piece)
            if not operands:
                raise _syntax_error("empty brackets: an operation has no operands", piece)
            if previous and previous.lastgroup == "comma":
                raise _syntax_error("an operand is missing after the comma", previous)
            symbol, _, outer = unclosed.pop()
            outer.append(Node(symbol, tuple(operands)))
            operands = outer
        previous = piece
    if unclosed:
        raise _syntax_error("unbalanced brackets: this one is never closed", unclosed[-1][1])
    if not operands:
        raise BadInput("the expression is empty")
    return operands[0]


def _digit(piece: re.Match[str], group: str, modulus: int | None) -> int:
    word, place = piece[group], f"at character {piece.start(group) + 1}"
    if len(word) > 1 and (modulus or MODULUS) <= MODULUS:
        about = f"at modulus {modulus or MODULUS}, operands are single digits"
        raise BadInput(f"{about}, not {_shown(word)}, {place}")
    value = VALUES[word] if len(word) == 1 else int(word) if len(word) == 2 else MOST
    if value >= (modulus or MOST):
        raise BadInput(f"{outside(word, modulus or MOST)}, {place}")
    return value


def _why_stray(word: str, previous: re.Match[str] | None) -> str:
    if word.lower() in NAMES:
        return f"{word!r} needs its operands in round brackets, as in max(3, 7)"
    if word in "+-*/%×÷" and previous and previous.lastgroup in ("number", "close"):
        return f"{word!r} follows an operand, but an operation is named first, as in sum(3, 4)"
    return f"unexpected {_shown(word)}"


def _comma_fits(previous: re.Match[str] | None, inside: bool) -> bool:
    """After an operand, or after the name in (max, 3, 4); not after max( or another comma."""
    return inside and previous is not None and previous[0][-1] not in "(,"


def _symbol(piece: re.Match[str], notation: Notation, modulus: int) -> str:
    name = piece[0].strip("([").replace(",", "").strip()
    if not name:
        empty = piece.string[piece.end() :].startswith((")", "]"))
        nameless = "a bracket without an operator, which comes first, as in (max 3 7)"
        raise _syntax_error("empty brackets" if empty else nameless, piece)
    if notation is TOKENS:
        name, _, own = name.partition("_")
        if own != str(modulus):
            whole, hint = _shown(f"{name}_{own}"), f"give --modulus {own:.20}"
            raise _syntax_error(f"unknown operator {whole} at modulus {modulus} ({hint})", piece)
    if name.lower() not in notation.operators:
        known = " ".join(sorted(notation.operators))
        raise _syntax_error(f"unknown operator {_shown(name)} (known here: {known})", piece)
    return notation.operators[name.lower()]


def _shown(text: str) -> str:
    return repr(text if len(text) <= 20 else text[:20] + "...")


def _syntax_error(cause: str, piece: re.Match[str]) -> BadInput:
    return BadInput(f"{cause}, at character {piece.start() + 1}")
