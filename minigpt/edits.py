"""Which functions and constants of the formulas have been replaced, as in a notebook."""

import inspect
import sys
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


def replaced() -> Edits:
    now = {(module, name): getattr(sys.modules[module], name) for module, name in IMPORTED}
    return {place: value for place, value in now.items() if value is not IMPORTED[place]}


def apply(edits: Edits) -> None:
    """Makes the edits of another process in this one."""
    for (module, name), value in edits.items():
        setattr(sys.modules[module], name, value)
