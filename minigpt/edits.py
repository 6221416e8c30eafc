"""Which formulas have been edited: in their source, or by replacing them, as in a notebook."""

import hashlib
import inspect
import re
import sys
from functools import cache
from types import ModuleType
from typing import Any

from minigpt import adam, decode, layers, transformer, variants

Edits = dict[tuple[str, str], Any]  # (module, name) -> what stands there

# The `digest` of each source that the C and CUDA steps were written from.
SOURCES = {
    layers: "25e57f5d",
    transformer: "70a4b6e0",
    variants: "22986b51",
    decode: "a2a9aff7",
    adam: "4c31039d",
}
# What a step does not stand in for: the initial weights, docstrings, comments and layout.
UNUSED = re.compile(
    r'^def initial_weights.*?(?=^def )|""".*?"""|#[^\n]*|\s', re.DOTALL | re.MULTILINE
)

IMPORTED: Edits = {
    (module.__name__, name): value
    for module in SOURCES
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


def digest(module: ModuleType) -> str:
    code = UNUSED.sub("", inspect.getsource(module))
    return hashlib.sha256(code.encode()).hexdigest()[:8]


def first_edit(*modules: ModuleType) -> str:
    """Names an edit to these modules, if they have one. Comparing numbers would miss an edit that
    only watches, or that acts only on some inputs."""
    names = [module.__name__ for module in modules]
    for (name, function), value in replaced().items():
        if name in names and callable(value) and function != "initial_weights":
            return f"{function} has been replaced"
    for module in modules:
        if digest(module) != SOURCES[module]:
            return f"the source of {module.__name__} has been edited"
    return ""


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
