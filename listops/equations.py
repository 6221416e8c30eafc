"""Steps and equations. A step rewrites text, so these take a tree or its text in symbols."""

import re
from collections.abc import Callable
from functools import lru_cache

from listops.digits import CHARACTERS, DIGIT, VALUES, digit
from listops.errors import BadInput
from listops.expressions import MAX_LINE, Expression, in_symbols
from listops.operations import STANDARD, Task, as_task

PROMPT = re.compile(r"[^>=]*[>=]")
FLAT = re.compile(rf"\(.{DIGIT}+\)")
NOT_SYMBOLS = "not an expression in symbols, such as (%12(%34)): call parse on the text first"


def steps(expression: Expression | str, task: Task | str = STANDARD) -> list[str]:
    """What is left after each step: (%12(%34)) gives (%127) and 0."""
    value_of = _flat_values(task)
    text, results, length = in_symbols(expression), [], 0
    # The first closing bracket ends the leftmost innermost operation.
    while end := text.find(")") + 1:
        start = text.rfind("(", 0, end)
        text = text[:start] + value_of(text[start:end]) + text[end:]
        results.append(text)
        length += len(text) + 1
        if length > MAX_LINE:
            raise BadInput(f"the steps are longer than the limit of {MAX_LINE:,} characters")
    if text not in VALUES:
        raise BadInput(NOT_SYMBOLS)
    if not results:
        digit(VALUES[text], as_task(task).modulus)
    return results


def equation(
    expression: Expression | str, task: Task | str = STANDARD, with_steps: bool = True
) -> str:
    """What a model sees: s(%12(%34))>(%127)>0=0e with steps, s(%12(%34))=0e without."""
    text = in_symbols(expression)
    if with_steps or text in VALUES:
        chain = [text, *steps(text, task)]
        line = f"s{'>'.join(chain)}={chain[-1]}e"
    else:
        line = f"s{text}={_answer(text, task)}e"
    if len(line) > MAX_LINE:
        raise BadInput(f"the equation is longer than the limit of {MAX_LINE:,} characters")
    return line


def prompt_of(equation: str) -> str:
    """The start of an equation, up to and with the first > or =."""
    match = PROMPT.match(equation)
    if match is None:
        raise BadInput("not an equation: it has neither > nor =")
    return match[0]


def _answer(text: str, task: Task | str) -> str:
    """The last step alone. All flat operations go at once, so long texts stay quick."""
    value_of = _flat_values(task)
    while text not in VALUES:
        text, replaced = FLAT.subn(lambda flat: value_of(flat[0]), text)
        if not replaced:
            raise BadInput(NOT_SYMBOLS)
    return text


@lru_cache(maxsize=32)
def _flat_values(task: Task | str) -> Callable[[str], str]:
    """(%34) -> 7, remembered: a training set holds the same few thousand over and over."""
    apply = as_task(task).apply

    @lru_cache(maxsize=16384)
    def value_of(flat: str) -> str:
        if not FLAT.fullmatch(flat):
            raise BadInput(NOT_SYMBOLS)
        return CHARACTERS[apply(flat[1], [VALUES[each] for each in flat[2:-1]])]

    return value_of
