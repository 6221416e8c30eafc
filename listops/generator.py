"""Random expressions, as text in symbols, and the split that each one belongs to."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import accumulate, islice
from math import floor

from listops.digits import CHARACTERS, MODULUS
from listops.errors import BadInput
from listops.expressions import MAX_LINE, MAX_NESTING, Expression, in_symbols
from listops.operations import Task, as_task
from listops.parser import parse
from listops.rules import stream

NESTING_CHANCE = 0.25
MAX_REJECTIONS = 100_000  # in a row, before a search gives up
FEW = 1_000  # expressions in a held-out set
MAX_DISTINCT = 50_000_000  # each is remembered, in about 100 bytes
SPLITS = ("train", "validation", "test")
SPLIT_OF_TENTH = ("train",) * 8 + ("validation", "test")
Weights = tuple[float, ...]  # one for each digit


class RanOut(BadInput):
    """There are fewer expressions of the kind than were asked for."""


def split_of(expression: Expression | str, modulus: int | None = None) -> str:
    """An expression's split, which depends on its tree alone. A text is read by `parse`."""
    return split_of_symbols(in_symbols(parse(in_symbols(expression), modulus)))


def split_of_symbols(text: str) -> str:
    """Internal. `split_of` without parsing, for an expression in symbols."""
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
    digit_weights: Iterable[float] | None = None,
) -> Iterator[str]:
    """`count` expressions. One that `keep` rejects is drawn again.

    Digits are drawn in proportion to their weights, which are equal by default.
    """
    task = as_task(task)
    _check(count, depth, operands, split)
    weights = checked_weights(digit_weights, task.modulus)
    if unique:
        _require_distinct(task, weights, count, depth, operands)
    draw = _expression_sampler(task.symbols, weights, operands, stream(seed, "expressions"))
    return _rejection_sample(lambda: draw(depth), count, split, unique, keep)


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
    tick: Callable[[], object] = lambda: None, digit_weights: Weights | None = None,
) -> list[str]:  # fmt: skip
    """Internal. `held_out`, calling `tick` twice an expression: for its shape and its digits."""
    _check(count, depth, operands, split)
    weights = checked_weights(digit_weights, task.modulus)
    _require_distinct(task, weights, count, depth, operands)
    sample = held_out_shapes(depth, operands)
    shapes_by_size = defaultdict(list)
    for shape in islice(sample, count):
        shapes_by_size[shape.count("(")].append(shape)
        tick()

    random = stream(seed, split)
    found: list[str] = []
    for size, shapes in sorted(shapes_by_size.items()):
        wanted = len(shapes)
        if (
            task.modulus < MODULUS
            and count < FEW
            and _expected_count(shapes, task, split) < 2 * wanted + 20
        ):
            # With few digits, the few shapes of a small set have too few expressions of their own.
            shapes += [shape for shape in islice(sample, FEW) if shape.count("(") == size]
        about = _expected_count(shapes, task, split)
        too_few = RanOut(
            f"a {split} set of {count:,} needs {wanted:,} distinct expressions of {size} "
            f"operation(s); {_named(task)} at depth {depth} with {operands} operands has too few"
            + f", about {about:,.0f}"
            * (about < wanted)
        )
        if wanted > about + 6 * math.sqrt(about) + 6:  # beyond any luck of the hash
            raise too_few
        try:
            fill = _shape_sampler(shapes, task.symbols, weights, random)
            for text in _rejection_sample(fill, wanted, split, True, None):
                found.append(text)
                tick()
        except RanOut:
            raise too_few from None
    # Shuffled, so that the start of the set is a fair sample of it.
    return sorted(found, key=lambda _: random())


def held_out_shapes(depth: int, operands: int) -> Iterator[str]:
    """Internal. The shapes, such as (?00(?00)), from the first of which a held-out set is made."""
    _check(1, depth, operands, None)
    draw = _expression_sampler("?", (1,), operands, stream(0, "shapes"))
    return (shape for shape in iter(lambda: draw(depth), "") if depth == 1 or "(" in shape[1:])


def _expected_count(shapes: list[str], task: Task, split: str) -> float:
    """How many expressions of these shapes the split has, on average."""
    choices = (len(task.symbols) ** s.count("?") * task.modulus ** s.count("0") for s in {*shapes})
    return min(sum(choices), 10**18) * SPLIT_OF_TENTH.count(split) / len(SPLIT_OF_TENTH)


def checked_weights(given: Iterable[float] | None, modulus: int) -> Weights:
    weights = (1.0,) * modulus if given is None else tuple(map(float, given))
    if len(weights) != modulus:
        raise BadInput(f"modulus {modulus} needs {modulus} digit weights, not {len(weights)}")
    for value, weight in enumerate(weights):
        if not 0 <= weight < math.inf:
            raise BadInput(
                f"digit weights must be finite and not negative, but that of {value} is {weight:g}"
            )
    if not any(weights):
        raise BadInput("the digit weights are all 0, so no digit can be drawn")
    return weights


def weights_from_text(text: str) -> Weights:
    try:
        return tuple(map(float, text.strip("[] ").replace(",", " ").split()))
    except ValueError:
        raise BadInput(f"digit weights are numbers, as in 4,1,1, not {text!r:.60}") from None


def _digit_sampler(weights: Weights, random: Callable[[], float]) -> Callable[[], str]:
    if len(set(weights)) == 1:  # what follows would draw the same, more slowly
        M = float(len(weights))
        return lambda: CHARACTERS[floor(M * random())]
    *ends, total = accumulate(weight / max(weights) for weight in weights)
    return lambda: CHARACTERS[bisect_right(ends, total * random())]


def _expression_sampler(
    symbols: str, weights: Weights, operands: int, random: Callable[[], float]
) -> Callable[[int], str]:
    openings = ["(" + symbol for symbol in symbols]
    choices, digit = len(openings), _digit_sampler(weights, random)

    def draw(depth: int) -> str:
        text = openings[floor(choices * random())]
        for _ in range(2 + floor((operands - 1) * random())):
            if depth > 1 and random() < NESTING_CHANCE:
                text += draw(depth - 1)
                if len(text) > MAX_LINE:
                    raise BadInput(
                        f"an expression grew past the limit of {MAX_LINE:,} characters; "
                        "lower the depth or the operands"
                    )
            else:
                text += digit()
        return text + ")"

    return draw


def _shape_sampler(
    shapes: list[str], symbols: str, weights: Weights, random: Callable[[], float]
) -> Callable[[], str]:
    """Draws one of the shapes, such as (?00(?00)), with new operators and digits."""
    slots = {"0": _digit_sampler(weights, random)}
    slots["?"] = lambda: symbols[floor(len(symbols) * random()) if len(symbols) > 1 else 0]

    def fill() -> str:
        shape = shapes[floor(len(shapes) * random())]
        return "".join([slots[each]() if each in slots else each for each in shape])

    return fill


def _rejection_sample(
    draw: Callable[[], str],
    count: int,
    split: str | None,
    unique: bool,
    keep: Callable[[str], bool] | None,
) -> Iterator[str]:
    seen: set[str] = set()
    for found in range(count):
        for _ in range(MAX_REJECTIONS):
            text = draw()
            if text in seen or (split and split_of_symbols(text) != split):
                continue
            if keep is None or keep(text):
                break
        else:
            raise RanOut(
                f"found only {found:,} of {count:,} {'distinct ' if unique else ''}expressions: "
                f"{MAX_REJECTIONS:,} draws in a row gave no new one that fits"
            )
        if unique:
            seen.add(text)
        yield text


def _named(task: Task) -> str:
    return task.name + f" mod {task.modulus}" * (task.modulus != MODULUS)


def _require_distinct(task: Task, weights: Weights, count: int, depth: int, operands: int) -> None:
    digits = sum(weight > 0 for weight in weights)
    if count > (most := _count_distinct(len(task.symbols), digits, depth, operands, count)):
        raise RanOut(
            f"{_named(task)} has only {most:,} distinct expressions at depth {depth} with "
            f"{operands} operands, and {count:,} were asked for"
        )
    if count > MAX_DISTINCT:
        raise BadInput(f"distinct expressions are limited to {MAX_DISTINCT:,}, not {count:,}")


def _count_distinct(operations: int, digits: int, depth: int, operands: int, enough: int) -> int:
    """How many expressions there are, counted no further than past `enough`."""
    total = 0
    for _ in range(depth):
        kinds_of_operand, total = digits + total, 0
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
