"""The model as its users see it: a stack of one run, with checked input and no R axis."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from minigpt import backend, decode, limits, transformer
from minigpt.backend import Array
from minigpt.config import Config
from minigpt.errors import BadInput
from minigpt.kernels import fast
from minigpt.layers import NO_TARGET
from minigpt.micro_batches import groups_to_decode, micro_batches
from minigpt.stack import Stack, split
from minigpt.transformer import Tap

DTYPES = ("float32", "float64")


class Parameters(Mapping[str, Array]):
    """name -> a view of the model's buffer. Assigning to a name copies into that view."""

    def __init__(self, views: dict[str, Array]) -> None:
        self._views = views

    def __getitem__(self, name: str) -> Array:
        return self._views[name]

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        view = self._views[name]
        view[...] = backend.module(backend.device_of(view)).asarray(values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)


class GPT:
    def __init__(
        self,
        config: Config,
        seed: int = 0,
        device: str = "cpu",
        dtype: str = "float32",
        *,
        deviation: float = 0.02,
        compiled: bool = False,
    ) -> None:
        """Matrices start normal with the given deviation, biases at 0 and norm weights at 1.

        If `compiled`, the loss, the gradients, Adam and decoding come from C, or on a GPU from CUDA
        with products of halves, wherever that is faster and agrees with the formulas.
        """
        if np.dtype(dtype).name not in DTYPES:
            raise BadInput(f"dtype must be float32 or float64, not {dtype!r}")
        self.config, self.device, self.dtype = config, backend.choose(device), np.dtype(dtype).name
        count = config.parameter_count
        limits.require_memory(16 * count, "cpu", f"a model of {count:,} parameters")

        tensors = transformer.initial_weights(config, seed, deviation, self.dtype)
        buffer = np.zeros((1, count), dtype)
        for name, view in split(buffer[0], config).items():
            view[...] = tensors[name]
        self.stack = Stack(config, backend.to_device(buffer, self.device))
        if compiled:
            fast.compare_afresh()
            self.stack = fast.Fast(config, self.stack.buffer)

    @property
    def parameters(self) -> Parameters:
        return Parameters(split(self.stack.buffer[0], self.config))

    def logits(self, tokens: ArrayLike, tap: Tap | None = None) -> Array:
        """(B, T) -> (B, T, V). `tap(name, x)` sees each activation, and returns it or another."""
        batch, w = self._checked(tokens, "tokens"), dict(self.parameters)
        B, T = batch.shape
        if tap is None:
            cut = micro_batches(B, T, self.config, self.device)
            parts = [transformer.forward(batch[rows], w, self.config)[0] for rows in cut]
            return np.concatenate(parts).reshape(B, T, -1)

        def checked_tap(name: str, x: Array) -> Array:
            is_attention = name.endswith(".weights")  # (B, H, T, keys), where the rest is (N, ...)
            shown = x.swapaxes(1, 2) if is_attention else x.reshape(B, T, -1)
            returned = tap(name, shown)
            if getattr(returned, "shape", None) != shown.shape:
                raise BadInput(f"the tap must return an array of shape {shown.shape} for {name}")
            returned = backend.to_device(returned, self.device).astype(x.dtype)
            return returned.swapaxes(1, 2) if is_attention else returned.reshape(x.shape)

        return transformer.forward(batch, w, self.config, tap=checked_tap)[0].reshape(B, T, -1)

    def activations(self, tokens: ArrayLike) -> dict[str, Array]:
        """Every activation by name, as (B, T, features). Attention weights are (B, T, H, keys)."""
        found: dict[str, Array] = {}
        self.logits(tokens, tap=found.setdefault)
        return found

    def loss_and_gradients(
        self, tokens: ArrayLike, targets: ArrayLike
    ) -> tuple[float, dict[str, Array]]:
        """Mean cross-entropy over the targets that are not -1, and its gradients."""
        batch = self._checked(tokens, "tokens")
        labels = self._checked(targets, "targets", NO_TARGET)
        if labels.shape != batch.shape:
            raise BadInput(f"tokens are {batch.shape}, but targets are {labels.shape}")
        loss, gradient = self.stack.loss_and_gradient(batch[None], labels[None])
        return float(loss[0]), split(gradient[0], self.config)

    def _checked(self, tokens: ArrayLike, what: str, lowest: int = 0) -> Array:
        """Checks tokens (B, T) from any device, and returns them on ours."""
        host = backend.to_host(tokens)
        if host.ndim != 2 or host.size == 0:
            raise BadInput(f"{what} must have a shape (B, T) that is not empty, not {host.shape}")
        if host.shape[1] > self.config.context:
            raise BadInput(f"{host.shape[1]} {what} exceed the context of {self.config.context}")
        check_tokens(host, self.config.vocab, what, lowest)
        return backend.to_device(host.astype(np.int64), self.device)


def generate(
    model: GPT,
    prompts: Sequence[Sequence[int]],
    limit: int | Sequence[int],
    stop: int | None = None,
    *,
    cache: bool = True,
) -> list[list[int]]:
    """What follows each prompt: the likeliest token each time, up to and with `stop`.

    `limit` caps the new tokens, for all prompts or for each. Beyond the context, the model sees
    only the latest tokens, as many as its context holds.
    """
    config, caps = model.config, np.broadcast_to(limit, len(prompts))
    if len(prompts) and caps.min() < 1:
        raise BadInput(f"the limit must be at least 1, not {caps.min()}")
    starts = np.array([len(prompt) for prompt in prompts], np.int64)
    if not starts.all():
        raise BadInput("a prompt is empty")
    uncached = partial(decode.greedy, dict(model.parameters), config, cache=False)
    write_on = model.stack.decode if cache else uncached
    stop = decode.NO_STOP if stop is None else int(stop)

    answers: list[list[int]] = [[] for _ in prompts]
    for group in groups_to_decode(starts, starts + caps, config, model.device):
        tokens = np.concatenate([backend.to_host(prompts[index]) for index in group])
        check_tokens(tokens, config.vocab, "a prompt's tokens")
        ends = starts[group] + caps[group]
        text = np.zeros((len(group), ends.max()), np.int64)
        text[np.arange(ends.max()) < starts[group, None]] = tokens
        text, ends = write_on(text, starts[group], ends, stop, lambda tokens: None)
        for index, row, end in zip(group, text, ends, strict=True):
            answers[index] = row[starts[index] : end].tolist()
    return answers


def check_tokens(tokens: Array, vocab: int, what: str, lowest: int = 0) -> None:
    if tokens.dtype.kind not in "iu":
        raise BadInput(f"{what} must be integers, not {tokens.dtype}")
    outside = tokens[(tokens < lowest) | (tokens >= vocab)]
    if outside.size:
        raise BadInput(f"{what} must be from {lowest} to {vocab - 1}, not {outside[0]}")
