"""Which functions and constants have been replaced, as in a notebook."""

import inspect
import sys
from functools import cache
from typing import Any

from minigpt import adam, decode, layers, transformer, variants

Edits = dict[tuple[str, str], Any]  # (module, name) -> what stands there

IMPORTED: Edits = {
    (module.__name__, name): value
    for module in (layers, transformer, adam, variants, decode)
    for name, value in vars(module).items()
    if isinstance(value, float)
    or (inspect.isfunction(value) and value.__module__ == module.__name__)
}

# By the ids of all that stood in some modules: its version, and the objects, so no id is reused.
_VERSIONS: dict[tuple[int, ...], tuple[int, list[object]]] = {}


def replaced() -> Edits:
    """The edits to the formulas."""
    now = {(module, name): getattr(sys.modules[module], name) for module, name in IMPORTED}
    return {place: value for place, value in now.items() if value is not IMPORTED[place]}


def apply(edits: Edits) -> None:
    """Makes the edits of another process in this one."""
    for (module, name), value in edits.items():
        setattr(sys.modules[module], name, value)


def version(*packages: str) -> int:
    """A number for a cache's key, which changes if anything in these modules or packages is
    replaced, and comes back if that is undone."""
    values: list[object] = []
    for namespace, names in _namespaces(packages):
        values += map(namespace.get, names)
    number, _ = _VERSIONS.setdefault(tuple(map(id, values)), (len(_VERSIONS), values))
    return number


@cache
def _namespaces(packages: tuple[str, ...]) -> list[tuple[Any, list[str]]]:
    """Those of the modules and their classes, each with the names that it had at first."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(packages)]
    classes = {
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__.startswith(packages)
    }
    return [(vars(owner), list(vars(owner))) for owner in [*modules, *classes]]
