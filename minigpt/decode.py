"""Greedy decoding: each row goes on with its likeliest token."""

from collections.abc import Callable

import numpy as np

from minigpt import backend, transformer
from minigpt.backend import Array
from minigpt.config import Config
from minigpt.micro_batches import micro_batches
from minigpt.transformer import Past, Tensors

Tick = Callable[[int], object]  # hears how many more tokens are written or skipped
Decoded = tuple[Array, Array]  # the text, and where each of its rows ends
NO_STOP = -1
READ_AT_ONCE = 32  # tokens of a prompt: attention's memory grows with queries × keys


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
    Returns the text and the new ends. All of these are on the host.

    The rows advance together, one position at a time. A row still inside its prompt just reads on.
    """
    device, limits = backend.device_of(w["token_embedding"]), ends - starts
    live = np.arange(len(text))  # the rows that have not ended
    past: list[Past] = []
    read = 0  # tokens of each row that are in `past`
    for position in range(starts.min(), ends.max()):
        if cache and position <= config.context:
            while read < position:
                unread = text[live, read : min(read + READ_AT_ONCE, position)]
                likeliest, past = next_tokens(w, config, unread, past)
                read += unread.shape[1]
        else:  # a sliding window moves every token's position, so nothing can be reused
            window = text[live, max(0, position - config.context) : position]
            cut = micro_batches(len(live), window.shape[1], config, device)
            likeliest = np.concatenate([next_tokens(w, config, window[at], [])[0] for at in cut])
            past = []
        writing = position >= starts[live]
        text[live[writing], position] = likeliest[writing]
        ends[live[writing & (likeliest == stop)]] = position + 1

        ended = ends[live] == position + 1
        if ended.any():
            tick(int(limits[live[ended]].sum()))
            others = backend.to_device(np.flatnonzero(~ended), device)
            live, past = live[~ended], [(k[others], v[others]) for k, v in past]
        if ended.all():
            break
    return text, ends


def next_tokens(
    w: Tensors, config: Config, tokens: Array, past: list[Past]
) -> tuple[Array, list[Past]]:
    """Tokens (B, T) -> the likeliest token after each row, (B,), and the KV cache with them in."""
    tokens = backend.to_device(tokens, backend.device_of(w["token_embedding"]))
    logits, (blocks, *_) = transformer.forward(tokens, w, config, past)
    past = [(k, v) for (_, k, v, *_), _ in blocks]  # as `attn_forward` keeps them
    last = logits.reshape(*tokens.shape, -1)[:, -1]  # (N, V) -> (B, V)
    return backend.to_host(last.argmax(axis=-1)), past
