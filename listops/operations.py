"""What the operators mean. A new operation is one more line at the end of OPERATIONS."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from operator import add, itemgetter, mul
from typing import NamedTuple

from listops.digits import MODULUS, checked_modulus, digit
from listops.errors import BadInput
from listops.rules import (
    Order,
    Rule,
    Table,
    alternating_sum,
    floored_median,
    fold,
    largest,
    latin_square,
    middle,
    random_order,
    random_table,
    shuffled,
    smallest,
    symmetric,
    tabulated,
)

Rows = tuple[tuple[int, ...], ...]  # a user's table: a·b is rows[a][b]


class Operation(NamedTuple):
    symbol: str
    rule: Callable[["Task"], Rule]


def _order(task: "Task", purpose: str) -> Order:
    return random_order(task.modulus, task.table_seed, purpose)


def _table(task: "Task", purpose: str) -> Table:
    return random_table(task.modulus, task.table_seed, purpose)


def _modular(task: "Task", operator: Callable[[int, int], int]) -> Table:
    return tabulated(task.modulus, lambda a, b: operator(a, b) % task.modulus)


def _shuffled_sums(task: "Task") -> Table:
    return shuffled(_modular(task, add), task.table_seed, "uniform table")


OPERATIONS = {
    "max": Operation("+", lambda task: largest(range(task.modulus))),
    "min": Operation("-", lambda task: smallest(range(task.modulus))),
    "med": Operation("/", lambda task: middle(range(task.modulus), task.median)),
    "sum": Operation("%", lambda task: fold(_modular(task, add))),
    "prod": Operation("*", lambda task: fold(_modular(task, mul))),
    "max-random": Operation("+", lambda task: largest(_order(task, "max"))),
    "min-random": Operation("-", lambda task: smallest(_order(task, "min"))),
    "med-random": Operation("/", lambda task: middle(_order(task, "med"), task.median)),
    "sum-random": Operation("%", lambda task: fold(_table(task, "sum"))),
    "sum-uniform": Operation("%", lambda task: fold(_shuffled_sums(task))),
    "max-shared": Operation("+", lambda task: largest(_order(task, "shared"))),
    "med-shared": Operation("/", lambda task: middle(_order(task, "shared"), task.median)),
    "sum-symmetric": Operation("%", lambda task: fold(symmetric(_table(task, "both")))),
    "med-floor": Operation("~", lambda task: floored_median),
    "nadd": Operation("&", lambda task: alternating_sum(task.modulus)),
    "first": Operation("<", lambda task: itemgetter(0)),
    "last": Operation("@", lambda task: itemgetter(-1)),
    "sum-latin": Operation("%", lambda task: fold(latin_square(task.modulus, task.table_seed))),
    "table": Operation("#", lambda task: fold([*chain(*task.table or ())])),
}

# What each symbol means where no task says otherwise: the first operation that has it.
STANDARD_NAMES = {operation.symbol: name for name, operation in reversed(OPERATIONS.items())}


@dataclass(frozen=True, init=False)
class Task:
    """A set of operations, such as Task("max,med,sum"). It gives the symbols their meaning.

    `table` has M rows of M digits, and defines the operation `table`. Without a modulus, the task
    has that M, or else 10.
    """

    name: str
    table_seed: int
    median: str
    modulus: int
    table: Rows | None

    def __init__(
        self,
        name: str,
        table_seed: int = 0,
        median: str = "upper",
        modulus: int | None = None,
        table: Iterable[Iterable[int]] | None = None,
    ) -> None:
        if median not in ("upper", "lower"):
            raise BadInput(f"median must be upper or lower, not {median!r}")
        rows = None if table is None else _checked_rows(table)
        if modulus is None:
            modulus = len(rows) if rows else MODULUS
        modulus, name = checked_modulus(modulus), full_name(name)
        if rows and len(rows) != modulus:
            raise BadInput(f"the table has {len(rows)} rows, but the modulus is {modulus}")
        if rows is None and "table" in name.split(","):
            raise BadInput("the operation table needs its table: give --table FILE")
        vars(self).update(
            name=name, table_seed=table_seed, median=median, modulus=modulus, table=rows
        )

    @property
    def operations(self) -> tuple[str, ...]:
        return tuple(self.name.split(","))

    @property
    def symbols(self) -> str:
        return symbols_of(self.name)

    def apply(self, symbol: str, digits: Sequence[int]) -> int:
        """The value of one operation."""
        rule = _rules(self).get(symbol)
        if rule is None:
            usual = f" ({STANDARD_NAMES[symbol]})" if symbol in STANDARD_NAMES else ""
            raise BadInput(f"the operator {symbol!r}{usual} is not in the task {self.name}")
        if not (checked := [digit(each, self.modulus) for each in digits]):
            raise BadInput(f"the operator {symbol!r} has no operands")
        return digit(rule(checked), self.modulus)


def full_name(text: str) -> str:
    """A task's name, with its operations in the order of OPERATIONS however they were typed."""
    by_symbol: dict[str, str] = {}
    for word in text.lower().replace("all3", "max,med,sum").split(","):
        if (name := word.strip()) not in OPERATIONS:
            raise BadInput(
                f"unknown operation {name!r} in task {text!r}; choose from {', '.join(OPERATIONS)}"
            )
        if (symbol := OPERATIONS[name].symbol) in by_symbol:
            raise BadInput(
                f"task {text!r} has two operations of the symbol {symbol}: "
                f"{by_symbol[symbol]} and {name}"
            )
        by_symbol[symbol] = name
    return ",".join(name for name in OPERATIONS if name in by_symbol.values())


def symbols_of(name: str) -> str:
    """The operator symbols of a task, given its full name."""
    return "".join(OPERATIONS[each].symbol for each in name.split(","))


def _checked_rows(table: Iterable[Iterable[int]]) -> Rows:
    if isinstance(table, str):
        raise TypeError("a table is rows of numbers: call read_table on the file first")
    rows = [list(row) for row in table]
    M = checked_modulus(len(rows))
    for a, row in enumerate(rows):
        if len(row) != M:
            raise BadInput(f"the table has {M} rows, but row {a} has {len(row)} entries")
    try:
        return tuple(tuple(digit(entry, M) for entry in row) for row in rows)
    except BadInput as error:
        raise BadInput(f"in the table, {error}") from None


def as_task(task: Task | str) -> Task:
    return Task(task) if isinstance(task, str) else task


@lru_cache(maxsize=256)
def _rules(task: Task) -> dict[str, Rule]:
    return {OPERATIONS[name].symbol: OPERATIONS[name].rule(task) for name in task.operations}


def completed(task: Task) -> Task:
    """The task, with the standard meaning for every symbol that it does not use."""
    others = [name for symbol, name in STANDARD_NAMES.items() if symbol not in task.symbols]
    usable = [name for name in others if name != "table" or task.table]
    return replace(task, name=",".join([*task.operations, *usable]))


STANDARD = completed(Task("max"))
