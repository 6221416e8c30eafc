"""A user's file of expressions or examples, as equations to train on."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import listops
from experiments.lab import examples, progress
from experiments.lab.settings import Settings, digest
from listops.digits import VALUES
from listops.errors import BadInput
from listops.expressions import with_plain_medians
from listops.readers.lines import at_line
from minigpt import backend

EVEN_MEDIAN = "the original MED of an even count is med-floor, for which a model has no token"
_READ: dict[str | None, list[str]] = {}  # by digest, since a pipe can be read only once
_SPLITS: dict[str | None, dict[str, tuple[str, ...]]] = {}


def digest_of(s: Settings) -> str:
    """Reads the file. A row that cannot be trained on as it stands is an error."""
    if s.examples is not None:
        file = Path(s.examples)  # a sweep asks for each run, so it is parsed once for each content
        content = digest(file.read_bytes()) if file.is_file() else object()
        return _parsed(s.examples, s.context, content)
    found, task = {}, s.task()
    for row in rows(str(s.data), task.modulus):
        with at_line(str(s.data), row.line):
            found[row.line] = _equation(row, task, s)
    line = max(found, key=lambda number: len(found[number]))
    if s.batching == "rows" and (longest := len(found[line])) > s.context:
        raise BadInput(
            f"{s.data}, line {line}: the equation has {longest:,} tokens, more than the context of "
            f"{s.context}; give --context {longest}, or use --batching windows"
        )
    return remember(list(found.values()))


@lru_cache(maxsize=64)
def _parsed(path: str, context: int, content: object) -> str:
    return remember(examples.shuffled(path, context))


def splits(s: Settings) -> dict[str, tuple[str, ...]]:
    """Of a run's examples."""
    if s.data_digest not in _SPLITS:
        _SPLITS[s.data_digest] = examples.splits(equations(s), str(s.examples))
    return _SPLITS[s.data_digest]


def remember(equations: list[str]) -> str:
    _READ[key := digest("\n".join(equations).encode())] = equations
    return key


def equations(s: Settings) -> list[str]:
    if s.data_digest not in _READ and digest_of(s) != s.data_digest:
        raise BadInput(f"{s.data or s.examples} has changed since this run was planned")
    return _READ[s.data_digest]


def rows(path: str, modulus: int) -> Iterator[listops.Row]:
    """A file's size is not known beforehand, so one that outgrows memory is refused on the way."""
    needed = checked = 0
    for row in progress.bar("reading", listops.read(path, modulus)):
        needed += 500 + 100 * len(str(row.expression))  # its tree, or its steps and scores
        if needed > checked + 2**28:
            backend.require_memory(checked := needed, "cpu", f"{path}, up to line {row.line},")
        yield row


def _equation(row: listops.Row, task: listops.Task, s: Settings) -> str:
    if isinstance(row.expression, int):
        raise BadInput("a digit alone has no operation to learn")
    text = str(with_plain_medians(row.expression, task))
    if "~" in text and "med" in task.operations:
        raise BadInput(EVEN_MEDIAN)
    equation = listops.equation(text, task, not s.no_steps)
    if row.label not in (None, answer := VALUES[equation[-2]]):
        raise BadInput(f"the label is {row.label}, but {task.name} gives {answer}")
    return equation
