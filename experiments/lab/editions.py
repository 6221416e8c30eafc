"""Whether a function or a constant has been replaced, as in a notebook, for caches to go by."""

import sys
from functools import cache
from itertools import chain
from typing import Any

OURS = "experiments.lab", "listops", "minigpt"
_SEEN: dict[tuple[int, ...], tuple[int, list[object]]] = {}  # kept, so that no id is used again


def edition() -> int:
    now = list(chain.from_iterable(map(space.get, names) for space, names in _spaces()))
    return _SEEN.setdefault(tuple(map(id, now)), (len(_SEEN), now))[0]


@cache
def _spaces() -> list[tuple[Any, list[str]]]:
    modules = [vars(module) for name, module in [*sys.modules.items()] if name.startswith(OURS)]
    classes = {x for space in modules for x in space.values() if isinstance(x, type)}
    ours = [vars(each) for each in classes if each.__module__.startswith(OURS)]
    return [(space, list(space)) for space in modules + ours]
