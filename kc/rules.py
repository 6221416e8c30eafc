"""What a solver may be made of. Whatever is not listed here is a violation."""

import ast
import builtins
from collections.abc import Iterator
from typing import NamedTuple

SYNTAX = (
    *(ast.Module, ast.Expr, ast.Pass, ast.Assign, ast.AugAssign, ast.NamedExpr, ast.Delete),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Load, ast.Store, ast.Del),
    *(ast.If, ast.IfExp, ast.BoolOp, ast.boolop, ast.Compare, ast.cmpop),
    *(ast.For, ast.While, ast.Break, ast.Continue),
    *(ast.FunctionDef, ast.Lambda, ast.Return, ast.Call, ast.arguments, ast.arg, ast.keyword),
    *(ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp, ast.comprehension),
    *(ast.Subscript, ast.Slice, ast.Starred),
    *(ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop),  # each operator is judged below
)
BUILT_INS = ("len", "list", "zip", "reversed", "any", "all")
METHODS = ("index", "append", "extend", "insert", "pop", "remove", "reverse", "copy")
BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert, ast.LShift, ast.RShift)
ORDERING = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Violation(NamedTuple):
    line: int
    rule: str
    detail: str

    def __str__(self) -> str:
        return f"line {self.line} breaks the rule '{self.rule}': {self.detail}"


def violations(tree: ast.Module, style: str) -> list[Violation]:
    """The rules that a program breaks, by line. Its annotations must be removed first."""
    positions = _position_names(tree)
    found = {
        Violation(getattr(node, "lineno", 1), rule, detail)
        for node in _walk(tree)
        for rule, detail in _judge(node, style, positions)
    }
    if not any(_binds_solve(statement) for statement in tree.body):
        found.add(Violation(1, "entry", "the program must define solve(expression)"))
    return sorted(found)


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """Yields each node, but none inside a construct that is not allowed."""
    yield node
    if isinstance(node, SYNTAX):
        for child in ast.iter_child_nodes(node):
            yield from _walk(child)


def _judge(node: ast.AST, style: str, positions: set[str]) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Import() | ast.ImportFrom():
            yield "imports", "nothing may be imported"
        case _ if not isinstance(node, SYNTAX):
            yield "syntax", f"{type(node).__name__} is not among the allowed constructs"
        case ast.UnaryOp(ast.Not()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            pass
        case ast.BinOp(op=operator) | ast.AugAssign(op=operator) | ast.UnaryOp(op=operator):
            if not isinstance(operator, BITWISE):
                yield "arithmetic", f"the operator {type(operator).__name__} is not allowed"
            elif style != "numeric":
                yield "bitwise", f"the operator {type(operator).__name__} needs the numeric style"
        case ast.Constant(value) if not isinstance(value, str | int | None):
            yield "literals", f"{value!r} is neither text nor a whole number"
        case ast.Attribute(attr=name, ctx=use) if name not in METHODS or not isinstance(
            use, ast.Load
        ):
            yield "methods", f".{name} is not allowed here (only calls of {', '.join(METHODS)})"
        case ast.Compare(left, operators, rest):
            for a, relation, b in zip([left, *rest], operators, rest, strict=False):
                # One side is enough: Python refuses to order a number and a symbol.
                if isinstance(relation, ORDERING) and not any(
                    _is_position(x, positions) for x in (a, b)
                ):
                    yield "order", "only positions may be ordered: compare results of .index or len"
        case ast.Name(id=name) | ast.arg(arg=name) | ast.FunctionDef(name=name):
            # A built-in's name is refused even where the program binds it, which ends all aliases.
            used = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
            if name.startswith("__") or (
                hasattr(builtins, name) and not (used and name in BUILT_INS)
            ):
                yield (
                    "built-ins",
                    f"the name {name} is not allowed (only uses of {', '.join(BUILT_INS)})",
                )


def _is_position(node: ast.expr, names: set[str]) -> bool:
    """Whether this is a whole number, whatever the input."""
    match node:
        case ast.Constant(int()) | ast.BinOp() | ast.UnaryOp():
            return True
        case ast.Call(ast.Name("len") | ast.Attribute(attr="index")):
            return True
        case ast.Name(name):
            return name in names
        case ast.NamedExpr(value=value):
            return _is_position(value, names)
    return False


def _position_names(tree: ast.Module) -> set[str]:
    """The names that are given nothing but positions, anywhere in the program."""
    values: dict[ast.AST, ast.expr] = {}  # a place that binds a name -> what it is given

    def pair(target: ast.expr, value: ast.expr) -> None:
        values[target] = value
        if not (isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)):
            return
        if not any(isinstance(each, ast.Starred) for each in (*target.elts, *value.elts)):
            for inner in zip(target.elts, value.elts, strict=False):
                pair(*inner)

    bindings: list[tuple[str, ast.AST]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    pair(target, value)
            case ast.NamedExpr(target, value):
                pair(target, value)
            case ast.AugAssign(target):
                pair(target, ast.Constant(0))  # the only lawful operators give numbers
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                bindings.append((name, node))

    names = {name for name, _ in bindings}
    while others := {
        name
        for name, place in bindings
        if name in names and not (place in values and _is_position(values[place], names))
    }:
        names -= others
    return names


def _binds_solve(statement: ast.stmt) -> bool:
    match statement:
        case ast.FunctionDef("solve") | ast.Assign([ast.Name("solve")]):
            return True
    return False
