"""For work that is usually quick, but has no bound: a bar with the time left, if it lasts."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
DELAY = 3.0  # seconds


def bar(what: str, total: int | None = None, unit: str = " equations") -> "tqdm[Any]":
    return tqdm(None, what, total, False, unit=unit, unit_scale=True, mininterval=1, delay=DELAY)


def over(items: Sequence[Item], what: str, unit: str = " equations") -> Iterator[Item]:
    with bar(what, len(items), unit) as shown:
        for item in items:
            yield item
            shown.update()
