"""From settings, some with several values, to a run for each combination."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.sweeps import flags
from experiments.lab.training.settings import Settings
from listops.errors import BadInput

Axes = Mapping[str, Sequence[Any]]  # a setting -> its values

WIDTHS = (4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
GRIDS: dict[str, dict[str, Any]] = {
    "laptop": {"widths": WIDTHS[:8], "layers": [2], "seeds": 3},
    "repeats": {"widths": WIDTHS[:8], "layers": [2], "seeds": 3},
    "paper": {"widths": WIDTHS, "layers": range(1, 7), "seeds": 5},
    "paper-long": {"widths": sorted({*WIDTHS} - {12, 24}), "layers": range(2, 7), "seeds": 5},
}
MOST_RUNS = 100_000
PATHS = ("data", "table", "init_from")


def runs(shared: Mapping[str, Any], axes: Axes) -> list[Settings]:
    """`shared` may also hold `widths`, a list of `layers`, and a count of `seeds`. Those that
    neither it nor an axis gives are the protocol's, or a parent run's."""
    for name, values in axes.items():
        if not values:
            raise BadInput(f"{name} has no values")
        if name in records.BOOKKEEPING - {"protocol", *PATHS} and len(values) > 1:
            raise BadInput(f"{name} changes no result, so a sweep cannot vary it")
    _require_few(math.prod(map(len, axes.values())))
    cells = []
    for values in product(*axes.values()):
        own = {**shared, **dict(zip(axes, values, strict=True))}
        # A parent is looked for under the sweep's folder, and a worker may start in another.
        own |= {name: str(Path(own[name]).absolute()) for name in PATHS if own.get(name)}
        own = flags.with_table(own)
        cells.append((_sizes(own, axes), own))
    _require_few(sum(math.prod(map(len, sizes.values())) for sizes, _ in cells))
    planned = [
        flags.with_sources(**own | dict(zip(sizes, values, strict=True)))
        for sizes, own in cells
        for values in product(*sizes.values())
    ]
    flags.require_table_used({**shared, **axes}, planned)
    return planned


def _sizes(own: dict[str, Any], axes: Axes) -> Axes:
    """Takes them out of `own`."""
    usual = GRIDS.get(own.get("protocol", "laptop"), GRIDS["laptop"])
    usual = {"seeds": usual["seeds"]} if own.get("init_from") else usual
    sizes: dict[str, Sequence[Any]] = {}
    for name, key in ("seed", "seeds"), ("width", "widths"), ("layers", "layers"):
        if name in axes:
            sizes[name] = [own.pop(name)]
            own.pop(key, None)
        elif values := own.pop(key, usual.get(key)):
            sizes[name] = range(min(values, MOST_RUNS + 1)) if name == "seed" else values
    return sizes


def _require_few(count: int) -> None:
    if count > MOST_RUNS:
        raise BadInput(f"a grid is limited to {MOST_RUNS:,} runs")
