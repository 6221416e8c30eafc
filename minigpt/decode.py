"""Greedy decoding of many prompts at once."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from minigpt import backend
from minigpt.backend import Array
from minigpt.errors import BadInput
from minigpt.heads import KVCache
from minigpt.model import GPT, check_tokens
from minigpt.stack import Stack
from minigpt.transformer import forward

Tick = Callable[[int], object]
Prompts = Sequence[Sequence[int]]
# Prompts go in groups whose rows × context × width × layers stays under this, to bound the cache.
GROUP_SIZE = {"cpu": 2**21, "gpu": 2**28}
SYNC_EVERY = {"cpu": 1, "gpu": 8}  # positions; to see which rows have ended waits for the device
TICK_EVERY = 32


def generate(
    model: GPT,
    prompts: Prompts,
    limit: int | Sequence[int],
    stop: int | None = None,
    *,
    cache: bool = True,
) -> list[list[int]]:
    """What follows each prompt: the likeliest token each time, up to and with `stop`.

    `limit` caps the new tokens, for all prompts or for each. Beyond the context, the model sees
    only the latest tokens, as many as its context holds.
    """
    limits = np.broadcast_to(limit, len(prompts))
    if len(prompts) and limits.min() < 1:
        raise BadInput(f"the limit must be at least 1, not {limits.min()}")
    if any(len(prompt) == 0 for prompt in prompts):
        raise BadInput("a prompt is empty")
    return generate_in_stack(model.stack, [prompts], [limits], stop, cache)[0]


def generate_in_stack(
    stack: Stack,
    prompts: Sequence[Prompts],
    limits: Sequence[Array],
    stop: int | None,
    cache: bool = True,
    tick: Tick = lambda tokens: None,
) -> list[list[list[int]]]:
    """Internal. Each run continues prompts of its own, which need not be equally many.

    `tick` reports progress: how many more tokens of the limits are written or skipped.
    """
    config, device = stack.config, backend.device_of(stack.buffer)
    text_size = max(int(own.max(initial=0)) for own in limits) // 4
    row_size = max(config.context * config.width * config.layers, text_size)
    rows = GROUP_SIZE[device] // (len(prompts) * row_size) or 1
    by_length = [np.argsort(list(map(len, own)), kind="stable") for own in prompts]
    answers: list[list[list[int]]] = [[[]] * len(own) for own in prompts]
    for first in range(0, max(map(len, prompts)), rows):
        groups = [order[first : first + rows] for order in by_length]
        # A row that a run does not need has no prompt, and ends at 0.
        starts, ends = np.zeros((2, len(groups), max(map(len, groups))), np.int64)
        given: list[int] = []
        for run, group in enumerate(groups):
            starts[run, : len(group)] = [len(prompts[run][index]) for index in group]
            ends[run, : len(group)] = starts[run, : len(group)] + limits[run][group]
            given += chain.from_iterable(prompts[run][index] for index in group)
        check_tokens(tokens := np.array(given), config.vocab, "a prompt's tokens")
        text = np.zeros((*starts.shape, ends.max()), np.int64)  # (R, B, positions)
        text[np.arange(ends.max()) < starts[..., None]] = tokens
        text, ends = _decode(stack, text, starts, ends, stop, cache, tick)
        for run, group in enumerate(groups):
            for index, row, start, end in zip(
                group, text[run], starts[run], ends[run], strict=False
            ):
                answers[run][index] = row[start:end].tolist()
    return answers


def _decode(
    stack: Stack, text: Array, starts: Array, ends: Array, stop: int | None, cache: bool, tick: Tick
) -> tuple[Array, Array]:
    """All rows advance one position at a time. A row still inside its prompt just reads on."""
    device, context = backend.device_of(stack.buffer), stack.config.context
    xp, shortest = backend.module(device), int(starts[starts > 0].min())
    left = int((ends - starts).sum())
    text, starts, ends = xp.asarray(text), xp.asarray(starts), xp.asarray(ends)
    live = xp.arange(text.shape[1])
    caches: list[KVCache] = []
    for position in range(shortest, text.shape[2]):
        if cache and position <= context:
            unread = text[:, live, position - 1 if caches else 0 : position]
            logits, caches = _last_logits(stack, unread, caches)
        else:  # a sliding window moves every token's position, so nothing can be reused
            window = text[:, live, max(0, position - context) : position]
            logits, caches = stack.logits(window)[..., -1], []
        writing = position >= starts[:, live]
        token = xp.where(writing, logits.argmax(axis=1), text[:, live, position])
        text[:, live, position] = token
        if stop is not None:
            end = ends[:, live]
            ends[:, live] = xp.where(writing & (token == stop), xp.minimum(end, position + 1), end)

        if position % TICK_EVERY == 0:
            unwritten = xp.maximum(ends - xp.maximum(starts, position + 1), 0)
            before, left = left, int(backend.to_host(unwritten).sum())
            tick(before - left)
        if position % SYNC_EVERY[device] == 0:
            unfinished = xp.flatnonzero(ends[:, live].max(axis=0) > position + 1)
            if len(unfinished) == 0:
                break
            if len(unfinished) < len(live):
                live = live[unfinished]
                caches = [KVCache(k[:, :, unfinished], v[:, :, unfinished]) for k, v in caches]
    tick(left)
    return backend.to_host(text), backend.to_host(ends)


def _last_logits(stack: Stack, tokens: Array, caches: list[KVCache]) -> tuple[Array, list[KVCache]]:
    """(R, B, T) -> the logits after each row's last token, (R, V, B), and the longer cache."""
    logits, kept = forward(tokens, stack.weights, stack.config, caches)
    caches = [KVCache(block.attended.k, block.attended.v) for block in kept.blocks]
    return logits.reshape(len(tokens), -1, *tokens.shape[1:])[..., -1], caches
