"""Where arrays live: NumPy on the CPU, CuPy on a GPU.

The layers never ask. They call np.exp, np.matmul and the like, and NumPy hands each such call
to CuPy when its arrays are CuPy's. Only a new array needs to be told where to go.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np

from minigpt.errors import BadInput
from minigpt.layers import Array as Array

DEVICES = ("cpu", "gpu", "auto")

# Once the C library has seen a block this large freed, it keeps smaller ones for reuse.
# Otherwise each temporary goes back to the system and returns as fresh pages, to be faulted in.
np.empty(30 * 2**20, np.uint8)


def choose(device: str) -> str:
    """The device to use, cpu or gpu. For auto, a line on stderr says which."""
    if device not in DEVICES:
        raise BadInput(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
    if device == "cpu":
        return device
    obstacle = _no_gpu()
    if device == "auto":
        print(f"device: cpu ({obstacle})" if obstacle else "device: gpu", file=sys.stderr)
    elif obstacle:
        raise BadInput(f"the device gpu was asked for, but {obstacle}")
    return "cpu" if obstacle else "gpu"


def _no_gpu() -> str | None:
    try:
        return None if module("gpu").is_available() else "CuPy finds no GPU"
    except ImportError:
        return "CuPy is not installed, or cannot be imported: see the extras cuda12 and cuda13"
    except RuntimeError as error:  # what CuPy raises for a missing or outdated driver
        return f"CuPy cannot start: {error}"


def module(device: str) -> ModuleType:
    return np if device == "cpu" else importlib.import_module("cupy")


def device_of(x: Array) -> str:
    return "cpu" if isinstance(x, np.ndarray) else "gpu"


def to_device(x: Array, device: str) -> Array:
    result: Array = module(device).asarray(x)
    return result


def to_host(x: Any) -> Array:
    """A NumPy array. From a GPU this waits for the device, so no training step calls it."""
    return np.asarray(x.get() if hasattr(x, "__cuda_array_interface__") else x)
