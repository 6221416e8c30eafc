"""The measured program of a task: the parser, with just the parts that the task needs pasted in."""

import ast
import gzip
import inspect
import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import chain, product
from typing import Any

from kc.normal import normalise, without_notes
from kc.solvers import numeric, parser, symbolic
from kc.solvers.symbolic import DIGITS
from listops import Task, generate
from listops.errors import BadInput
from listops.operations import as_task

STYLES = ("symbolic", "numeric")
PLAIN = ("max", "min", "med", "sum")
SPELLINGS = ("tuples", "string", "counting")  # of symbolic sum; the first is the study's
CALL = "symbol = apply(operator, operands)"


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
    """The parts are chosen by symbol, so a new or a changed operation may get one that is wrong."""
    if single.symbols not in "+-/%*" or (style == "numeric" and single.name not in PLAIN):
        raise BadInput(f"{single.name} has no {style} solver")
    space: dict[str, Any] = {}
    exec(_assemble(single, style, spelling, False), space)  # our own parts, and no user's text
    short = ("".join(each) for count in (1, 2, 3) for each in product(DIGITS, repeat=count))
    longer = (text[2:-1] for text in generate(single, 200, depth=1, operands=7))
    for digits in chain(short, longer):
        text, right = (
            f"({single.symbols}{digits})",
            single.apply(single.symbols, [*map(int, digits)]),
        )
        if (found := space["solve"](text)) != str(right):
            raise BadInput(
                f"{single.name} has no {style} solver: for {text} ours gives {found}, "
                f"but the operation gives {right}; see kc/solvers"
            )


def _assemble(task: Task, style: str, spelling: str, share_ranking: bool) -> str:
    names = dict(zip(task.symbols, task.operations, strict=True))
    orders = {s: _order(name, task.table_seed) for s, name in names.items() if s in "+-/"}
    branches = {}
    if "/" in names:
        middle = numeric.middle if style == "numeric" else symbolic.middle
        branches["/"] = [
            *_paste(symbolic.rank, "ranked", order=orders["/"]),
            *_paste(symbolic.lower_middle if task.median == "lower" else middle),
        ]
    for symbol, alone, after_ranking in (
        ("+", symbolic.largest, symbolic.last),
        ("-", symbolic.smallest, symbolic.first),
    ):
        if symbol in names:
            shared = share_ranking and orders[symbol] == orders.get("/")
            branches[symbol] = _paste(after_ranking if shared else alone, order=orders[symbol])
    for symbol in [symbol for symbol in names if symbol in "%*"]:
        part: Callable[..., str] = symbolic.fold
        if names[symbol] == "sum":
            parts = symbolic.sum_by_table, symbolic.sum_by_string, symbolic.sum_by_counting
            part = numeric.sum_by_carry if style == "numeric" else parts[SPELLINGS.index(spelling)]
        pairs = product(range(10), repeat=2)
        table = [(str(a), str(b), str(task.apply(symbol, [a, b]))) for a, b in pairs]
        branches[symbol] = _paste(part, table=table)

    # The first part needs no test: it always runs, and a later one may overrule it.
    (_, lines), *others = branches.items()
    for symbol, branch in others:
        lines += [f"if operator == {symbol!r}:", textwrap.indent("\n".join(branch), "    ")]
    function = _tree(parser.solve)
    del function.args.args[1:]
    body = textwrap.indent("\n".join(lines), " " * 12).lstrip()
    return normalise(ast.parse(ast.unparse(function).replace(CALL, body)))


def _order(name: str, table_seed: int) -> str:
    """The digits, smallest first, from how often each one wins against another."""
    task = Task(name, table_seed)
    wins = Counter(str(task.apply(task.symbols, pair)) for pair in product(range(10), repeat=2))
    return "".join(sorted(DIGITS, key=wins.__getitem__, reverse=task.symbols == "-"))


@lru_cache(maxsize=64)
def _bare_source(function: Callable[..., Any]) -> str:
    return ast.unparse(without_notes(ast.parse(inspect.getsource(function))))


def _tree(function: Callable[..., Any]) -> ast.FunctionDef:
    (tree,) = ast.parse(_bare_source(function)).body
    assert isinstance(tree, ast.FunctionDef)
    return tree


def _paste(part: Callable[..., Any], into: str = "symbol", **literals: Any) -> list[str]:
    """A part's statements, with its constants written out and its return as an assignment."""
    literals |= {name: value for name, value in vars(symbolic).items() if name.isupper()}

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
