"""Training steps, for one run or a stack of R runs of one shape."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from experiments.lab.batches import Batches
from experiments.lab.state import State, from_device, to_device

# Tokens × width. In a smaller batch, threads spend what they gain on waiting for the GIL.
LEAST_FOR_THREADS = 90_000


def take_steps(
    states: Sequence[State],
    batches: Batches,
    origins: Mapping[int, float],
    end: int,
    cores: int = 1,
    tick: Callable[[], object] = lambda: None,
) -> None:
    """Trains runs that stand at one step until they have taken `end`."""
    s, (stack, adam) = states[0].settings, to_device(states)
    threads = 1 if s.device == "gpu" else s.threads or cores
    losses, seen = [], np.zeros(len(states), int)
    with ThreadPoolExecutor(threads, initializer=partial(np.seterr, all="ignore")) as pool:
        for tokens, targets, counts in batches.between(states[0].step, end, origins):
            shared = threads > 1 and (s.threads or tokens.size * s.width >= LEAST_FOR_THREADS)
            loss, gradient = stack.loss_and_gradient(tokens, targets, pool.map if shared else map)
            adam.update(gradient)
            losses.append(loss)  # nothing here waits for the device
            seen += counts
            tick()
    from_device(states, stack, adam, losses, seen)
