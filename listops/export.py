"""Labelled expressions for other programs, in the notations and layouts that `read` takes."""

import json
from collections.abc import Iterable, Iterator

from listops.equations import equation, steps
from listops.errors import BadInput
from listops.expressions import Expression, Node, evaluate
from listops.generator import split_of_symbols
from listops.operations import STANDARD_NAMES, Task
from listops.parser import parse

FORMATS = "lines", "tsv", "jsonl"
NOTATIONS = "symbols", "calls", "original"
ORIGINAL_NAMES = {"max": "MAX", "min": "MIN", "med-floor": "MED", "sum": "SM"}


def lines(
    texts: Iterable[str], task: Task, format: str, notation: str, with_steps: bool
) -> Iterator[str]:
    """A file's lines, for expressions in symbols. Only equations in symbols have steps."""
    names = _names(task, notation)
    if format == "tsv":
        yield "Source\tTarget"
    for text in texts:
        if (format, notation) == ("lines", "symbols"):
            yield equation(text, task, with_steps)
            continue
        tree = parse(text, task.modulus)
        source = text if notation == "symbols" else _written(tree, names, notation)
        label = evaluate(tree, task)
        if format == "jsonl":
            yield json.dumps({"Source": source, "Target": label})
        else:
            yield f"{source}\t{label}" if format == "tsv" else f"{source}={label}"


def shows_held_out(text: str, task: Task) -> bool:
    """Whether a step of this expression could stand in a validation or test set."""
    nested = [step for step in steps(text, task) if step.count("(") > 1]
    return any(split_of_symbols(step) != "train" for step in nested)


def _names(task: Task, notation: str) -> dict[str, str]:
    """By symbol. Another program knows an operation by its name, which must mean what we mean."""
    if notation != "original":
        return STANDARD_NAMES
    for operation in task.operations:
        if operation not in ORIGINAL_NAMES:
            known = "max, min, sum and med-floor, which is its median"
            raise BadInput(f"the original notation has {known}, but not {operation}")
    return {x: ORIGINAL_NAMES[name] for x, name in zip(task.symbols, task.operations, strict=True)}


def _written(tree: Expression, names: dict[str, str], notation: str) -> str:
    if not isinstance(tree, Node):
        return str(tree)
    operands = [_written(each, names, notation) for each in tree.operands]
    if notation == "calls":
        return f"{names[tree.symbol]}({', '.join(operands)})"
    return f"[{names[tree.symbol]} {' '.join(operands)} ]"
