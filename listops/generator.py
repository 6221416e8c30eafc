"""Random expressions, as text in symbols, and the split that each one belongs to."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import islice

from listops.errors import BadInput
from listops.expressions import DIGITS, MAX_LINE, MAX_NESTING, Expression
from listops.operations import Task, as_task, stream
from listops.parser import parse

NESTING_CHANCE = 0.25
FRUITLESS_DRAWS = 100_000  # in a row, before a search gives up
MAX_DISTINCT = 50_000_000  # each is remembered, in about 100 bytes
SPLITS = ("train", "validation", "test")
SPLIT_OF_TENTH = ("train",) * 8 + ("validation", "test")


class RanOut(BadInput):
    """There are fewer expressions of the kind than were asked for."""


def split_of(expression: Expression | str) -> str:
    """Train, validation or test, from the tree alone. A text may be in any notation."""
    return split_of_symbols(str(parse(str(expression))))


def split_of_symbols(text: str) -> str:
    """Internal, and quicker: for what is known to be an expression in symbols."""
    digest = blake2b(text.encode(), digest_size=8).digest()
    return SPLIT_OF_TENTH[int.from_bytes(digest) % 10]


def generate(
    task: Task | str,
    count: int,
    *,
    seed: int = 0,
    depth: int = 2,
    operands: int = 3,
    split: str | None = None,
    unique: bool = False,
    keep: Callable[[str], bool] | None = None,
) -> Iterator[str]:
    """`count` expressions. One that `keep` rejects is drawn again."""
    task = as_task(task)
    _check(count, depth, operands, split)
    if unique:
        _require_distinct(task, count, depth, operands)
    draw = _drawer(task.symbols, operands, stream(seed, "expressions"))
    return _search(lambda: draw(depth), count, split, unique, keep)


def held_out(
    task: Task | str,
    count: int,
    *,
    split: str = "test",
    depth: int = 2,
    operands: int = 3,
    seed: int = 0,
) -> list[str]:
    """A test or validation set: distinct expressions, all nested unless the depth is 1.

    Left to the generator, a task with few expressions would run short of small ones and get a
    harder set. So the trees' shapes come from one sample that is the same for every task, which
    fixes a quota for each number of operations, and only operators and digits are drawn here.
    """
    return draw_held_out(as_task(task), count, split, depth, operands, seed)


def draw_held_out(
    task: Task, count: int, split: str, depth: int, operands: int, seed: int = 0,
    tick: Callable[[], object] = lambda: None,
) -> list[str]:  # fmt: skip
    """Internal. `tick` hears of each expression twice: its shape, and then its digits."""
    _check(count, depth, operands, split)
    _require_distinct(task, count, depth, operands)
    draw = _drawer("?", operands, stream(0, "shapes"))
    sample = (shape for shape in iter(lambda: draw(depth), "") if depth == 1 or "(" in shape[1:])
    shapes_by_size = defaultdict(list)
    for shape in islice(sample, count):
        shapes_by_size[shape.count("(")].append(shape)
        tick()

    random = stream(seed, split)
    found: list[str] = []
    for size, shapes in sorted(shapes_by_size.items()):
        try:
            fill = _filler(shapes, task.symbols, random)
            for text in _search(fill, len(shapes), split, True, None):
                found.append(text)
                tick()
        except RanOut:
            raise RanOut(
                f"a {split} set of {count:,} needs {len(shapes):,} distinct expressions of {size} "
                f"operation(s); {task.name} at depth {depth} with {operands} operands has too few"
            ) from None
    # Shuffled, so that the start of the set is a fair sample of it.
    return sorted(found, key=lambda _: random())


def _drawer(symbols: str, operands: int, random: Callable[[], float]) -> Callable[[int], str]:
    openings = ["(" + symbol for symbol in symbols]
    choices = len(openings)

    def draw(depth: int) -> str:
        text = openings[int(choices * random())]
        for _ in range(2 + int((operands - 1) * random())):
            if depth > 1 and random() < NESTING_CHANCE:
                text += draw(depth - 1)
                if len(text) > MAX_LINE:
                    raise BadInput(
                        f"an expression grew past the limit of {MAX_LINE:,} characters; "
                        "lower the depth or the operands"
                    )
            else:
                text += DIGITS[int(10 * random())]
        return text + ")"

    return draw


def _filler(shapes: list[str], symbols: str, random: Callable[[], float]) -> Callable[[], str]:
    """Draws one of the shapes, such as (?41(?07)), with new operators and digits."""
    options = {"(": "(", ")": ")", "?": symbols} | dict.fromkeys(DIGITS, DIGITS)

    def fill() -> str:
        slots = map(options.__getitem__, shapes[int(len(shapes) * random())])
        return "".join([s if len(s) == 1 else s[int(len(s) * random())] for s in slots])

    return fill


def _search(
    draw: Callable[[], str],
    count: int,
    split: str | None,
    unique: bool,
    keep: Callable[[str], bool] | None,
) -> Iterator[str]:
    seen: set[str] = set()
    for found in range(count):
        for _ in range(FRUITLESS_DRAWS):
            text = draw()
            if text in seen or (split and split_of_symbols(text) != split):
                continue
            if keep is None or keep(text):
                break
        else:
            raise RanOut(
                f"found only {found:,} of {count:,} {'distinct ' if unique else ''}expressions: "
                f"{FRUITLESS_DRAWS:,} draws in a row gave no new one that fits"
            )
        if unique:
            seen.add(text)
        yield text


def _require_distinct(task: Task, count: int, depth: int, operands: int) -> None:
    if count > (most := _distinct(len(task.symbols), depth, operands, count)):
        raise RanOut(
            f"{task.name} has only {most:,} distinct expressions at depth {depth} with "
            f"{operands} operands, and {count:,} were asked for"
        )
    if count > MAX_DISTINCT:
        raise BadInput(f"distinct expressions are limited to {MAX_DISTINCT:,}, not {count:,}")


def _distinct(operations: int, depth: int, operands: int, enough: int) -> int:
    """How many expressions there are, counted no further than past `enough`."""
    total = 0
    for _ in range(depth):
        kinds_of_operand, total = 10 + total, 0
        for count in range(2, operands + 1):
            total += operations * int(kinds_of_operand**count)
            if total > enough:
                return total
    return total


def _check(count: int, depth: int, operands: int, split: str | None) -> None:
    if count < 1:
        raise BadInput(f"count must be at least 1, not {count}")
    if not 1 <= depth <= MAX_NESTING:
        raise BadInput(f"depth must be from 1 to {MAX_NESTING}, not {depth}")
    if not 2 <= operands <= MAX_LINE:
        raise BadInput(f"operands must be from 2 to {MAX_LINE:,}, not {operands}")
    if split is not None and split not in SPLITS:
        raise BadInput(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
