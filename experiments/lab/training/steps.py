"""Training steps for a stack of R runs of one shape, from the host to the device and back."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from experiments.lab.data.batches import Batches
from experiments.lab.settings import Settings
from experiments.lab.training.state import State
from listops.errors import notice
from minigpt import Adam, backend
from minigpt.backend import Array
from minigpt.kernels.cuda_step import CudaStep
from minigpt.kernels.fast import Fast
from minigpt.stack import Stack

# Tokens × width. In a smaller batch, threads spend what they gain on waiting for the GIL.
LEAST_FOR_THREADS = 90_000


def take_steps(
    states: Sequence[State],
    batches: Batches,
    curriculum_starts: Mapping[int, float],
    end: int,
    cores: int = 1,
    tick: Callable[[], object] = lambda: None,
) -> None:
    """Trains runs that stand at the same step, until they have taken `end` steps."""
    settings, first = states[0].settings, states[0].step
    stack, adam = to_device(states)
    threads = 1 if settings.device == "gpu" else settings.threads or cores
    least_work = 0 if settings.threads else LEAST_FOR_THREADS
    losses, tokens_seen = [], np.zeros(len(states), int)
    with ThreadPoolExecutor(threads, initializer=partial(np.seterr, all="ignore")) as pool:
        for tokens, targets, counts in batches.between(first, end, curriculum_starts):
            threaded = threads > 1 and tokens.size * settings.width >= least_work
            loss, gradient = stack.loss_and_gradient(tokens, targets, pool.map if threaded else map)
            adam.update(gradient)
            losses.append(loss)  # nothing here waits for the device
            tokens_seen += counts
            tick()
    _from_device(states, stack, adam, losses, tokens_seen)


def stacked(settings: Settings, weights: Sequence[Array]) -> Stack:
    """The weights of some runs on their device, with the compiled step unless that is off."""
    buffer = _as_rows(weights, settings.device)
    if settings.compiled:
        return Fast(settings.config, buffer, notice)
    return Stack(settings.config, buffer)


def training_stack(states: Sequence[State]) -> Stack:
    """The runs' weights in the compiled step if it takes their batches, or else in the formulas."""
    settings = states[0].settings
    stack = stacked(settings, [state.weights for state in states])
    return stack.chosen(settings.batch) if isinstance(stack, Fast) else stack


def to_device(states: Sequence[State]) -> tuple[Stack, Adam]:
    """The weights and the optimiser of runs that stand at the same step."""
    settings, stack = states[0].settings, training_stack(states)
    clip, frozen = settings.clip or None, settings.tensors_named_by("freeze")
    adam = Adam(stack, settings.schedule, settings.weight_decay, clip=clip, frozen=frozen)
    adam.steps = states[0].step
    adam.mean = _as_rows([state.mean for state in states], settings.device)
    adam.square = _as_rows([state.square for state in states], settings.device)
    return stack, adam


def _from_device(
    states: Sequence[State], stack: Stack, adam: Adam, losses: list[Array], tokens_seen: Array
) -> None:
    """Brings each run's state up to date. `losses` has an array (R,) for each step taken."""
    weights, mean, square = map(backend.to_host, (stack.buffer, adam.mean, adam.square))
    losses_by_run = backend.to_host(np.stack(losses, axis=1))
    for run, state in enumerate(states):
        state.weights, state.mean, state.square = weights[run], mean[run], square[run]
        state.losses = np.concatenate([state.losses, losses_by_run[run]])
        state.tokens += int(tokens_seen[run])
        if isinstance(stack, CudaStep):
            state.used_float16 = True


def _as_rows(arrays: Sequence[Array], device: str) -> Array:
    """An array (P,) of each run as one array (R, P) on the device."""
    return backend.to_device(np.stack(arrays), device)
