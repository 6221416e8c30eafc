"""How much memory there is to use, so that work which could never fit is refused at once."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from minigpt import backend

OWN_GROUPS, ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
GIB = 2**30


def require_memory(needed: int, device: str, what: str) -> None:
    """Raises MemoryError up front, since a system that overcommits would kill the process later."""
    limit = total_memory(device)
    if needed > limit:
        holder = "the GPU has" if device == "gpu" else "this process may use"
        amount = f"{needed / GIB:,.1f}" if needed < 100 * GIB else f"{needed // GIB:,}"
        raise MemoryError(f"{what} needs about {amount} GiB, and {holder} {limit / GIB:,.1f}")


def total_memory(device: str) -> int:
    """In bytes. To ask this of a GPU occupies it, if the card serves only one process."""
    if device == "gpu":
        return int(backend.module("gpu").cuda.Device().mem_info[1])
    return _of_host()


@cache
def _of_host() -> int:
    return int(min([psutil.virtual_memory().total, *_limits_of_job()]))


def _limits_of_job() -> Iterator[int]:
    """What a container or a job scheduler allows. Dask reads the same places, but only at the top
    of the control groups, and SLURM puts a job several levels below that."""
    if sys.platform != "linux":
        return
    resident, _ = psutil.Process().rlimit(psutil.RLIMIT_RSS)
    if resident > 0:
        yield resident
    for path in _limit_files():
        with suppress(OSError, ValueError):  # the file is absent, or says "max"
            yield int(path.read_bytes())


def _limit_files() -> Iterator[Path]:
    """Those of this process's control groups, and of each group that holds one of those."""
    lines = OWN_GROUPS.read_text("utf-8").splitlines() if OWN_GROUPS.exists() else []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        innermost = Path(group.lstrip("/"))
        for folder in innermost, *innermost.parents:
            if not controllers:  # version 2
                yield ALL_GROUPS / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield ALL_GROUPS / "memory" / folder / "memory.limit_in_bytes"
