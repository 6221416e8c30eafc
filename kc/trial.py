"""Tests a user's solver in a process of its own, and shrinks the case that fails."""

import ast
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import listops
from kc.normal import without_annotations
from kc.programs import flat_expressions
from kc.rules import BUILT_INS
from listops import Expression, Node, Task
from listops.digits import digits_of, wrapped
from listops.errors import BadInput
from listops.expressions import MAX_NESTING, in_symbols

MAX_BYTES = 100_000

# Prints a dot before each case, so that the one that never ends can be named.
RUNNER = """
import builtins, faulthandler, json, sys
faulthandler.dump_traceback_later(float(sys.argv[1]) + 1, exit=True)  # should its parent be killed
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
program, allowed, cases = json.load(sys.stdin)
space = {"__builtins__": {name: getattr(builtins, name) for name in allowed}}
try:
    exec(program, space)
    for text, answer in cases:
        print(end=".", flush=True)
        found = space["solve"](text)
        if found != answer:
            print(f" gives {found!a:.60}, not {answer!a}")
            break
    else:
        print(" passed")
except Exception as error:
    print(f" raises {error!a:.200}")
"""


class Failure(NamedTuple):
    expression: str | None  # None: the program fails before it is asked anything
    what: str
    timed_out: bool = False


def read_program(path: Path) -> ast.Module:
    """The syntax tree without its annotations, which are neither judged, measured nor run."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is longer than the limit of {MAX_BYTES:,} bytes")
    try:
        tree = without_annotations(ast.parse(content.decode("utf-8-sig")))
        compile(tree, path, "exec")  # finds what parsing does not, such as a stray return
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text") from None
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadInput(f"{path} is nested too deeply to read") from None
    return tree


def cases(task: Task) -> list[str]:
    """Digits, flat expressions of up to four operands, and deep and wide ones; short first."""
    digits = digits_of(task.modulus)
    texts = {*digits, *flat_expressions(task, 4, 10_000)}
    for depth, operands, count in (2, 3, 1000), (6, 5, 500), (1, 40, 200), (3, 12, 100):
        texts.update(listops.generate(task, count, depth=depth, operands=operands))
    for symbol in task.symbols:
        texts.update(f"({symbol}({symbol}{digit}))" for digit in digits)
        texts.add(wrapped(f"({symbol}37", task.modulus) * MAX_NESTING + ")" * MAX_NESTING)
    return sorted(texts, key=_size)


def smallest_failure(program: str, task: Task, seconds: float) -> Failure | None:
    """The shortest case that fails, then made smaller for as long as it still fails."""
    failure = _first_failure(program, task, cases(task), seconds)
    while failure and failure.expression and not failure.timed_out:
        trees = _smaller(listops.parse(failure.expression), task.modulus)
        smaller = sorted(set(map(in_symbols, trees)), key=_size)
        if (next_failure := _first_failure(program, task, smaller, seconds)) is None:
            break
        failure = next_failure
    return failure


def _size(text: str) -> tuple[int, str]:
    return len(text), text


def _smaller(tree: Expression, modulus: int) -> Iterator[Expression]:
    if isinstance(tree, int):
        yield from range(tree)
        return
    yield from range(modulus)
    for at, operand in enumerate(tree.operands):
        before, after = tree.operands[:at], tree.operands[at + 1 :]
        yield operand
        if before or after:
            yield Node(tree.symbol, before + after)
        for each in _smaller(operand, modulus):
            yield Node(tree.symbol, (*before, each, *after))


def _first_failure(program: str, task: Task, texts: list[str], seconds: float) -> Failure | None:
    pairs = [(text, listops.equation(text, task, with_steps=False)[-2]) for text in texts]
    message = json.dumps([program, BUILT_INS, pairs]).encode()
    timed_out = False
    try:
        command = [sys.executable, "-I", "-c", RUNNER, str(seconds)]
        output = subprocess.run(command, input=message, capture_output=True, timeout=seconds).stdout
    except subprocess.TimeoutExpired as late:
        output, timed_out = late.stdout or b"", True
    dots, _, what = output.decode().partition(" ")
    if what.strip() == "passed":
        return None
    what = f"is still running at the time limit of {seconds:g} s" if timed_out else what.strip()
    return Failure(texts[len(dots) - 1] if dots else None, what or "ends its process", timed_out)
