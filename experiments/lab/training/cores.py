"""One run on several cores: threads take a batch's micro-batches, and NumPy lets go of the GIL."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from experiments.lab.training.settings import Settings
from minigpt.backend import Array
from minigpt.stack import Map

# Tokens × width. In a smaller batch the threads spend what they gain on waiting for the GIL.
LEAST_FEATURES = 90_000
Share = Callable[[], int]  # how many cores a run may use just now


def available() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def spread(settings: Settings, share: int) -> Iterator[Callable[[Array], Map]]:
    """Gives a function from a batch's tokens to the `map` that should take its micro-batches."""
    count = 1 if settings.device == "gpu" else settings.threads or share
    least = 0 if settings.threads else LEAST_FEATURES / settings.width
    with pool(count) as threads:
        yield lambda tokens: threads.map if count > 1 and tokens.size >= least else map


def pool(count: int) -> ThreadPoolExecutor:
    """A thread starts only when there is work for it, and does not inherit NumPy's error state."""
    return ThreadPoolExecutor(count, initializer=partial(np.seterr, **np.geterr()))


def keep_freed_memory() -> None:
    """For a worker process. Dask's nanny has glibc hand every freed array back to the system, so
    that each temporary returns as fresh pages and a step takes twice as long."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # as in malloc.h
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 64 << 20)
