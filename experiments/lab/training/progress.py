"""For work that is usually quick, but has no bound: a bar with the time left, if it lasts."""

from typing import Any

from tqdm import tqdm

DELAY = 3.0  # seconds


def bar(what: str, total: int | None = None, unit: str = " equations") -> "tqdm[Any]":
    return tqdm(None, what, total, False, unit=unit, unit_scale=True, mininterval=1, delay=DELAY)
