"""Greedy decoding of many prompts at once."""

from collections.abc import Sequence

import numpy as np

from minigpt import backend
from minigpt.backend import Array
from minigpt.heads import KVCache
from minigpt.model import GPT, check_tokens
from minigpt.stack import Stack
from minigpt.transformer import forward

# Prompts go in groups whose rows × context × width × layers stays under this, to bound the cache.
GROUP_SIZE = {"cpu": 2**21, "gpu": 2**27}


def generate(
    model: GPT,
    prompts: Sequence[Sequence[int]],
    limit: int | Sequence[int],
    stop: int | None = None,
    *,
    cache: bool = True,
) -> list[list[int]]:
    """What follows each prompt: the likeliest token each time, up to and with `stop`.

    `limit` caps the new tokens, for all prompts or for each. KVCache the context, the model sees
    only the latest tokens, as many as its context holds.
    """
    limits = np.broadcast_to(limit, len(prompts))
    if len(prompts) and limits.min() < 1:
        raise ValueError(f"the limit must be at least 1, not {limits.min()}")
    if any(len(prompt) == 0 for prompt in prompts):
        raise ValueError("a prompt is empty")
    config = model.config
    rows = max(1, GROUP_SIZE[model.device] // (config.context * config.width * config.layers))
    by_length = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    answers: dict[int, list[int]] = {}
    for first in range(0, len(prompts), rows):
        group = by_length[first : first + rows]
        found = _continue(model, [prompts[index] for index in group], limits[group], stop, cache)
        answers.update(zip(group, found, strict=True))
    return [answers[index] for index in range(len(prompts))]


def _continue(
    model: GPT, prompts: list[Sequence[int]], limits: Array, stop: int | None, cache: bool
) -> list[list[int]]:
    """All rows advance one position at a time. A row still inside its prompt just reads on."""
    starts = np.array([len(prompt) for prompt in prompts])
    given = np.concatenate([np.asarray(prompt) for prompt in prompts])
    check_tokens(given, model.config.vocab, "a prompt's tokens")
    host = np.zeros((len(prompts), (starts + limits).max()), np.int64)
    host[np.arange(host.shape[1]) < starts[:, None]] = given

    xp = backend.module(model.device)
    text, first, end = xp.asarray(host), xp.asarray(starts), xp.asarray(starts + limits)
    live = xp.arange(len(prompts))
    caches: list[KVCache] = []
    for position in range(starts.min(), host.shape[1]):
        if cache and position <= model.config.context:
            unread = text[live, position - 1 if caches else 0 : position]
            logits, caches = _last_logits(model.stack, unread, caches)
        else:  # a sliding window moves every token's position, so nothing can be reused
            window = text[live, max(0, position - model.config.context) : position]
            logits, caches = model.stack.logits(window[None])[0, :, :, -1], []
        writing = position >= first[live]
        token = xp.where(writing, logits.argmax(axis=0), text[live, position])
        text[live, position] = token
        if stop is not None:
            end[live] = xp.where(writing & (token == stop), position + 1, end[live])

        going = xp.flatnonzero(end[live] > position + 1)
        if len(going) == 0:
            break
        if len(going) < len(live):
            live, caches = live[going], [KVCache(k[:, :, going], v[:, :, going]) for k, v in caches]
    spans = zip(backend.to_host(text), starts, backend.to_host(end), strict=True)
    return [row[start:end].tolist() for row, start, end in spans]


def _last_logits(stack: Stack, tokens: Array, caches: list[KVCache]) -> tuple[Array, list[KVCache]]:
    """(B, T) -> the logits after each row's last token, (V, B), and the longer cache."""
    logits, kept = forward(tokens[None], stack.weights, stack.config, caches)
    caches = [KVCache(block.attended.k, block.attended.v) for block in kept.blocks]
    return logits.reshape(-1, *tokens.shape)[:, :, -1], caches
