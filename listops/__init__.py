"""ListOps: nested operations on digits. docs/data.md describes the language and its files."""

from listops.equations import equation, prompt_of, steps
from listops.exhaustive import every
from listops.expressions import Expression, Node, evaluate
from listops.generator import generate, held_out, split_of
from listops.operations import Task
from listops.parser import parse
from listops.readers.expressions import Row, read
from listops.readers.tables import read_table
from listops.tokens import decode, encode

__all__ = [
    "Expression",
    "Node",
    "Row",
    "Task",
    "decode",
    "encode",
    "equation",
    "evaluate",
    "every",
    "generate",
    "held_out",
    "parse",
    "prompt_of",
    "read",
    "read_table",
    "split_of",
    "steps",
]
