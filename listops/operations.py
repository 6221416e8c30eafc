"""What the operators mean. A new operation is one more line in OPERATIONS."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from numbers import Integral
from random import Random
from typing import NamedTuple, TypeVar

from listops.errors import BadInput

Item = TypeVar("Item")
Rule = Callable[[Sequence[int]], int]  # the operands' digits -> the operation's value
Order = Sequence[int]  # the ten digits, smallest first
Table = Sequence[int]  # 100 digits: a·b stands at 10a + b

NATURAL = range(10)
SUMS = [(a + b) % 10 for a in range(10) for b in range(10)]
PRODUCTS = [(a * b) % 10 for a in range(10) for b in range(10)]


def largest(order: Order) -> Rule:
    return lambda digits: max(digits, key=order.index)


def smallest(order: Order) -> Rule:
    return lambda digits: min(digits, key=order.index)


def middle(order: Order, median: str) -> Rule:
    """Of an even count, the upper or the lower of the middle two."""
    shift = 1 if median == "lower" else 0
    return lambda digits: sorted(digits, key=order.index)[(len(digits) - shift) // 2]


def floored_median(digits: Sequence[int]) -> int:
    """The original dataset's MED: of an even count, the floor of the mean of the middle two."""
    ranked = sorted(digits)
    return (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) // 2


def fold(table: Table) -> Rule:
    return lambda digits: reduce(lambda a, b: table[10 * a + b], digits)


def stream(seed: int, purpose: str) -> Callable[[], float]:
    """Uniform numbers. Only `random` is promised to stay the same across versions of Python."""
    return Random(f"{purpose} {seed}").random


def shuffled(items: Iterable[Item], seed: int, purpose: str) -> list[Item]:
    random = stream(seed, purpose)
    return sorted(items, key=lambda _: random())


def random_order(seed: int, purpose: str) -> Order:
    return shuffled(NATURAL, seed, f"{purpose} order")


def random_table(seed: int, purpose: str) -> Table:
    random = stream(seed, f"{purpose} table")
    return [int(10 * random()) for _ in range(100)]


def symmetric(table: Table) -> Table:
    return [table[10 * min(a, b) + max(a, b)] for a in range(10) for b in range(10)]


class Operation(NamedTuple):
    symbol: str
    rule: Callable[[int, str], Rule]  # (table seed, median) -> rule


OPERATIONS = {
    "max": Operation("+", lambda seed, m: largest(NATURAL)),
    "min": Operation("-", lambda seed, m: smallest(NATURAL)),
    "med": Operation("/", lambda seed, m: middle(NATURAL, m)),
    "sum": Operation("%", lambda seed, m: fold(SUMS)),
    "prod": Operation("*", lambda seed, m: fold(PRODUCTS)),
    "max-random": Operation("+", lambda seed, m: largest(random_order(seed, "max"))),
    "min-random": Operation("-", lambda seed, m: smallest(random_order(seed, "min"))),
    "med-random": Operation("/", lambda seed, m: middle(random_order(seed, "med"), m)),
    "sum-random": Operation("%", lambda seed, m: fold(random_table(seed, "sum"))),
    "sum-uniform": Operation("%", lambda seed, m: fold(shuffled(SUMS, seed, "uniform table"))),
    "max-shared": Operation("+", lambda seed, m: largest(random_order(seed, "shared"))),
    "med-shared": Operation("/", lambda seed, m: middle(random_order(seed, "shared"), m)),
    "sum-symmetric": Operation("%", lambda seed, m: fold(symmetric(random_table(seed, "both")))),
    "med-floor": Operation("~", lambda seed, m: floored_median),
}

# What each symbol means where no task says otherwise: the first operation that has it.
STANDARD_NAMES = {operation.symbol: name for name, operation in reversed(OPERATIONS.items())}


@dataclass(frozen=True)
class Task:
    """A set of operations, such as Task("max,med,sum"). It gives the symbols their meaning."""

    name: str
    table_seed: int = 0
    median: str = "upper"

    def __post_init__(self) -> None:
        if self.median not in ("upper", "lower"):
            raise BadInput(f"median must be upper or lower, not {self.median!r}")
        by_symbol: dict[str, str] = {}
        for word in self.name.lower().replace("all3", "max,med,sum").split(","):
            name = word.strip()
            if name not in OPERATIONS:
                raise BadInput(
                    f"unknown operation {name!r} in task {self.name!r}; "
                    f"choose from {', '.join(OPERATIONS)}"
                )
            symbol = OPERATIONS[name].symbol
            if symbol in by_symbol:
                raise BadInput(
                    f"task {self.name!r} has two operations of the symbol {symbol}: "
                    f"{by_symbol[symbol]} and {name}"
                )
            by_symbol[symbol] = name
        in_order = [name for name in OPERATIONS if name in by_symbol.values()]
        object.__setattr__(self, "name", ",".join(in_order))

    @property
    def operations(self) -> tuple[str, ...]:
        return tuple(self.name.split(","))

    @property
    def symbols(self) -> str:
        return "".join(OPERATIONS[name].symbol for name in self.operations)

    def apply(self, symbol: str, digits: Sequence[int]) -> int:
        """The value of one operation."""
        rule = _rules(self).get(symbol)
        if rule is None:
            usual = f" ({STANDARD_NAMES[symbol]})" if symbol in STANDARD_NAMES else ""
            raise BadInput(f"the operator {symbol!r}{usual} is not in the task {self.name}")
        if not (checked := list(map(digit, digits))):
            raise BadInput(f"the operator {symbol!r} has no operands")
        return digit(rule(checked))


def as_task(task: Task | str) -> Task:
    return Task(task) if isinstance(task, str) else task


def digit(value: object) -> int:
    """From any kind of integer, NumPy's too."""
    if type(value) is not int and isinstance(value, Integral) and not isinstance(value, bool):
        value = int(value)
    if type(value) is not int or value not in NATURAL:
        raise BadInput(f"operands and results are whole numbers from 0 to 9, not {value!r:.20}")
    return value


@lru_cache(maxsize=256)
def _rules(task: Task) -> dict[str, Rule]:
    operations = [OPERATIONS[name] for name in task.operations]
    return {symbol: rule(task.table_seed, task.median) for symbol, rule in operations}


def completed(task: Task) -> Task:
    """The task, with the standard meaning for every symbol that it does not use."""
    others = [name for symbol, name in STANDARD_NAMES.items() if symbol not in task.symbols]
    return replace(task, name=",".join([*task.operations, *others]))


STANDARD = completed(Task("max"))
