"""A GPU ends a small step sooner than the host can call its kernels. So the calls are recorded
once for each shape, as a CUDA graph, which is then replayed with one call."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from typing import Any

from minigpt.backend import Array, module, to_host, total_memory
from minigpt.kernels.launch import blocks

Step = Callable[..., tuple[Array, ...]]
_steps: dict[Hashable, Step] = {}
_lock = threading.Lock()  # all graphs work in one arena


def replayed(step: Step, key: Hashable, *given: Array) -> tuple[Array, ...]:
    """`step(*given)`. It must depend on nothing else but `key`, and never wait for the device."""
    key = key, *((x.shape, x.dtype) for x in given)
    with _lock:
        if key in _steps:
            return _steps[key](*given)
        _steps[key], expected = step, step(*given)
        with suppress(MemoryError, RuntimeError):  # it is too large, or CUDA cannot record it
            replay = _recorded(step, given)
            pairs = zip(replay(*given), expected, strict=True)
            if all(to_host(x).tobytes() == to_host(y).tobytes() for x, y in pairs):
                _steps[key] = replay
        return expected


@cache
def _arena() -> Array:
    """A graph holds addresses, so its arrays must stay. A step that needs more is slow anyway."""
    arena: Array = module("gpu").empty(total_memory("gpu") // 32, "uint8")
    return arena


def _recorded(step: Step, given: tuple[Array, ...]) -> Step:
    cupy, used = module("gpu"), 0

    def allocate(size: int) -> Any:
        nonlocal used
        start, used = used, used + 512 * blocks(size, 512)
        if used > arena.size:
            raise MemoryError
        return arena[start:].data

    stream, arena = cupy.cuda.Stream(non_blocking=True), _arena()
    with stream, cupy.cuda.using_allocator(allocate):
        inputs = [cupy.empty(x.shape, x.dtype) for x in given]
        stream.begin_capture()
        try:
            outputs = step(*inputs)
        finally:
            graph = stream.end_capture()

    def replay(*given: Array) -> tuple[Array, ...]:
        for place, x in zip(inputs, given, strict=True):
            place[...] = x
        graph.launch()
        return tuple(x.copy() for x in outputs)

    return replay
