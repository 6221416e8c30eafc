"""Greedy decoding: each row goes on with its likeliest token."""

from collections.abc import Callable

import numpy as np

from minigpt import backend
from minigpt.backend import Array
from minigpt.config import Config
from minigpt.heads import KVCache
from minigpt.micro_batches import micro_batches
from minigpt.transformer import Tensors, forward

Tick = Callable[[int], object]  # hears how many more tokens are written or skipped
Decoded = tuple[Array, Array]  # the text, and where each of its rows ends
NO_STOP = -1
SYNC_EVERY = {"cpu": 1, "gpu": 8}  # positions; to see which rows have ended waits for the device
TICK_EVERY = 32


def greedy(
    w: Tensors,
    config: Config,
    text: Array,
    starts: Array,
    ends: Array,
    stop: int,
    tick: Tick,
    cache: bool = True,
) -> Decoded:
    """Writes each row of `text`, (B, S), from its start to its end, or up to and with `stop`.
    Returns the text and the new ends, on the host.

    All rows advance one position at a time. A row still inside its prompt just reads on.
    """
    device, left = backend.device_of(w["token_embedding"]), int((ends - starts).sum())
    xp, shortest = backend.module(device), int(starts.min())
    text, starts, ends = xp.asarray(text), xp.asarray(starts), xp.asarray(ends)
    live = xp.arange(len(text))
    caches: list[KVCache] = []
    for position in range(shortest, text.shape[1]):
        if cache and position <= config.context:
            unread = text[None, live, position - 1 if caches else 0 : position]
            likeliest, caches = _next_tokens(w, config, unread, caches)
        else:  # a sliding window moves every token's position, so nothing can be reused
            window = text[None, live, max(0, position - config.context) : position]
            parts = (window[rows] for rows in micro_batches(window, config.width))
            likeliest = np.concatenate([_next_tokens(w, config, part, [])[0] for part in parts])
            caches = []
        writing = (position >= starts[live]) & (position < ends[live])
        text[live, position] = xp.where(writing, likeliest, text[live, position])
        ends[live] = xp.where(writing & (likeliest == stop), position + 1, ends[live])

        if position % TICK_EVERY == 0:
            unwritten = xp.maximum(ends - xp.maximum(starts, position + 1), 0)
            before, left = left, int(backend.to_host(unwritten).sum())
            tick(before - left)
        if position % SYNC_EVERY[device] == 0:
            unfinished = xp.flatnonzero(ends[live] > position + 1)
            if len(unfinished) == 0:
                break
            if len(unfinished) < len(live):
                live = live[unfinished]
                caches = [KVCache(k[:, :, unfinished], v[:, :, unfinished]) for k, v in caches]
    tick(left)
    return backend.to_host(text), backend.to_host(ends)


def _next_tokens(
    w: Tensors, config: Config, tokens: Array, caches: list[KVCache]
) -> tuple[Array, list[KVCache]]:
    """(1, B, T) -> the likeliest token after each row's last, (B,), and the longer caches."""
    logits, kept = forward(tokens, w, config, caches)
    caches = [KVCache(block.attended.k, block.attended.v) for block in kept.blocks]
    return logits.reshape(-1, *tokens.shape[1:])[..., -1].argmax(axis=0), caches
