"""Which libraries made a run. A new NumPy may draw other random numbers, as an edit would."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from minigpt import backend


def in_use(device: str) -> dict[str, str | None]:
    versions = {"python": platform.python_version(), "minigpt-listops": _own_version()}
    for library in np, backend.module(device):
        versions[library.__name__] = library.__version__
    return versions


@cache
def _own_version() -> str | None:
    with suppress(metadata.PackageNotFoundError):  # run from a checkout
        return metadata.version("minigpt-listops")
    return None


def numpy_of(stored: Mapping[str, Any]) -> str | None:
    """The NumPy in a record, a checkpoint or a model's notes. The last two once lacked it."""
    versions = stored.get("versions")
    return versions.get("numpy") if isinstance(versions, dict) else None


def difference(part: str, made_with: str | None) -> str:
    """Says that a run's fingerprint is not today's in this part, with NumPy if that may be why."""
    cause = f"the code that made it differs from this code in the {part}"
    if made_with == np.__version__:
        return cause
    theirs = f"NumPy {made_with}" if made_with else "a NumPy that it does not name"
    return f"{cause} (it had {theirs}, and this is NumPy {np.__version__})"
