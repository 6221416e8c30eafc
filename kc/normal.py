"""One spelling for a program, so that comments, annotations, names and spacing cost nothing."""

import ast
import copy
import io
import keyword
import re
import string
import tokenize
from collections.abc import Iterator
from itertools import count, product

from kc.rules import BUILT_INS


class _DropAnnotations(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value is None:
            return None
        return ast.copy_location(ast.Assign([node.target], self.visit(node.value)), node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.While) and not node.body:
            node.body = [ast.copy_location(ast.Pass(), node)]
        return node


def without_annotations(tree: ast.Module) -> ast.Module:
    """A copy without docstrings and annotations. Line numbers stay."""
    result: ast.Module = _DropAnnotations().visit(copy.deepcopy(tree))
    return result


def normalise(tree: ast.Module) -> str:
    """The minified text. It is sure to run like the program only if that keeps the rules."""
    tree = without_annotations(tree)
    _shorten_names(tree)
    lines = [line for line in ast.unparse(tree).splitlines() if line]
    levels = [(len(line) - len(line.lstrip())) // 4 for line in lines]
    statements = [_tighten(line.strip()) for line in lines]

    text = ""
    for at, (level, statement) in enumerate(zip(levels, statements, strict=True)):
        end = next((i for i in range(at, len(lines)) if levels[i] < level), len(lines))
        if at and levels[at - 1] < level:  # a block without blocks inside follows its colon
            plain = not any(each.endswith(":") for each in statements[at:end])
            text += "" if plain else "\n" + " " * level
        elif at:
            follows = levels[at - 1] == level and not statement.endswith(":")
            text += ";" if follows else "\n" + " " * level
        text += statement
    return text


def _letters() -> Iterator[str]:
    for length in count(1):
        names = map("".join, product(string.ascii_letters, repeat=length))
        yield from (
            name for name in names if not keyword.iskeyword(name) and name not in ("id", *BUILT_INS)
        )


def _shorten_names(tree: ast.AST) -> None:
    """Renames to a, b, c, ... in order. One name always gets one letter, so scopes are safe."""
    letters, new = _letters(), {name: name for name in ("solve", *BUILT_INS)}
    new["strict"] = "strict"  # zip's keyword
    fields = {ast.Name: "id", ast.arg: "arg", ast.keyword: "arg", ast.FunctionDef: "name"}

    def is_use(node: ast.AST) -> bool:
        return isinstance(node, ast.keyword) or isinstance(getattr(node, "ctx", None), ast.Load)

    named = [(n, getattr(n, fields[type(n)])) for n in ast.walk(tree) if type(n) in fields]
    own = {name for node, name in named if not is_use(node)}  # one from outside keeps its length

    def visit(node: ast.AST) -> None:
        if (field := fields.get(type(node))) and (name := getattr(node, field)) in own:
            if name not in new:
                new[name] = next(letters)
            setattr(node, field, new[name])
        for child in ast.iter_child_nodes(node):
            visit(child)

    visit(tree)


def _tighten(line: str) -> str:
    """One statement, with a space only between two words, and no brackets around a bare tuple."""
    text = ""
    for token in tokenize.generate_tokens(io.StringIO(_bare_tuple(line)).readline):
        if re.fullmatch(r"\w\w", text[-1:] + token.string[:1]):
            text += " "
        text += token.string
    return text


def _bare_tuple(line: str) -> str:
    if not line.endswith(")") or line.startswith("@"):
        return line
    (statement,) = ast.parse(line).body
    value = getattr(statement, "value", None)
    if isinstance(value, ast.Tuple) and value.elts:
        return line.removesuffix(ast.unparse(value)) + ast.unparse(value)[1:-1]
    return line
