"""The measured program of a task: the parser, with just the parts that the task needs pasted in."""

import ast
import gzip
import inspect
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, product
from typing import Any

from kc.normal import normalise, without_annotations
from kc.solvers import numeric, parser, symbolic
from listops import Task, equation, generate
from listops.digits import digits_of
from listops.errors import BadInput
from listops.operations import as_task

STYLES = ("symbolic", "numeric")
PLAIN = ("max", "min", "med", "sum")
NUMERIC = (*PLAIN, "nadd", "first", "last")  # no bit operation shortens any other
SPELLINGS = ("tuples", "string", "counting")  # of symbolic sum; the first is the study's
CALL = "symbol = apply(operator, operands)"


def styles_of(task: Task) -> tuple[str, ...]:
    return STYLES if {*task.operations} <= {*NUMERIC} else STYLES[:1]


def gzip_size(text: str) -> int:
    return len(gzip.compress(text.encode(), compresslevel=9, mtime=0))


def source(task: Task | str, style: str = "symbolic") -> str:
    """The text that is measured, run by the tests and read by the rule checker."""
    return spelled(as_task(task), style, SPELLINGS[0])


@lru_cache(maxsize=512)
def spelled(task: Task, style: str, spelling: str) -> str:
    if style not in STYLES:
        raise BadInput(f"style must be symbolic or numeric, not {style!r}")
    for name in task.operations:
        _require_solver(replace(task, name=name), style, spelling)
    # With a median in the task, max and min may be cheaper to read off its ranking.
    texts = (_assemble(task, style, spelling, share) for share in (False, True))
    return min(texts, key=gzip_size)


@lru_cache(maxsize=512)
def _require_solver(single: Task, style: str, spelling: str) -> None:
    """Tests our solver: parts are chosen by symbol, so a new operation may get a wrong one."""
    if single.symbols not in "+-/%*#&<@" or style not in styles_of(single):
        raise BadInput(f"{single.name} has no {style} solver")
    space: dict[str, Any] = {}
    exec(_assemble(single, style, spelling, False), space)  # our own parts, and no user's text
    longer = generate(single, 200, depth=1, operands=7)
    for text in chain(flat_expressions(single, 3, 1_500), longer):
        if (found := space["solve"](text)) != (right := equation(text, single, False)[-2]):
            raise BadInput(
                f"{single.name} has no {style} solver: for {text} ours gives {found}, "
                f"but the operation gives {right}; see kc/solvers"
            )


def flat_expressions(task: Task, operands: int, most: int) -> Iterator[str]:
    """Every flat expression of up to so many operands, skipping counts with more than `most`."""
    for symbol, count in product(task.symbols, range(1, operands + 1)):
        if task.modulus**count <= most:
            every = product(digits_of(task.modulus), repeat=count)
            yield from (f"({symbol}{''.join(digits)})" for digits in every)


def _assemble(task: Task, style: str, spelling: str, share_ranking: bool) -> str:
    names = dict(zip(task.symbols, task.operations, strict=True))
    orders = {s: _order(replace(task, name=name)) for s, name in names.items() if s in "+-/"}
    branches, digits = {}, digits_of(task.modulus)
    paste = partial(_paste, digits)
    if "/" in names:
        middle = numeric.middle if style == "numeric" else symbolic.middle
        branches["/"] = [
            *paste(symbolic.rank, "ranked", order=orders["/"]),
            *paste(symbolic.lower_middle if task.median == "lower" else middle),
        ]
    for symbol, alone, after_ranking in (
        ("+", symbolic.largest, symbolic.last),
        ("-", symbolic.smallest, symbolic.first),
    ):
        if symbol in names:
            shared = share_ranking and orders[symbol] == orders.get("/")
            branches[symbol] = paste(after_ranking if shared else alone, order=orders[symbol])
    for symbol in [symbol for symbol in names if symbol in "%*#"]:
        part: Callable[..., str] = symbolic.fold
        if names[symbol] == "sum":
            parts = symbolic.sum_by_table, symbolic.sum_by_string, symbolic.sum_by_counting
            part = numeric.sum_by_carry if style == "numeric" else parts[SPELLINGS.index(spelling)]
        pairs = product(range(task.modulus), repeat=2)
        table = [(digits[a], digits[b], digits[task.apply(symbol, [a, b])]) for a, b in pairs]
        branches[symbol] = paste(part, table=table)
    if "&" in names:
        part = numeric.nadd_by_carry if style == "numeric" else symbolic.nadd_by_table
        branches["&"] = paste(part, table=symbolic.sums(digits))
    for symbol, part in ("<", symbolic.leftmost), ("@", symbolic.rightmost):
        if symbol in names:
            branches[symbol] = paste(part)

    # The first part needs no test: it always runs, and a later one may overrule it.
    (_, lines), *others = branches.items()
    for symbol, branch in others:
        lines += [f"if operator == {symbol!r}:", textwrap.indent("\n".join(branch), "    ")]
    function = _tree(parser.solve)
    del function.args.args[1:]
    body = textwrap.indent("\n".join(lines), " " * 12).lstrip()
    return normalise(ast.parse(ast.unparse(function).replace(CALL, body)))


def _order(single: Task) -> str:
    """The digits, smallest first, from how often each one wins against another."""
    digits, pairs = digits_of(single.modulus), product(range(single.modulus), repeat=2)
    single = replace(single, median="upper")  # which of two is the larger
    wins = Counter(digits[single.apply(single.symbols, pair)] for pair in pairs)
    return "".join(sorted(digits, key=wins.__getitem__, reverse=single.symbols == "-"))


@lru_cache(maxsize=64)
def _bare_source(function: Callable[..., Any]) -> str:
    return ast.unparse(without_annotations(ast.parse(inspect.getsource(function))))


def _tree(function: Callable[..., Any]) -> ast.FunctionDef:
    (tree,) = ast.parse(_bare_source(function)).body
    assert isinstance(tree, ast.FunctionDef)
    return tree


def _paste(
    digits: str, part: Callable[..., Any], into: str = "symbol", **literals: Any
) -> list[str]:
    """A part's statements, with its constants written out and its return as an assignment."""
    literals |= {"MODULUS": len(digits), "DIGITS": digits, "DIGITS_TWICE": digits * 2}
    literals["RESULTS"] = "".join(result for _, _, result in symbolic.sums(digits))

    class WriteOut(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return (
                ast.parse(repr(literals[node.id]), mode="eval").body
                if node.id in literals
                else node
            )

    *lines, last = map(ast.unparse, WriteOut().visit(_tree(part)).body)
    returned = last.removeprefix("return ")
    return lines if returned == into else [*lines, f"{into} = {returned}"]
