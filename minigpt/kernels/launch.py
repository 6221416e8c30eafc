"""Compiling and starting kernels. CuPy keeps what it has compiled on disk."""

from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from minigpt.backend import Array, module

THREADS = 128  # in a block, where each thread works alone
TYPES = {"float32": "float", "float64": "double"}


def source(file: str, dtype: np.dtype[Any], **sizes: Any) -> str:
    """A file's text, for one precision and the sizes that it wants to know when it is compiled."""
    defined = {"F": TYPES[dtype.name], **sizes}
    folder = resources.files("minigpt.kernels")
    texts = [(folder / name).read_text("utf-8") for name in ("common.cuh", file)]
    return "".join([*(f"#define {name} {value}\n" for name, value in defined.items()), *texts])


@cache
def kernel(file: str, name: str, dtype: np.dtype[Any], **sizes: Any) -> Any:
    return module("gpu").RawKernel(source(file, dtype, **sizes), name, options=("-std=c++17",))


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def for_each(compiled: Any, R: int, count: int, *arguments: Any) -> None:
    """Launches a thread for each of `count` things in each of R runs."""
    compiled((blocks(count, THREADS), R), (THREADS,), arguments)


def empty(like: Array, *shape: int) -> Array:
    result: Array = module("gpu").empty(shape, like.dtype)
    return result


def dense(x: Array, dtype: Any = None) -> Array:
    """x as a contiguous array, since kernels work out addresses from shapes."""
    result: Array = module("gpu").ascontiguousarray(x, dtype)
    return result


def by_run(x: Array) -> tuple[Array, int]:
    """A tensor and the step from one run's part to the next: weights are views of one buffer."""
    if not x[0].flags.c_contiguous:
        x = dense(x)
    return x, x.strides[0] // x.itemsize
